"""Lesions from an earlier result, or from another program's mask."""

import os
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .errors import InputError
from .image.checks import scalar_volume
from .image.components import by_label, components
from .image.grid import Grid, Volume, some_points
from .image.resample import mask_back, mask_on, on_lattice
from .image.study import Study
from .image.transforms import move_points_back
from .io.files import read_image
from .io.sources import is_dicom_source
from .io.tables import read_table
from .lesion.result import Lesion
from .lesion.several import MAX_LESIONS
from .loading import load_structures

_CUT = "The contour reaches beyond the PET, and only the part inside is measured."


def load_lesions(
    source: str | os.PathLike[str] | sitk.Image, study: Study, only: Iterable[str | int] | None = None
) -> list[Lesion]:
    """From a folder that ``save`` wrote for this study, a label image in the PET's frame, an RTSTRUCT or a DICOM SEG.

    Each label or structure is one lesion. If a label image has only one, each of its connected parts is.

    :param only: The labels, or the structures' names, that are lesions. A DICOM file with several needs it.
    """
    if not isinstance(source, str | os.PathLike | sitk.Image) or not isinstance(study, Study):
        raise InputError("Give the path or the image of the lesions first, and then the study that load() returns.")
    only = [only] if isinstance(only, str | int) else only
    if not isinstance(source, sitk.Image) and Path(source).is_dir():
        return _from_folder(Path(source), study, only)
    if is_dicom_source(source):
        return _from_dicom(source, study, only)
    masks = by_label(read_labels(source, "mask of the lesions"))
    chosen = _chosen(masks, only)
    if len(masks) > 1:
        return [_lesion(mask, study, "a given mask", _name(label, chosen)) for label, mask in chosen.items()]
    parts = [part for mask in masks.values() for part in islice(components(mask), MAX_LESIONS + 1)]
    if len(parts) > MAX_LESIONS:
        raise InputError(f"The mask has more separate parts than the limit of {MAX_LESIONS} lesions.")
    return [_lesion(part, study, "a part of a given mask") for part in parts]


def read_labels(source: str | os.PathLike[str] | sitk.Image, name: str) -> Volume:
    if not isinstance(source, str | os.PathLike | sitk.Image):
        raise InputError(f"The {name} must be a path or a SimpleITK image, but is a {type(source).__name__}.")
    labels = Volume.of(scalar_volume(source if isinstance(source, sitk.Image) else read_image(source), name))
    values = label_values(labels)
    if len(values) > MAX_LESIONS or (values < 0).any() or (values != np.rint(values)).any():
        raise InputError(f"The {name} is a grey image, not a mask of whole-number labels. Threshold it first.")
    return labels


def label_values(labels: Volume) -> np.ndarray:
    return np.unique(np.concatenate([np.unique(plane[plane != 0]) for plane in labels.array]))


def _chosen(found: dict, only: Iterable[str | int] | None) -> dict:
    """In the file's order. Letter case does not count."""
    if only is None:
        return found
    wanted = {str(key).casefold(): key for key in only}
    present = {str(key).casefold() for key in found}
    if missing := [given for key, given in wanted.items() if key not in present]:
        raise InputError(f"The lesions' file has no {missing[0]}. It has: {', '.join(map(str, found)) or 'none'}.")
    return {key: value for key, value in found.items() if str(key).casefold() in wanted}


def _name(label: int, labels: Collection[int]) -> str:
    """Labels with gaps would otherwise be lost in the new numbering."""
    return "" if max(labels) == len(labels) else f"Label {label}"


def _lesion(mask: Volume, study: Study, made_by: str, name: str = "", to_mask: sitk.Transform | None = None) -> Lesion:
    grid, points = Grid.of(study.pet), some_points(mask)
    placed = mask_on(mask, grid) if to_mask is None else mask_back(mask, grid, to_mask)
    if not placed.array.any():
        raise InputError(f"{name or 'A lesion of the mask'} lies outside the PET. Check that it is of this scan.")
    whole = grid.contains(points if to_mask is None else move_points_back(to_mask, points)).all()
    return Lesion(placed.to_image(), None, () if whole else (_CUT,), made_by=made_by, name=name)


def _from_dicom(path: str | os.PathLike[str], study: Study, only: Iterable[str | int] | None) -> list[Lesion]:
    """A structure set also holds organs and margins, so none is taken for a lesion unasked."""
    structures = load_structures(path, study)
    names = [structure.name for structure in structures]
    if only is None and len(names) > 1:
        raise InputError(
            f"The file has several structures. Name those that are lesions, with only: {', '.join(names)}."
        )
    chosen, lesions = _chosen(dict.fromkeys(names), only), []
    for structure in structures:
        if structure.name in chosen:
            mask = Volume.of(structure.mask)
            on_anatomy = study.anatomy is not None and on_lattice(mask.grid, Grid.of(study.anatomy))
            to_mask = study.pet_to_anatomy if on_anatomy else None
            lesions.append(_lesion(mask, study, "a given DICOM structure", structure.name, to_mask))
    return lesions


def _from_folder(folder: Path, study: Study, only: Iterable[str | int] | None) -> list[Lesion]:
    on_pet = _chosen(_masks_of(folder / "pet_mask.nii.gz", study.pet, "PET"), only)
    on_anatomy = {}
    if study.anatomy is not None and (folder / "anatomy_mask.nii.gz").exists():
        on_anatomy = _masks_of(folder / "anatomy_mask.nii.gz", study.anatomy, "anatomical image")
    lines = read_table(folder / "lesions.csv", ("label",))[1] if (folder / "lesions.csv").exists() else []
    warnings = {line.cells.get("label"): (line.cells["warnings"],) for line in lines if "warnings" in line.cells}
    return [
        Lesion(
            mask,
            on_anatomy.get(label),
            warnings.get(str(label), ()),
            made_by=f"label {label} of an earlier result",
            name=_name(label, on_pet),
        )
        for label, mask in on_pet.items()
    ]


def _masks_of(path: Path, image: sitk.Image, name: str) -> dict[int, sitk.Image]:
    labels, grid = read_labels(path, path.name), Grid.of(image)
    if not np.allclose(labels.upright().grid.corners(), Volume.of(image).upright().grid.corners(), atol=0.05):
        raise InputError(f"{path} is not on the grid of this {name}. Check that the folder is of this scan.")
    return {label: mask_on(mask, grid).to_image() for label, mask in by_label(labels).items()}
