"""Contours for the planning system: an RT Structure Set and a DICOM Segmentation on the original series."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .image.structure import ANATOMY_COLOR, PET_COLOR, TG263_NAME_LENGTH, Structure, tg263_name
from .image.study import Study
from .io import limits
from .io.sources import Paths
from .io.staging import require_free, staged_folder
from .lesion.result import Lesion
from .version import __version__

if TYPE_CHECKING:
    from .io.dicom.stack import Stack

FORMATS = ("rtstruct", "seg")
HOLES = ("nested", "keyhole")


@dataclass(frozen=True)
class Export:
    files: tuple[Path, ...]
    warnings: tuple[str, ...]
    """Show these: one may say that a structure was clipped."""


def export(
    study: Study,
    lesions: Lesion | Sequence[Lesion],
    folder: str | os.PathLike[str],
    *,
    margin_mm: float = 0.0,
    formats: Sequence[str] = FORMATS,
    holes: str = "nested",
    overwrite: bool = False,
) -> Export:
    """Write ``rtstruct.dcm`` and ``seg.dcm`` on the study's CT or MR, or on its PET if it has no anatomy.

    With a margin, each contour also gets a clinical target volume.
    """
    target = _target(study)
    if target is None:
        image = "PET" if study.anatomy is None else "anatomical image"
        raise InputError(f"A DICOM export refers to the original series, and the {image} was not loaded from DICOM.")
    structures = structures_of(study, [lesions] if isinstance(lesions, Lesion) else lesions)
    return export_structures(
        structures, target, folder, margin_mm=margin_mm, formats=formats, holes=holes, overwrite=overwrite
    )


def can_export(study: Study) -> bool:
    return _target(study) is not None


def structures_of(study: Study, lesions: Sequence[Lesion]) -> list[Structure]:
    """Both contours of each lesion, named after TG-263: ``GTV1_CT1``, ``GTV1_PT1``, ``GTV2_CT1`` and so on."""
    to_series = None if study.anatomy is None else study.pet_to_anatomy
    structures = []
    for number, lesion in enumerate(lesions, start=1):
        if lesion.anatomy_mask is not None:
            structures.append(Structure(tg263_name(number, study.anatomy_kind), lesion.anatomy_mask, ANATOMY_COLOR))
        structures.append(Structure(tg263_name(number, "PT"), lesion.pet_mask, PET_COLOR, to_series))
    return structures


@limits.enough_memory("export the structures")
def export_structures(
    structures: Sequence[Structure],
    series: Paths | Stack,
    folder: str | os.PathLike[str],
    *,
    margin_mm: float = 0.0,
    formats: Sequence[str] = FORMATS,
    holes: str = "nested",
    overwrite: bool = False,
) -> Export:
    """Write any masks on one DICOM series, given as its folder, zip or files. Nothing is written if one fails.

    :param margin_mm: Adds a clinical target volume around each structure that is not already a CTV or PTV.
    :param holes: For RTSTRUCT: "nested" contours, or "keyhole" for systems that would fill those in.
    """
    from .io.dicom import contours, derived, tags
    from .io.dicom.placing import place, with_margin_on
    from .io.dicom.reading import open_series
    from .io.dicom.rtstruct import write_rtstruct
    from .io.dicom.stack import Stack

    formats = [formats] if isinstance(formats, str) else formats
    if not formats or not set(formats) <= set(FORMATS):
        raise InputError(f"formats must be some of {', '.join(FORMATS)}, but is {formats!r}.")
    if holes not in HOLES:
        raise InputError(f"holes must be one of {', '.join(HOLES)}, but is {holes!r}.")
    if not structures:
        raise InputError("There is nothing to export. Contour a lesion first.")
    grown = [one for one in structures if margin_mm and one.target_type not in ("CTV", "PTV")]
    less = "Export fewer at a time."
    limits.require_at_most(limits.MAX_STRUCTURES, len(structures) + len(grown), "structures", "export", less)
    stack = series if isinstance(series, Stack) else open_series(series)
    names = [f"{name}.dcm" for name in FORMATS if name in formats]
    if not overwrite:
        require_free(folder, names)
    derived.require_referable(stack.series)
    placed = [place(structure, stack) for structure in structures]
    placed += [with_margin_on(one, margin_mm, stack) for one in grown]
    warnings = [warning for one in placed for warning in one.warnings]
    warnings += _check_names([one.structure.name for one in placed])
    others = [f"{name}.dcm" for name in FORMATS if overwrite and name not in formats]
    warnings += [f"{name} is from an earlier export, and was left." for name in others if Path(folder, name).exists()]
    with staged_folder(folder, overwrite) as stage, tags.quietly():
        if "rtstruct" in formats:
            points = sum(contours.most_points(one.pixels) for one in placed)
            limits.require_at_most(limits.MAX_POINTS, points, "contour points", "export", less)
            write_rtstruct(placed, stack, __version__, stage / "rtstruct.dcm", keyhole=holes == "keyhole")
        if "seg" in formats:
            from .io.dicom.seg import write_seg

            write_seg(placed, stack, __version__, stage / "seg.dcm")
    return Export(tuple(Path(folder, name) for name in names), tuple(warnings))


def _target(study: Study) -> Stack | None:
    return study.pet_slices if study.anatomy is None else study.anatomy_slices


def _check_names(names: list[str]) -> list[str]:
    folded = [name.strip().casefold() for name in names]
    counts = Counter(folded)
    for name, key in zip(names, folded, strict=True):
        if counts[key] > 1:
            raise InputError(f"Two structures are named {name}, and planning systems would keep only one. Rename one.")
    return [
        f"{name} is longer than the {TG263_NAME_LENGTH} characters that some planning systems keep."
        for name in names
        if len(name) > TG263_NAME_LENGTH
    ]
