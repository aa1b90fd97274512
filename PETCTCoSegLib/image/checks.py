"""What an image must be before it is contoured."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..errors import InputError
from .grid import Grid, Volume, blank_image
from .study import AnatomyKind, Study

VOXEL_RANGE_MM = (1e-3, 200)
FARTHEST_MM = 1e6


def scalar_volume(image: sitk.Image, name: str) -> sitk.Image:
    """``image`` as one 3D volume of real numbers on right-angled axes."""
    if isinstance(image, Volume):
        require_one_volume(image.grid.shape[::-1], 1, name)
    else:
        size = image.GetSize()
        require_one_volume(size[:3], math.prod(size[3:]) * image.GetNumberOfComponentsPerPixel(), name)
        if "complex" in image.GetPixelIDTypeAsString():
            raise InputError(f"The {name} holds complex numbers. Save its magnitude.")
        if len(size) > 3:
            image = image[(slice(None),) * 3 + (0,) * (len(size) - 3)]
        if "vector" in image.GetPixelIDTypeAsString():
            image = sitk.VectorIndexSelectionCast(image, 0)
    require_sound(Grid.of(image), name)
    return image


def require_one_volume(size: Sequence[int], frames: int, name: str) -> None:
    if frames > 1:
        raise InputError(f"The {name} is 4D, with {frames} frames or channels. Save the one that you mean as 3D.")
    if len(size) < 3 or min(size) < 2:
        raise InputError(f"The {name} is a single slice, of size {tuple(size)}. A 3D volume is needed.")


def require_sound(grid: Grid, name: str) -> None:
    """Sizes and a place that a scanner could have given, and right angles."""
    low, high = VOXEL_RANGE_MM
    if not (np.abs([grid.origin, *grid.steps]) < FARTHEST_MM).all():
        raise InputError(f"The position or voxel size of the {name} is damaged. Export it again.")
    if not low <= grid.spacing.min() <= grid.spacing.max() <= high:
        size = " x ".join(f"{mm:.3g}" for mm in grid.spacing[::-1])
        raise InputError(f"The {name} has voxels of {size} mm, outside {low:g} to {high:g} mm. Check its units.")
    direction = grid.steps / grid.spacing
    if not np.allclose(direction.T @ direction, np.eye(3), atol=1e-3):
        raise InputError(f"The axes of the {name} are sheared, as by a gantry tilt. Resample it to right angles.")


def fill_missing(image: sitk.Image, name: str) -> tuple[sitk.Image, int]:
    """Replace NaN and infinite voxels, and count them.

    Those beside known voxels take their mean. Wider areas that reach the image's edge are padding, and take the
    lowest value. A wider hole inside the image could hide part of a lesion, and is refused.
    """
    volume = Volume.of(image)
    if volume.array.dtype.kind != "f" or all(np.isfinite(plane).all() for plane in volume.array):
        return image, 0
    wide = ndimage.minimum_filter(~np.isfinite(volume.array), 3)
    if wide.all():
        raise InputError(f"Every voxel of the {name} is NaN or infinite. Export it again.")
    if _has_inner_part(wide):
        raise InputError(f"The {name} has a block of NaN or infinite voxels inside it. Export it again.")
    lowest = min(plane.min(initial=np.inf, where=np.isfinite(plane)) for plane in volume.array)
    filled, values = blank_image(volume.grid, volume.array.dtype)
    count = 0
    for index, plane in enumerate(volume.array):
        missing = ~np.isfinite(plane)
        values[index] = np.where(missing, lowest, plane)
        rows, columns = np.nonzero(missing & ~wide[index])
        values[index, rows, columns] = _mean_around(volume.array, index, rows, columns)
        count += int(np.count_nonzero(missing))
    return filled, count


def _has_inner_part(mask: np.ndarray) -> bool:
    labels, count = ndimage.label(mask)
    faces = [np.moveaxis(labels, axis, 0)[[0, -1]].ravel() for axis in range(3)]
    return np.count_nonzero(np.unique(np.concatenate(faces))) < count


def _mean_around(array: np.ndarray, index: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of the finite neighbours of some voxels in one slice."""
    total, known = np.zeros(len(rows)), np.zeros(len(rows))
    for steps in itertools.product((-1, 0, 1), repeat=3):
        places = zip((np.array(index), rows, columns), steps, array.shape, strict=True)
        near = array[tuple(np.clip(place + step, 0, size - 1) for place, step, size in places)]
        total += np.nan_to_num(near, posinf=0, neginf=0)
        known += np.isfinite(near)
    return total / known


def guess_anatomy_kind(image: sitk.Image) -> AnatomyKind:
    """For files that do not say: fat and air are well below zero on CT, and MR magnitudes never are."""
    return "CT" if np.percentile(_sample(image), 0.5) < -20 else "MR"


def require_pet_first(pet: sitk.Image, anatomy: sitk.Image | None) -> None:
    """Refuse files that hold each other's content, or a CT given as PET."""
    values = _sample(pet)
    negative, positive = -values[values < 0].sum(), values[values > 0].sum()
    if anatomy is not None and guess_anatomy_kind(anatomy) != "CT":
        margin = 1 if min(Grid.of(anatomy).spacing) > 2 * min(Grid.of(pet).spacing) else 2
        much_sharper = _sharpness_per_mm(pet) > margin * _sharpness_per_mm(anatomy) > 0
        if much_sharper or (guess_anatomy_kind(pet) == "CT" and negative > 0.1 * positive):
            raise InputError("PET and anatomy seem swapped: the first image looks like CT or MR. Give the PET first.")
    # Filtered back-projection leaves negative PET values too, but they weigh far less than the positive ones.
    if negative > 0.6 * positive and guess_anatomy_kind(pet) == "CT":
        raise InputError("The PET has the negative values of a CT. Are the two swapped? Give the PET first.")


def require_overlap(study: Study) -> None:
    if study.anatomy is None:
        return
    pet, anatomy = Grid.of(study.pet), Grid.of(study.anatomy)
    pet_corners = [study.pet_to_anatomy.TransformPoint(corner) for corner in pet.corners().tolist()]
    if 0 in anatomy.crop(anatomy.box_around(pet_corners)).shape:
        raise InputError("The PET and the anatomical image do not overlap. Check that they are of one scan.")


def _sharpness_per_mm(image: sitk.Image) -> float:
    """How quickly slopes change along the finest axis. PET is blurred, even where it was resampled to a fine grid."""
    volume = Volume.of(image)
    lines = np.moveaxis(volume.array, int(np.argmin(volume.grid.spacing)), -1)
    lines = lines[:: max(lines.shape[0] // 48, 1), :: max(lines.shape[1] // 48, 1)].astype(float)
    slopes = np.diff(lines)
    return float(np.abs(np.diff(slopes)).sum() / (np.abs(slopes).sum() or 1) / volume.grid.spacing.min())


def _sample(image: sitk.Image) -> np.ndarray:
    array = Volume.of(image).array
    return array[tuple(slice(None, None, max(n // 48, 1)) for n in array.shape)].astype(float)
