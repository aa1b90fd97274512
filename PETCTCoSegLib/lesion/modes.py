"""Local maxima of uptake, and the voxels that climb to each."""

import numpy as np

from ..image.filters import neighbours


def basins(uptake: np.ndarray) -> np.ndarray:
    """For each voxel, the flat index of the maximum that it reaches by always stepping to its hottest neighbour.

    Steps go through faces only: a diagonal one can cross the thin dip between two nodes.
    """
    # With a border, each voxel's neighbour along an axis lies at one offset in the flat array.
    wide = np.full(np.add(uptake.shape, 2), -np.inf, uptake.dtype)
    wide[1:-1, 1:-1, 1:-1] = uptake
    flat, margin = wide.ravel(), wide[0].size
    best, way = flat[margin:-margin].copy(), np.zeros(flat.size - 2 * margin, np.uint8)
    offsets = [0]
    for wide_stride, stride in zip((margin, wide.shape[2], 1), (uptake[0].size, uptake.shape[2], 1), strict=True):
        # Ties go to the lower index, so that a plateau drains to one voxel and not to each of its own.
        for sign, beats in ((1, np.greater), (-1, np.greater_equal)):
            neighbour = flat[margin + sign * wide_stride :][: best.size]
            np.maximum(way, beats(neighbour, best) * np.uint8(len(offsets)), out=way)
            np.maximum(best, neighbour, out=best)
            offsets.append(sign * stride)
    mode = np.arange(uptake.size) + np.take(offsets, way.reshape(-1, *wide.shape[1:])[:, 1:-1, 1:-1]).ravel()
    while not np.array_equal(further := mode.take(mode), mode):
        mode = further
    return mode.reshape(uptake.shape)


def ripples(uptake: np.ndarray, modes: np.ndarray, dip: float) -> np.ndarray:
    """The maxima that only a shallow dip, as a share of their height, parts from a hotter one."""
    flat, found = uptake.ravel(), []
    for axis in range(3):
        lower, upper = neighbours(axis)
        border = modes[lower] != modes[upper]
        a, b = modes[lower][border], modes[upper][border]
        cooler = np.where((flat[a] < flat[b]) | ((flat[a] == flat[b]) & (a > b)), a, b)
        found.append(cooler[np.minimum(uptake[lower][border], uptake[upper][border]) >= (1 - dip) * flat[cooler]])
    return np.unique(np.concatenate(found))


def hotter_hills(uptake: np.ndarray, modes: np.ndarray, own_peak: float) -> np.ndarray:
    """The voxels that climb to something far hotter than the lesion, such as the heart."""
    return uptake.ravel().take(modes) > 1.5 * own_peak
