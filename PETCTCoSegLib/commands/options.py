"""Options that more than one command takes."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..image.study import Study

_SUV_OPTIONS = {
    "weight_kg": (float, "KG"),
    "height_cm": (float, "CM"),
    "sex": (str.upper, "M|F|O"),
    "dose_mbq": (float, "MBQ"),
    "half_life_s": (float, "S"),
    "injection_time": (str, "HH:MM"),
    "scan_time": (str, "HH:MM"),
}


@contextmanager
def native_errors_hidden() -> Iterator[None]:
    """ITK's readers print their own lines about a damaged file, beside the exception that becomes our one line."""
    ours = os.dup(2)
    with Path(os.devnull).open("w") as nowhere, os.fdopen(ours, "w") as python_errors, redirect_stderr(python_errors):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(ours, 2)


def add_study_options(parser: ArgumentParser) -> None:
    images = parser.add_argument_group("images")
    images.add_argument(
        "--pet", required=True, type=Path, help="a NIfTI, NRRD or MetaImage file, or a DICOM folder or zip"
    )
    images.add_argument("--anatomy", type=Path, help="the CT or MR; not needed if it is among the PET's DICOM files")
    images.add_argument("--pet-units", metavar="UNITS", help="SUVbw, SUL or Bq/mL, for a file that does not say")
    images.add_argument(
        "--register",
        default="auto",
        metavar="HOW",
        help="auto (rigid, if the DICOM frames of reference differ), none, rigid or locally-affine",
    )
    images.add_argument(
        "--align",
        action="append",
        default=[],
        nargs=4,
        type=float,
        metavar=("R", "A", "S", "RADIUS"),
        help="shift the PET onto the anatomy around one lesion, for breathing mismatch",
    )
    dicom = parser.add_argument_group("DICOM", "Choose among series, and enter what the headers lack or have wrong.")
    dicom.add_argument("--pet-series", metavar="SERIES", help="its number, description or UID")
    dicom.add_argument("--anatomy-series", metavar="SERIES", help="likewise, or none for PET alone")
    dicom.add_argument("--time-frame", type=int, metavar="N", help="of a dynamic PET, counted from 1")
    for name, (kind, metavar) in _SUV_OPTIONS.items():
        dicom.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=metavar)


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


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"note: {message}", file=sys.stderr)
