"""What maximum intensity projections share: the patient's axes, and the reader's inverted grey."""

import numpy as np
from numpy.typing import ArrayLike

from .grid import Grid


def axial_grid(points_lps: ArrayLike, spacing_mm: float) -> Grid:
    """Cubic voxels around some points, with axes that run up, back and left."""
    return Grid((1, 1, 1), np.zeros(3), np.eye(3)[::-1]).lattice(points_lps, spacing_mm)


def inverted_grey(uptake: np.ndarray, black: float) -> np.ndarray:
    return np.rint(255 * (1 - np.clip(uptake / black, 0, 1))).astype(np.uint8)
