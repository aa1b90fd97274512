"""The share of each voxel that lies in a sphere or a cylinder."""

import numpy as np
from numpy.typing import ArrayLike

from ..image.grid import Grid, Volume

_SAMPLES_ACROSS = 240


def sphere_weights(grid: Grid, center_lps: ArrayLike, radius_mm: float) -> Volume:
    """On a crop of the grid, continued beyond its ends where the sphere is."""
    return _weights(grid, center_lps, radius_mm, None)


def cylinder_weights(grid: Grid, center_lps: ArrayLike, radius_mm: float, length_mm: float) -> Volume:
    """Likewise. The cylinder runs across the grid's slices."""
    return _weights(grid, center_lps, radius_mm, length_mm / 2)


def _weights(grid: Grid, center_lps: ArrayLike, radius_mm: float, half_length_mm: float | None) -> Volume:
    """Exact across the slices, and sampled finely within them."""
    center = grid.to_index(center_lps)
    reach = np.array([half_length_mm or radius_mm, radius_mm, radius_mm]) / grid.spacing
    start, stop = np.rint(center - reach).astype(int), np.rint(center + reach).astype(int) + 1
    crop = grid.crop(tuple(map(slice, start.tolist(), stop.tolist())))
    parts = np.ceil(_SAMPLES_ACROSS / (2 * reach)).astype(int)
    rows_mm, columns_mm = (
        (start[axis] - center[axis] - 0.5 + (np.arange(crop.shape[axis] * parts[axis]) + 0.5) / parts[axis])
        * grid.spacing[axis]
        for axis in (1, 2)
    )
    inside = np.maximum(radius_mm**2 - rows_mm[:, None] ** 2 - columns_mm**2, 0)
    half_chord = (np.sqrt(inside) if half_length_mm is None else half_length_mm * (inside > 0)) / grid.spacing[0]
    weights = np.empty(crop.shape)
    for index, height in enumerate(np.arange(start[0], stop[0]) - center[0]):
        covered = np.maximum(np.minimum(height + 0.5, half_chord) - np.maximum(height - 0.5, -half_chord), 0)
        weights[index] = covered.reshape(crop.shape[1], parts[1], crop.shape[2], parts[2]).mean(axis=(1, 3))
    return Volume(weights, crop)
