"""What a report says of the scan, and what it takes to repeat the run."""

import platform
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import scipy
import SimpleITK as sitk

from ..image.grid import Grid, Volume
from ..image.study import Study
from ..image.transforms import jacobian, move_points
from ..lesion.record import option
from ..measure.acquisition import Acquisition
from ..measure.figures import readable
from ..measure.patient import Measurements
from ..version import __version__
from .page import Content, table, tag

Fact = tuple[str, Content]

_UNITS = {"SUVbw": "SUV (body weight)", "SUL": "SUL (lean body mass)", "unknown": "unknown units, so not in SUV"}


def scan_facts(study: Study, identify: bool, tracer: str = "") -> list[Fact]:
    header, suv = Acquisition.of(study), study.suv
    pet = [tracer or header.tracer, f"in {_UNITS.get(study.pet_units, study.pet_units)}", header.scanner]
    facts: list[Fact] = [*(header.identity if identify else ()), ("PET", ", ".join(filter(None, pet)))]
    if suv is not None:
        known = (("weight", suv.weight_kg, "kg"), ("activity", suv.dose_mbq, "MBq"), ("uptake", suv.uptake_min, "min"))
        if given := [f"{name} {readable(float(value))} {unit}" for name, value, unit in known if value]:
            facts.append(("Basis of SUV", ", ".join(given)))
    return [*facts, ("Anatomy", study.anatomy_kind or "none")]


def run_facts(command: str) -> list[Fact]:
    libraries = f"Python {platform.python_version()}, NumPy {np.__version__}, SciPy {scipy.__version__}"
    software = ("Software", f"PETCTCoSeg {__version__}; {libraries}, SimpleITK {sitk.__version__}")
    return [software, ("Command", tag("code", command))] if command else [software]


def repeat_table(found: Measurements) -> Element:
    return table((), _repeat_facts(found), "facts")


def transform_text(transform: sitk.Transform) -> str:
    if not transform.IsLinear():
        return "Not linear."
    matrix = np.column_stack([jacobian(transform, np.zeros(3)), move_points(transform, np.zeros(3))])
    if np.allclose(matrix, np.eye(3, 4)):
        return "The images lie as their files place them."
    return "Matrix in LPS: " + "; ".join(" ".join(f"{value:z.6f}" for value in row) for row in matrix)


def _repeat_facts(found: Measurements) -> Iterator[Fact]:
    study = found.study
    yield "PET", _fingerprint(study.pet, study.pet_slices and study.pet_slices.series.uid)
    if study.anatomy is not None:
        yield (
            str(study.anatomy_kind),
            _fingerprint(study.anatomy, study.anatomy_slices and study.anatomy_slices.series.uid),
        )
        summary = f"{study.registration.summary} " if study.registration else ""
        yield "Alignment", summary + transform_text(study.pet_to_anatomy)
    if study.suv is not None:
        sul = f"SUL is {study.suv.sul_per_suv:.4f} of SUV (James)" if study.suv.sul_per_suv else study.suv.sul_problem
        yield "SUV", tag("span", *(tag("div", step) for step in (*study.suv.steps, sul)))
    for key, point in found.reference_points.items():
        yield key.replace("_", " ").capitalize(), tag("code", option(key.replace("_", "-"), point))
    for name, lesion in zip(found.names, found.lesions, strict=True):
        yield name, tag("code", lesion.made_by or "a given mask")


def _fingerprint(image: sitk.Image, series_uid: str | None) -> str:
    """Tells the image from any other without its path, which may hold a name."""
    grid = Grid.of(image)
    size, spacing = (" x ".join(f"{value:.4g}" for value in values[::-1]) for values in (grid.shape, grid.spacing))
    checksum = zlib.crc32(np.ascontiguousarray(Volume.of(image).array).data)
    text = f"{size} voxels of {spacing} mm; CRC-32 of the values {checksum:08x}"
    return f"{text}; series {series_uid}" if series_uid else text
