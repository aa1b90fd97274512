"""Lesions from an earlier result, or from another program's mask."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .errors import InputError
from .image.checks import scalar_volume
from .image.components import by_label, components
from .image.grid import Grid, Volume
from .image.resample import mask_on
from .image.study import Study
from .io.files import read_image
from .io.tables import read_table
from .lesion.result import Lesion
from .lesion.several import MAX_LESIONS


def load_lesions(source: str | os.PathLike[str] | sitk.Image, study: Study) -> list[Lesion]:
    """From a folder that ``save`` wrote for this study, or a label image in the PET's frame.

    Each label is one lesion. If a label image has only one, each of its connected parts is.
    """
    if not isinstance(source, sitk.Image) and Path(source).is_dir():
        return _from_folder(Path(source), study)
    masks = list(by_label(read_labels(source, "mask of the lesions")).values())
    if len(masks) == 1:
        masks = list(components(masks[0]))
    if len(masks) > MAX_LESIONS:
        raise InputError(f"The mask has {len(masks)} separate parts, and the limit is {MAX_LESIONS} lesions.")
    placed = [mask_on(mask, Grid.of(study.pet)) for mask in masks]
    if not all(mask.array.any() for mask in placed):
        raise InputError("The mask has a lesion outside the PET. Check that it is of this scan.")
    return [Lesion(mask.to_image(), None) for mask in placed]


def read_labels(source: str | os.PathLike[str] | sitk.Image, name: str) -> Volume:
    labels = Volume.of(scalar_volume(source if isinstance(source, sitk.Image) else read_image(source), name))
    values = label_values(labels)
    if len(values) > MAX_LESIONS or (values < 0).any() or (values != np.rint(values)).any():
        raise InputError(f"The {name} is a grey image, not a mask of whole-number labels. Threshold it first.")
    return labels


def label_values(labels: Volume) -> np.ndarray:
    return np.unique(np.concatenate([np.unique(plane[plane != 0]) for plane in labels.array]))


def _from_folder(folder: Path, study: Study) -> list[Lesion]:
    on_pet = _masks_of(folder / "pet_mask.nii.gz", study.pet, "PET")
    on_anatomy = {}
    if study.anatomy is not None and (folder / "anatomy_mask.nii.gz").exists():
        on_anatomy = _masks_of(folder / "anatomy_mask.nii.gz", study.anatomy, "anatomical image")
    lines = read_table(folder / "lesions.csv", ("label",))[1] if (folder / "lesions.csv").exists() else []
    warnings = {line.cells.get("label"): (line.cells["warnings"],) for line in lines if "warnings" in line.cells}
    return [
        Lesion(mask, on_anatomy.get(label), warnings.get(str(label), ()), made_by=f"label {label} of an earlier result")
        for label, mask in on_pet.items()
    ]


def _masks_of(path: Path, image: sitk.Image, name: str) -> dict[int, sitk.Image]:
    labels, grid = read_labels(path, path.name), Grid.of(image)
    if not np.allclose(labels.upright().grid.corners(), Volume.of(image).upright().grid.corners(), atol=0.05):
        raise InputError(f"{path} is not on the grid of this {name}. Check that the folder is of this scan.")
    return {label: mask_on(mask, grid).to_image() for label, mask in by_label(labels).items()}
