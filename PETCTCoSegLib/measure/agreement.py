"""How well two contours agree."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..image.grid import Grid, Volume, paste, union, volume_ml
from ..image.resample import sample_mask


@dataclass(frozen=True)
class Agreement:
    """Distances are NaN where either mask is empty."""

    dice: float
    assd_mm: float
    hd95_mm: float
    volume_ml: float
    reference_volume_ml: float


def dice(mask: Volume, reference: Volume) -> float:
    return _dice(*_on_one_grid(mask, reference))


def agreement(mask: Volume, reference: Volume) -> Agreement:
    """Compare in patient space, on the reference's grid, continued as far as the mask reaches.

    Surface distances run between the centres of boundary voxels. Those of both directions are pooled for the mean;
    HD95 is the larger of the two directions' 95th percentiles.
    """
    found, true = _on_one_grid(mask, reference)
    assd_mm = hd95_mm = np.nan
    if found.array.any() and true.array.any():
        a, b = _surface_points(found), _surface_points(true)
        distances = [KDTree(b).query(a)[0], KDTree(a).query(b)[0]]
        assd_mm = float(np.concatenate(distances).mean())
        hd95_mm = float(max(np.percentile(one_way, 95) for one_way in distances))
    return Agreement(_dice(found, true), assd_mm, hd95_mm, volume_ml(mask), volume_ml(reference))


def on_voxels_of(whole: Grid, mask: Volume) -> Volume:
    """A mask on a crop of a grid, continued as far as the mask reaches."""
    mask = mask.trimmed()
    span = whole.to_index(mask.grid.corners())
    start, stop = np.floor(span.min(axis=0)).astype(int), np.ceil(span.max(axis=0)).astype(int) + 1
    grid = whole.crop(tuple(map(slice, start.tolist(), stop.tolist())))
    return Volume(sample_mask(mask, grid) >= 0.5, grid)


def volume_fractions(mask: Volume, reference: Volume) -> tuple[float, float]:
    """The mask's volume inside the reference, and outside it, as shares of the reference's."""
    found, true = (volume.array for volume in _on_one_grid(mask, reference))
    size = np.count_nonzero(true) or np.nan
    return float(np.count_nonzero(found & true) / size), float(np.count_nonzero(found & ~true) / size)


def _on_one_grid(mask: Volume, reference: Volume) -> tuple[Volume, Volume]:
    reference = reference.trimmed()
    found, reference = on_voxels_of(reference.grid, mask), Volume(reference.array != 0, reference.grid)
    both = union(reference, found).grid
    return Volume(paste(found, both), both), Volume(paste(reference, both), both)


def _dice(a: Volume, b: Volume) -> float:
    total = np.count_nonzero(a.array) + np.count_nonzero(b.array)
    return float(2 * np.count_nonzero(a.array & b.array) / total) if total else 1.0


def _surface_points(mask: Volume) -> np.ndarray:
    return mask.grid.to_lps(np.argwhere(mask.array & ~ndimage.binary_erosion(mask.array)))
