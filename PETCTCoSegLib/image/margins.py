"""Margins around a contour."""

import numpy as np
import SimpleITK as sitk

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
    trimmed = volume.trimmed()
    inside = Volume(trimmed.array != 0, trimmed.grid)
    grown = inside.padded(reach)
    for facing in range(3):
        squared_mm = np.where(inside.array, np.float32(0), np.float32(np.inf))
        for axis, (voxels, spacing) in enumerate(zip(reach, volume.grid.spacing, strict=True)):
            steps = np.maximum(np.abs(np.arange(-voxels, voxels + 1)) - 0.5 * (axis == facing), 0)
            squared_mm = _spread(squared_mm, ((steps * spacing) ** 2).astype(np.float32))
        grown.array[squared_mm <= margin_mm**2 * (1 + 1e-6)] = True
    return grown.to_image()


def _spread(squared_mm: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The least sum of a value and the cost of a shift along the first axis, which grows and then comes last."""
    least = np.full((len(squared_mm) + len(costs) - 1, *squared_mm.shape[1:]), np.inf, np.float32)
    for shift, cost in enumerate(costs):
        reached = least[shift : shift + len(squared_mm)]
        np.minimum(reached, squared_mm + cost, out=reached)
    return np.ascontiguousarray(np.moveaxis(least, 0, -1))
