"""What measuring needs to know of a PET besides its voxels: SUL, dose, uptake time, tracer, scanner and patient.

What the DICOM files give is kept on the node, so that a scene gives the same figures where the files are not at hand.
docs/measurements-slicer.md describes the stored form.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..image.stated import stated_derivation
from ..image.study import Study
from ..image.uptake import SuvDerivation, SuvInputs
from . import suv_record, volumes
from .i18n import tr as _
from .nodes import Node
from .sources import INVENTED_ID, Sources, dicom_attribute
from .suv_record import SuvRecord, record_of

FORMAT = 1
FROM_FILES, STATED = "PETCTCoSeg.Scan", "PETCTCoSeg.Stated"
_OF_SUV = ("weight_kg", "dose_mbq", "uptake_min", "sul_per_suv", "sul_problem")
_OF_HEADER = ("SeriesInstanceUID", "Manufacturer", "ManufacturerModelName", "ReconstructionMethod", "ConvolutionKernel")
_OF_HIERARCHY = {"PatientName": "Patient", "PatientID": "Patient", "PatientBirthDate": "Patient", "StudyDate": "Study"}


@dataclass(frozen=True)
class _Slices:
    """As much of a stack as reports and comparisons read."""

    series: Any


def state_of(pet: Node, sources: Sources) -> tuple:
    """A value that changes with anything that :func:`with_facts` would attach."""
    return pet.GetAttribute(suv_record.ATTRIBUTE), pet.GetAttribute(STATED), sources.first_file(pet) is None


def with_facts(study: Study, pet: Node, anatomy: Node | None, sources: Sources) -> Study:
    record = record_of(pet) or SuvRecord()
    series, anatomy_series = sources.first_file(pet), anatomy and sources.first_file(anatomy)
    study = replace(
        study,
        notes=(*study.notes, *record.warnings, *filter(None, [suv_record.in_words(record.problem)])),
        pet_slices=series and _Slices(series),
        anatomy_slices=anatomy_series and _Slices(anatomy_series),
    )
    if series and not _from_files(pet):
        with suppress(InputError):  # the record says what is wrong with the files
            _read_files(study, pet, record, sources)
    known = _from_files(pet)
    if known and not series:
        study = replace(study, pet_slices=_Slices(_series_without_files(pet, known)))
    return replace(study, suv=_derivation(study.pet_units, record, known.get("suv", {}), _usable(pet, stated(pet))))


def from_headers(pet: Node, name: str) -> Any:
    """One of the numbers that the headers gave, with what was entered under Units. None where they gave none."""
    return _from_files(pet).get("suv", {}).get(name)


def stated(pet: Node) -> SuvInputs:
    return SuvInputs(**_stored(pet, STATED).get("values", {}))


def state(pet: Node, inputs: SuvInputs) -> None:
    """Take the user's word for what the headers do not give. No voxel changes."""
    if not isinstance(inputs, SuvInputs):
        raise InputError(_("Give the values as a SuvInputs, such as SuvInputs(weight_kg=70, height_cm=175, sex='F')."))
    if inputs != SuvInputs() and volumes.pet_units(pet) not in ("SUVbw", "SUL"):
        raise InputError(_("SUL needs a PET in SUV. See to its units first."))
    if (weight := from_headers(pet, "weight_kg")) and inputs.weight_kg not in (None, weight):
        raise InputError(_("The SUV rests on {weight:g} kg. Correct the weight under Units.").format(weight=weight))
    stated_derivation("SUVbw", _usable(pet, inputs))
    pet.SetAttribute(STATED, json.dumps({"format": FORMAT, "values": suv_record.entered_of(inputs)}))


def _usable(pet: Node, inputs: SuvInputs) -> SuvInputs:
    """SUL must rest on the weight that the SUV rests on."""
    weight_kg = from_headers(pet, "weight_kg")
    return replace(inputs, weight_kg=weight_kg) if weight_kg and inputs != SuvInputs() else inputs


def _derivation(units: str, record: SuvRecord, known: dict, inputs: SuvInputs) -> SuvDerivation | None:
    given = stated_derivation(units, inputs) if units in ("SUVbw", "SUL") else None
    if not known and not record.steps:
        return given
    values: dict = {name: known.get(name) or getattr(given, name, None) for name in _OF_SUV}
    steps = given.steps if given and not known.get("sul_per_suv") else ()
    return SuvDerivation(units, steps=(*record.steps, *steps), **values)


def _stored(pet: Node, attribute: str) -> dict:
    stored = json.loads(pet.GetAttribute(attribute) or "{}")
    if stored.get("format", FORMAT) > FORMAT:
        raise InputError(_("This scene was saved by a later release of PETCTCoSeg. Update the extension."))
    return stored


def _from_files(pet: Node) -> dict:
    """Empty if other values were entered since."""
    stored = _stored(pet, FROM_FILES)
    return stored if stored.get("entered") == (record_of(pet) or SuvRecord()).entered else {}


def _read_files(study: Study, pet: Node, record: SuvRecord, sources: Sources) -> None:
    from ..io.dicom.reading import suv_of
    from ..wholebody.tracer import header_names

    derivation, stack = suv_of(sources.files_of(pet), SuvInputs(**record.entered))  # type: ignore[arg-type]
    stored = {
        "format": FORMAT,
        "entered": record.entered,
        "suv": {name: getattr(derivation, name) for name in _OF_SUV},
        "tracer": header_names(study, None)[0],
        "header": {keyword: str(stack.series.header.get(keyword) or "") for keyword in _OF_HEADER},
    }
    pet.SetAttribute(FROM_FILES, json.dumps(stored))


def _series_without_files(pet: Node, known: dict) -> Any:
    """Who the patient is stays in the subject hierarchy alone, where the user can see and remove it."""
    from pydicom import DataElement, Dataset, config
    from pydicom.datadict import dictionary_VR

    from ..io.dicom.series import Frame, Series

    def dataset(values: dict) -> Dataset:
        made = Dataset()
        for keyword, value in values.items():
            made.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
        return made

    values = known["header"] | {key: dicom_attribute(pet, key, level) for key, level in _OF_HIERARCHY.items()}
    if values["PatientID"].startswith(INVENTED_ID):
        del values["PatientID"]
    values["RadiopharmaceuticalInformationSequence"] = [dataset({"Radiopharmaceutical": known["tracer"]})]
    frame = Frame(None, dataset(values))  # type: ignore[arg-type]
    return Series((frame,), values["SeriesInstanceUID"], "PT", "", "", "", True)
