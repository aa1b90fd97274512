"""What an image must be before it is contoured."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..errors import InputError
from .grid import Grid, Volume
from .study import AnatomyKind, Study


def scalar_volume(image: sitk.Image, name: str) -> sitk.Image:
    """``image`` as one 3D volume of real numbers on right-angled axes."""
    is_view = isinstance(image, Volume)
    size = image.grid.shape[::-1] if is_view else image.GetSize()
    frames = 1 if is_view else int(np.prod(size[3:])) * image.GetNumberOfComponentsPerPixel()
    if frames > 1:
        raise InputError(f"The {name} is 4D, with {frames} frames or channels. Save the one that you mean as 3D.")
    if len(size) < 3 or min(size[:3]) < 2:
        raise InputError(f"The {name} is a single slice, of size {size}. A 3D volume is needed.")
    if len(size) > 3:
        image = image[(slice(None),) * 3 + (0,) * (len(size) - 3)]
    if not is_view and "vector" in image.GetPixelIDTypeAsString():
        image = sitk.VectorIndexSelectionCast(image, 0)
    direction = Grid.of(image).steps / Grid.of(image).spacing
    if not np.allclose(direction.T @ direction, np.eye(3), atol=1e-3):
        raise InputError(f"The {name}'s axes are sheared, as by a gantry tilt. Resample it to right angles.")
    return image


def fill_missing(image: sitk.Image, name: str) -> tuple[sitk.Image, int]:
    """Replace NaN and infinite voxels, and count them.

    Those beside known voxels take their mean. Wider areas that reach the image's edge are padding, and take the
    lowest value. A wider hole inside the image could hide part of a lesion, and is refused.
    """
    volume = Volume.of(image)
    if volume.array.dtype.kind != "f" or np.isfinite([volume.array.min(), volume.array.max()]).all():
        return image, 0
    known = np.isfinite(volume.array)
    if not known.any():
        raise InputError(f"Every voxel of the {name} is NaN or infinite. Export it again.")
    wide = ~ndimage.maximum_filter(known, 3)
    if (wide & ndimage.binary_fill_holes(~wide)).any():
        raise InputError(f"The {name} has a block of NaN or infinite voxels inside it. Export it again.")
    values = np.where(known, volume.array, 0)
    thin = ~known & ~wide
    values[thin] = ndimage.uniform_filter(values, 3)[thin] / ndimage.uniform_filter(known.astype(np.float32), 3)[thin]
    values[wide] = volume.array[known].min()
    return Volume(values, volume.grid).to_image(), int(known.size - np.count_nonzero(known))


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
