"""The longest diameter of a contour in an axial plane."""

import numpy as np
from scipy.spatial.distance import pdist

from ..image.grid import Volume
from ..image.projection import axial_grid
from ..image.resample import mask_on

_AXIAL_COSINE = np.cos(np.radians(5))
_STEP = np.pi / 16
_DIRECTIONS = np.array([(np.cos(angle), np.sin(angle)) for angle in _STEP * np.arange(16)])


def longest_axial_diameter_mm(mask: Volume) -> float:
    """Between the middles of outer voxel faces, through which the outline runs."""
    mask = mask.upright()
    if mask.grid.steps[2, 0] < _AXIAL_COSINE * mask.grid.spacing[0]:
        mask = mask_on(mask, axial_grid(mask.grid.corners(), mask.grid.spacing.min()))
    inside = mask.array != 0
    ends = np.vstack([_ends(inside), _ends(inside.swapaxes(1, 2))[:, (0, 2, 1)]])
    ends = ends[np.argsort(ends[:, 0])]
    points, starts = ends[:, 1:] * mask.grid.spacing[1:], np.flatnonzero(np.diff(ends[:, 0], prepend=-1))
    # A plane's width along a few directions bounds its diameter, which leaves few planes to search.
    along = points @ _DIRECTIONS.T
    widths = (np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)).max(axis=1)
    planes = np.split(points, starts[1:])
    return max(float(pdist(planes[n]).max()) for n in np.flatnonzero(widths >= np.cos(_STEP / 2) * widths.max()))


def _ends(inside: np.ndarray) -> np.ndarray:
    """The fractional indices at which the outline crosses each row first and last."""
    rows = np.nonzero(inside.any(axis=2))
    lines = inside[rows]
    first, last = lines.argmax(axis=1) - 0.5, inside.shape[2] - 0.5 - lines[:, ::-1].argmax(axis=1)
    return np.vstack([np.column_stack([*rows, first]), np.column_stack([*rows, last])])
