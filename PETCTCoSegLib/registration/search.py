"""Where to start: mutual information at every shift at once, by the FFT of each pair of grey levels."""

import numpy as np
from scipy import fft, ndimage

from ..image.grid import Grid, Volume
from ..image.resample import in_view
from .pair import Pair, coarsened

_LEVELS = 5
_MOST_SHIFTS = 4e5
_LEAST_OVERLAP = 0.25


def likely_shifts(pair: Pair, count: int) -> list[np.ndarray]:
    """The translations from PET to anatomy, in millimetres, under which the two tell most about each other."""
    lattice = pair.pet.grid.lattice
    extents = [np.array(lattice(volume.grid.corners(), 1.0).shape) for volume in (pair.pet, pair.anatomy)]
    spacing_mm = max(2 * pair.voxel_mm, float(np.cbrt(np.prod(sum(extents), dtype=float) / _MOST_SHIFTS)))
    grids = [lattice(volume.grid.corners(), spacing_mm) for volume in (pair.pet, pair.anatomy)]
    pet, anatomy = (
        _one_hot(_resampled(coarsened(volume, spacing_mm), grid), in_view(volume.grid, grid))
        for volume, grid in zip((pair.pet, pair.anatomy), grids, strict=True)
    )
    shape = [fft.next_fast_len(a + b - 1, real=True) for a, b in zip(grids[0].shape, grids[1].shape, strict=True)]
    pet_spectra, anatomy_spectra = (
        fft.rfftn(levels, shape, axes=(1, 2, 3)) for levels in (pet[:, ::-1, ::-1, ::-1], anatomy)
    )
    joint = np.maximum(np.rint([fft.irfftn(one * anatomy_spectra, shape, axes=(1, 2, 3)) for one in pet_spectra]), 0)
    overlap = joint.sum(axis=(0, 1))
    # Information in all, not for each voxel: a sliver of overlap can agree perfectly by chance.
    information = _n_log_n(joint).sum(axis=(0, 1)) + _n_log_n(overlap)
    information -= _n_log_n(joint.sum(axis=0)).sum(axis=0) + _n_log_n(joint.sum(axis=1)).sum(axis=0)
    information[overlap < _LEAST_OVERLAP * overlap.max()] = 0
    peaks = np.argwhere((information == ndimage.maximum_filter(information, 5)) & (information > 0))
    peaks = peaks[np.argsort(-information[tuple(peaks.T)])][:count]
    peaks = peaks[information[tuple(peaks.T)] > 0.6 * information.max()]
    return [grids[1].to_lps(peak - np.subtract(grids[0].shape, 1)) - grids[0].origin for peak in peaks]


def _resampled(volume: Volume, grid: Grid) -> np.ndarray:
    matrix = np.linalg.solve(volume.grid.steps, grid.steps)
    offset = volume.grid.to_index(grid.origin)
    return ndimage.affine_transform(volume.array, matrix, offset, grid.shape, order=1, mode="nearest")


def _one_hot(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    low, high = np.percentile(values, [0.5, 99.5])
    edges = np.linspace(low, high, _LEVELS + 1)[1:-1]
    return ((np.digitize(values, edges) == np.arange(_LEVELS)[:, None, None, None]) & seen).astype(np.float32)


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(np.maximum(counts, 1))
