"""From a place or a mask to a lesion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Grid, Volume, lps_to_ras, paste, ras_to_lps
from ..image.resample import mask_on
from ..image.study import Study
from ..lesion.images import Images
from ..lesion.prompts import Click, Point, as_point
from ..lesion.result import Lesion

_BEYOND_ANATOMY = "It lies outside the anatomical image, and was contoured on PET alone."
_MADE_BY = "a region that the whole-body search found"


def pet_alone(study: Study) -> Study:
    return replace(study, anatomy=None, anatomy_kind=None, anatomy_slices=None, pet_to_anatomy=sitk.Transform())


def contour_at(study: Study, click: Click, avoid: Sequence[Lesion | sitk.Image]) -> Lesion:
    """One click, also where the CT or MR does not reach."""
    from ..lesion.segment import segment  # Slicer installs the engine's packages on first use

    if study.anatomy is None or _anatomy_shows(study, ras_to_lps(click.ras)):
        return segment(study, click, avoid=avoid)
    lesion = segment(pet_alone(study), click, avoid=avoid)
    return replace(lesion, warnings=(*lesion.warnings, _BEYOND_ANATOMY))


def on_pet_grid(study: Study, region: Volume) -> Volume:
    return mask_on(region, Grid.of(study.pet))


def from_mask(study: Study, region: Volume, others: Sequence[Lesion] = (), same: Lesion | None = None) -> Lesion:
    """A region as it is, less the other lesions. Its anatomical contour is a copy, unless ``same`` has a better one."""
    whole = on_pet_grid(study, region)
    grid = whole.grid
    mask = Volume(whole.array.copy(), grid)
    for other in others:
        mask.array[paste(Volume.of(other.pet_mask), grid) > 0] = False
    if not mask.array.any():
        raise InputError("That spot already lies within a lesion. Remove that lesion first.")
    if same is not None and np.array_equal(whole.array, mask.array):
        return same
    if study.anatomy is None:
        return Lesion(mask.to_image(), None, made_by=_MADE_BY)
    if not _anatomy_shows(study, grid.to_lps(np.argwhere(mask.array).mean(axis=0))):
        return Lesion(mask.to_image(), None, (_BEYOND_ANATOMY,), made_by=_MADE_BY)
    images = Images.of(study)
    carried = images.carry(mask.upright(), *images.sides).reoriented(Grid.of(study.anatomy).steps)
    return Lesion(mask.to_image(), carried.to_image(), made_by=_MADE_BY)


def peak_of(pet: Volume, mask: Volume) -> tuple[Point, float]:
    """The hottest voxel of a mask on a crop of the PET's grid, in RAS, and its uptake."""
    uptake = np.where(mask.array > 0, np.nan_to_num(paste(pet, mask.grid)), -np.inf)
    point = mask.grid.to_lps(np.unravel_index(uptake.argmax(), uptake.shape))
    return as_point(lps_to_ras(point), "The peak"), float(uptake.max())


def _anatomy_shows(study: Study, point_lps: np.ndarray) -> bool:
    return bool(Grid.of(study.anatomy).contains(study.pet_to_anatomy.TransformPoint(point_lps.tolist())))
