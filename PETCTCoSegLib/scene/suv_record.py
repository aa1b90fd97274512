"""How a PET node got its units, and the stored form of that (docs/slicer.md describes it)."""

import json
import zlib
from dataclasses import asdict, dataclass, field, fields, replace

import numpy as np

from ..errors import InputError
from ..image.uptake import SuvInputs
from . import volumes
from .i18n import tr as _
from .nodes import Node

ATTRIBUTE = "PETCTCoSeg.SUV"


@dataclass(frozen=True)
class SuvRecord:
    units: str = "unknown"
    """Of the node's values, as the headers give them. Unknown if the node is not known to hold its series' pixels."""
    entered: dict[str, float | str] = field(default_factory=dict)
    """Fields of :class:`SuvInputs`."""
    steps: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    problem: str = ""
    factor: float | None = None
    """SUVbw for one of the scanner's units, as a mean over the slices."""
    checksum: int = 0
    """Of the voxels that this record speaks of."""


def record_of(pet: Node) -> SuvRecord | None:
    """A damaged record counts as none, so the PET is read from its files again."""
    try:
        stored = json.loads(pet.GetAttribute(ATTRIBUTE) or "")
        known = {each.name: stored[each.name] for each in fields(SuvRecord) if each.name in stored}
        record = SuvRecord(**known)
        return replace(record, steps=tuple(record.steps), warnings=tuple(record.warnings))
    except (json.JSONDecodeError, TypeError):
        return None


def store(pet: Node, record: SuvRecord) -> None:
    pet.SetAttribute(ATTRIBUTE, json.dumps(asdict(record)))


def checksum_of(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


def entered_of(inputs: SuvInputs) -> dict[str, float | str]:
    given = {name: value for name, value in asdict(inputs).items() if value is not None}
    return {name: str(value) if name.endswith(("_time", "sex")) else float(value) for name, value in given.items()}


def inputs_from_text(texts: dict[str, str]) -> SuvInputs:
    """From the fields of a form. An empty one leaves the header's value."""
    values: dict = {}
    for name, text in texts.items():
        if text := text.strip():
            try:
                values[name] = text if name.endswith(("_time", "sex")) else float(text)
            except ValueError as error:
                message = _("{name} must be a number such as 72.5, but is {text}.")
                raise InputError(message.format(name=name, text=text)) from error
    return SuvInputs(**values)


def in_words(message: str) -> str:
    """The library names its arguments, and the panel its fields."""
    words = {
        "weight_kg": _("the weight"),
        "height_cm": _("the height"),
        "dose_mbq": _("the dose"),
        "half_life_s": _("the half-life"),
        "injection_time": _("the injection time"),
        "scan_time": _("the scan time"),
    }
    for name, word in words.items():
        message = message.replace(name, word)
    return message[:1].upper() + message[1:]


def units_of(pet: Node) -> str:
    """Also those that a node has no code for, such as counts."""
    record, coded = record_of(pet), volumes.pet_units(pet)
    return record.units if record and coded == "unknown" else coded


def why_not_state_units(pet: Node) -> str:
    record = record_of(pet)
    if record is None or record.units == "unknown":
        return ""
    return _("The DICOM headers give this PET in {units}. It cannot be relabelled.").format(units=record.units)
