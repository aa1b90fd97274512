"""Options that more than one command takes."""

from __future__ import annotations

import re
import shlex
import sys
from argparse import ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..io.quiet import native_errors_hidden

if TYPE_CHECKING:
    from ..image.study import Study
    from ..reporting import ReportOptions

POINT = ("R", "A", "S")
LESIONS_HELP = "a folder of results, a label image, an RTSTRUCT or a DICOM SEG"
# Their values are paths or labels, which may hold a patient's name.
_PRIVATE = (
    "pet", "anatomy", "pet-series", "anatomy-series", "lesions", "avoid", "out", "case",
    "classifier", "model", "fdg-model", "psma-model",
)  # fmt: skip
_PUBLISHED = ("lion", "lion-fdg", "lion-psma")
_PLAIN_SERIES = re.compile(r"\d{1,4}|none|CT|MR")
_DATE = re.compile(r"^\s*\d{4}-[\dW-]+.(?=\d\d:)")
_SUV_OPTIONS = {
    "weight_kg": (float, "KG"),
    "height_cm": (float, "CM"),
    "sex": (str.upper, "M|F|O"),
    "dose_mbq": (float, "MBQ"),
    "half_life_s": (float, "S"),
    "injection_time": (str, "HH:MM"),
    "scan_time": (str, "HH:MM"),
}


def add_study_options(parser: ArgumentParser, prefix: str = "") -> None:
    title = prefix and f"{prefix[:-1]} "
    images = parser.add_argument_group(f"{title}images")
    images.add_argument(
        f"--{prefix}pet", required=True, type=Path, help="a NIfTI, NRRD or MetaImage file, or a DICOM folder or zip"
    )
    images.add_argument(
        f"--{prefix}anatomy", type=Path, help="the CT or MR; not needed if it is among the PET's DICOM files"
    )
    images.add_argument(
        f"--{prefix}pet-units", metavar="UNITS", help="SUVbw, SUL or Bq/mL, for a file that does not say"
    )
    images.add_argument(
        f"--{prefix}register",
        default="auto",
        metavar="HOW",
        help="auto (rigid, if the DICOM frames of reference differ), none, rigid or locally-affine",
    )
    images.add_argument(
        f"--{prefix}align",
        action="append",
        default=[],
        nargs=4,
        type=float,
        metavar=(*POINT, "RADIUS"),
        help="shift the PET onto the anatomy around one lesion, for breathing mismatch",
    )
    dicom = parser.add_argument_group(
        f"{title}DICOM",
        "Choose among series, and enter what the headers lack or have wrong. "
        "Weight, height and sex also give SUL to a file in SUV.",
    )
    dicom.add_argument(f"--{prefix}pet-series", metavar="SERIES", help="its number, description or UID")
    dicom.add_argument(f"--{prefix}anatomy-series", metavar="SERIES", help="likewise, or none for PET alone")
    dicom.add_argument(f"--{prefix}time-frame", type=int, metavar="N", help="of a dynamic PET, counted from 1")
    for name, (kind, metavar) in _SUV_OPTIONS.items():
        dicom.add_argument(f"--{prefix}{name.replace('_', '-')}", type=kind, metavar=metavar)


@native_errors_hidden()
def load_study(arguments: Namespace) -> Study:
    from ..image.uptake import SuvInputs
    from ..loading import align_lesion, load

    study = load(
        arguments.pet,
        arguments.anatomy,
        arguments.pet_units,
        suv=SuvInputs(**{name: getattr(arguments, name) for name in _SUV_OPTIONS}),
        register=arguments.register,
        pet_series=arguments.pet_series,
        anatomy_series=arguments.anatomy_series,
        time_frame=arguments.time_frame,
    )
    for *center_ras, radius_mm in arguments.align:
        study = align_lesion(study, center_ras, radius_mm)
    return study


def add_output_options(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--out", required=required, type=Path, metavar="DIR", help="the folder for the results")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in that folder")


def add_report_options(parser: ArgumentParser) -> _ArgumentGroup:
    group = parser.add_argument_group("report")
    group.add_argument("--case", default="", metavar="TEXT", help="a label for the report")
    add_identify_option(group)
    return group


def add_identify_option(group: ArgumentParser | _ArgumentGroup) -> None:
    group.add_argument("--identify", action="store_true", help="name the patient and the files in the report")


def add_lesion_choice(group: ArgumentParser | _ArgumentGroup, prefix: str = "") -> None:
    group.add_argument(f"--{prefix}only", nargs="+", metavar="NAME", help="the labels or structures that are lesions")


def add_reference_options(group: _ArgumentGroup, prefix: str = "") -> None:
    for name, text in (("liver", "a point in healthy liver"), ("blood-pool", "a point in the descending aorta")):
        group.add_argument(f"--{prefix}{name}", nargs=3, type=float, metavar=POINT, help=text)


def report_options(arguments: Namespace, notes: Sequence[str] = ()) -> ReportOptions:
    from ..reporting import ReportOptions

    words = arguments.words if arguments.identify else _anonymous(arguments.words)
    return ReportOptions(arguments.case, arguments.identify, shlex.join(("petctcoseg", *words)), notes)


def _anonymous(words: Sequence[str]) -> list[str]:
    """An option may be joined to its value by =."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return list(map(_anonymous_value, ("", *words), words))


def _anonymous_value(option: str, value: str) -> str:
    """A private one becomes its option's name in capitals, and a time loses its date. Options may be abbreviated."""
    private = (f"--{prefix}{name}" for prefix in ("", "baseline-", "follow-up-") for name in _PRIVATE)
    harmless = value in _PUBLISHED or ("-se" in option and _PLAIN_SERIES.fullmatch(value))
    if len(option) > 2 and any(name.startswith(option) for name in private) and not harmless:
        return option[2:].upper().replace("-", "_")
    return _DATE.sub("", value)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"note: {message}", file=sys.stderr)
