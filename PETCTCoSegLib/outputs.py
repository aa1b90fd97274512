"""The folder of results that ``petctcoseg segment`` leaves."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .errors import InputError
from .exporting import Export, can_export, export, structures_of
from .image.grid import Grid, Volume, label_map
from .image.study import Study
from .io.files import write_image
from .io.segmentation import write_segmentation
from .io.staging import staged_folder
from .io.tables import write_table
from .lesion.images import Images
from .lesion.result import Lesion
from .measure.overlay import overlay
from .measure.table import lesion_row

FILES = (
    "pet_mask.nii.gz",
    "anatomy_mask.nii.gz",
    "lesions.seg.nrrd",
    "lesions.csv",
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
    overwrite: bool = False,
) -> Export:
    """Write all of :data:`FILES` that apply, or nothing. ``margin_mm`` and ``holes`` are those of :func:`export`."""
    lesions = [lesions] if isinstance(lesions, Lesion) else lesions
    if not lesions:
        raise InputError("There is no lesion to save.")
    with staged_folder(folder, overwrite, FILES) as stage:
        warnings: tuple[str, ...] = ()
        if can_export(study) or margin_mm:
            warnings = export(study, lesions, stage, margin_mm=margin_mm, holes=holes).warnings
        for name, image in (("pet_mask", study.pet), ("anatomy_mask", study.anatomy)):
            if image is not None:
                labels = label_map([getattr(lesion, name) for lesion in lesions], Grid.of(image))
                write_image(labels.to_image(), stage / f"{name}.nii.gz")
        _write_segmentation(study, lesions, stage / "lesions.seg.nrrd")
        _write_table(study, lesions, stage / "lesions.csv")
        overlay(study, lesions).save(stage / "overlay.png", compress_level=3)
        files = tuple(Path(folder, name) for name in FILES if (stage / name).exists())
    return Export(files, warnings)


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


def _write_table(study: Study, lesions: Sequence[Lesion], path: Path) -> None:
    rows = [{"label": label, **lesion_row(study, lesion)} for label, lesion in enumerate(lesions, start=1)]
    write_table(path, rows[0], (row.values() for row in rows))
