"""The longest diameter of a contour in an axial plane."""

import numpy as np
from scipy.spatial.distance import pdist

from ..image.grid import Volume
from ..image.projection import axial_grid
from ..image.resample import mask_on

_AXIAL_COSINE = np.cos(np.radians(5))


def longest_axial_diameter_mm(mask: Volume) -> float:
    """Between the middles of outer voxel faces, through which the outline runs."""
    mask = mask.upright()
    if mask.grid.steps[2, 0] < _AXIAL_COSINE * mask.grid.spacing[0]:
        mask = mask_on(mask, axial_grid(mask.grid.corners(), mask.grid.spacing.min()))
    return max(
        float(pdist(np.vstack([_ends(plane), _ends(plane.T)[:, ::-1]]) * mask.grid.spacing[1:]).max())
        for plane in mask.array != 0
        if plane.any()
    )


def _ends(plane: np.ndarray) -> np.ndarray:
    """Where the outline crosses each row first and last."""
    rows = np.flatnonzero(plane.any(axis=1))
    first, last = plane[rows].argmax(axis=1) - 0.5, plane.shape[1] - 0.5 - plane[rows, ::-1].argmax(axis=1)
    return np.column_stack([np.tile(rows, 2), np.concatenate([first, last])])
