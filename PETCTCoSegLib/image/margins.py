"""Margins around a contour."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..errors import InputError
from .grid import Volume

MAX_MARGIN_MM = 100


def with_margin(mask: sitk.Image, margin_mm: float) -> sitk.Image:
    """A mask grown by the same distance in every direction. Its grid is extended, so that nothing is cut off.

    Each face moves by the margin, rounded to whole voxels. Distances between voxel centres would always round it down,
    and lose a margin of 3 mm on slices of 3.27 mm, so they are taken to the centres of the mask's faces.
    """
    if not 0 <= margin_mm <= MAX_MARGIN_MM:
        raise InputError(f"A margin must be from 0 to {MAX_MARGIN_MM} mm, but is {margin_mm!r}.")
    volume = Volume.of(mask)
    reach = np.floor(margin_mm / volume.grid.spacing + 0.5).astype(int)
    padded = Volume(volume.array != 0, volume.grid).trimmed().padded(reach)
    grown = padded.array.copy()
    for facing in range(3):
        squared_mm = np.where(padded.array, np.float32(0), np.float32(np.inf))
        for axis, (voxels, spacing) in enumerate(zip(reach, padded.grid.spacing, strict=True)):
            steps = np.maximum(np.abs(np.arange(-voxels, voxels + 1)) - 0.5 * (axis == facing), 0)
            along = np.expand_dims(-((steps * spacing) ** 2), [other for other in range(3) if other != axis])
            squared_mm = ndimage.grey_erosion(squared_mm, structure=along, mode="constant", cval=np.inf)
        grown |= squared_mm <= margin_mm**2 * (1 + 1e-6)
    return Volume(grown, padded.grid).to_image()
