"""The folder of results that ``petctcoseg segment`` leaves."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from .errors import InputError
from .exporting import Export, can_export, export, structures_of
from .image.grid import Grid, Volume
from .image.study import Study
from .io.files import write_labels
from .io.segmentation import write_segmentation
from .io.staging import staged_folder
from .lesion.images import Images
from .lesion.result import Lesion
from .measure.overlay import overlay
from .measure.patient import Measurements, quantify
from .reporting import ANONYMOUS, REPORT_FILES, ReportOptions, write_report
from .wholebody.delineate import pet_alone

FILES = (
    "pet_mask.nii.gz",
    "anatomy_mask.nii.gz",
    "lesions.seg.nrrd",
    *REPORT_FILES,
    "overlay.png",
    "rtstruct.dcm",
    "seg.dcm",
)


def save(
    study: Study,
    lesions: Lesion | Sequence[Lesion],
    folder: str | os.PathLike[str],
    *,
    margin_mm: float = 0.0,
    holes: str = "nested",
    liver_ras: Iterable[float] | None = None,
    blood_pool_ras: Iterable[float] | None = None,
    report: ReportOptions = ANONYMOUS,
    overwrite: bool = False,
) -> Export:
    """Write all of :data:`FILES` that apply, or nothing. The options are those of ``export`` and ``quantify``."""
    found = quantify(study, lesions, liver_ras=liver_ras, blood_pool_ras=blood_pool_ras)
    if not found.lesions:
        raise InputError("There is no lesion to save.")
    with staged_folder(folder, overwrite, FILES) as stage:
        warnings = write_results(found, stage, ReportOptions.checked(report), margin_mm, holes)
        files = tuple(Path(folder, name) for name in FILES if (stage / name).exists())
    return Export(files, warnings)


def write_results(
    found: Measurements, folder: Path, report: ReportOptions, margin_mm: float = 0.0, holes: str = "nested"
) -> tuple[str, ...]:
    """Returns what the user must be told. Without lesions the PET's mask is empty, and there is no other."""
    study, lesions, warnings = found.study, found.lesions, []
    if study.anatomy is not None and any(lesion.anatomy_mask is None for lesion in lesions):
        study, lesions = pet_alone(study), tuple(replace(lesion, anatomy_mask=None) for lesion in lesions)
        warnings.append("The anatomical image does not show every lesion, so only the PET contours were saved.")
    write_labels([lesion.pet_mask for lesion in lesions], Grid.of(study.pet), folder / "pet_mask.nii.gz")
    if lesions:
        if can_export(study) or margin_mm:
            warnings += export(study, lesions, folder, margin_mm=margin_mm, holes=holes).warnings
        if study.anatomy is not None:
            masks = [lesion.anatomy_mask for lesion in lesions]
            write_labels(masks, Grid.of(study.anatomy), folder / "anatomy_mask.nii.gz")
        _write_segmentation(study, lesions, folder / "lesions.seg.nrrd")
        overlay(found.study, found.lesions).save(folder / "overlay.png", compress_level=1)
    write_report(found, folder, report.noting(warnings))
    return (*warnings, *found.notes)


def _write_segmentation(study: Study, lesions: Sequence[Lesion], path: Path) -> None:
    """Both contours on the anatomy's grid, one layer for each image."""
    structures = structures_of(study, lesions)
    if study.anatomy is None:
        write_segmentation([structures], Grid.of(study.pet), path)
        return
    images, grid = Images.of(study), Grid.of(study.anatomy)
    carried = [
        replace(one, mask=images.carry(Volume.of(one.mask), *images.sides).reoriented(grid.steps).to_image())
        for one in structures[1::2]
    ]
    write_segmentation([structures[::2], carried], grid, path)
