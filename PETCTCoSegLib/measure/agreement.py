"""How well two contours agree."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..image.grid import Grid, Volume, overlap, volume_ml
from ..image.resample import on_lattice, sample_mask

_SLAB = 64


@dataclass(frozen=True)
class Agreement:
    """Distances are NaN where either mask is empty."""

    dice: float
    assd_mm: float
    hd95_mm: float
    volume_ml: float
    reference_volume_ml: float


def dice(mask: Volume, reference: Volume) -> float:
    return _dice(*_counts(*_on_one_lattice(mask, reference)))


def agreement(mask: Volume, reference: Volume) -> Agreement:
    """Compare in patient space, on the reference's grid, continued as far as the mask reaches.

    Surface distances run between the centres of boundary voxels. Those of both directions are pooled for the mean;
    HD95 is the larger of the two directions' 95th percentiles.
    """
    found, true = _on_one_lattice(mask, reference)
    inside, outside, size = _counts(found, true)
    assd_mm = hd95_mm = np.nan
    if inside + outside and size:
        a, b = _surface_points(found, true.grid), _surface_points(true, true.grid)
        distances = [KDTree(to, balanced_tree=False).query(one, workers=-1)[0] for one, to in ((a, b), (b, a))]
        assd_mm = float(np.concatenate(distances).mean())
        hd95_mm = float(max(np.percentile(one_way, 95) for one_way in distances))
    return Agreement(_dice(inside, outside, size), assd_mm, hd95_mm, volume_ml(mask), volume_ml(reference))


def volume_fractions(mask: Volume, reference: Volume) -> tuple[float, float]:
    """The mask's volume inside the reference, and outside it, as shares of the reference's."""
    inside, outside, size = _counts(*_on_one_lattice(mask, reference))
    return (inside / size, outside / size) if size else (np.nan, np.nan)


def on_voxels_of(whole: Grid, mask: Volume) -> Volume:
    """A mask on a crop of a grid, continued as far as the mask reaches."""
    mask = mask.trimmed().reoriented(whole.steps)
    if on_lattice(mask.grid, whole):
        return Volume(mask.array.astype(bool, copy=False), mask.grid)
    span = whole.to_index(mask.grid.corners())
    start, stop = np.floor(span.min(axis=0)).astype(int), np.ceil(span.max(axis=0)).astype(int) + 1
    grid = whole.crop(tuple(map(slice, start.tolist(), stop.tolist())))
    covered = np.empty(grid.shape, bool)
    for first in range(0, len(covered), _SLAB):  # lesions all over a CT would need a gigabyte at once
        slab = (slice(first, min(first + _SLAB, len(covered))), *(slice(0, n) for n in grid.shape[1:]))
        covered[slab] = sample_mask(mask, grid.crop(slab)) >= 0.5
    return Volume(covered, grid)


def _on_one_lattice(mask: Volume, reference: Volume) -> tuple[Volume, Volume]:
    return on_voxels_of(reference.grid, mask), on_voxels_of(reference.grid, reference)


def _counts(found: Volume, true: Volume) -> tuple[int, int, int]:
    """The mask's voxels inside the reference and outside it, and the reference's."""
    in_found, in_true = overlap(found.grid, true.grid)
    inside = int(np.count_nonzero(found.array[in_found] & true.array[in_true]))
    return inside, int(np.count_nonzero(found.array)) - inside, int(np.count_nonzero(true.array))


def _dice(inside: int, outside: int, size: int) -> float:
    return 2 * inside / (inside + outside + size) if inside + outside + size else 1.0


def _surface_points(mask: Volume, lattice: Grid) -> np.ndarray:
    """Only the mask's own voxels are visited, since lesions may lie all over a scan."""
    wide = mask.padded()
    flat, voxels = wide.array.ravel(), np.flatnonzero(wide.array)
    buried = np.logical_and.reduce([flat[voxels + sign * stride] for stride in wide.array.strides for sign in (1, -1)])
    indices = np.transpose(np.unravel_index(voxels[~buried], wide.grid.shape))
    return lattice.to_lps(indices + np.rint(lattice.to_index(wide.grid.origin)))
