"""Maximum intensity projections along the patient's axes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .grid import Grid, Volume
from .resample import in_view, sample


def axial_grid(points_lps: ArrayLike, spacing_mm: float) -> Grid:
    """Cubic voxels around some points, with axes that run up, back and left."""
    return Grid((1, 1, 1), np.zeros(3), np.eye(3)[::-1]).lattice(points_lps, spacing_mm)


def grey_mip(pet: Volume, grid: Grid, black: float, axes: Sequence[int]) -> list[np.ndarray]:
    """Bytes in inverted grey, with the head at the top. Along axis 1 of an axial grid, the view is from the front."""
    uptake = sample(pet, grid) * in_view(pet.grid, grid)
    return [inverted_grey(uptake.max(axis)[::-1], black) for axis in axes]


def inverted_grey(uptake: np.ndarray, black: float) -> np.ndarray:
    return np.rint(255 * (1 - np.clip(uptake / black, 0, 1))).astype(np.uint8)
