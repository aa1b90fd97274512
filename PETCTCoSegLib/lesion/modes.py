"""Local maxima of uptake, and the voxels that climb to each."""

import numpy as np

from ..image.filters import neighbours


def basins(uptake: np.ndarray) -> np.ndarray:
    """For each voxel, the flat index of the maximum that it reaches by always stepping to its hottest neighbour.

    Steps go through faces only: a diagonal one can cross the thin dip between two nodes.
    """
    index = np.arange(uptake.size).reshape(uptake.shape)
    best, step = uptake.copy(), index.copy()
    for axis in range(3):
        lower, upper = neighbours(axis)
        # Ties go to the lower index, so that a plateau drains to one voxel and not to each of its own.
        for here, there, beats in ((lower, upper, np.greater), (upper, lower, np.greater_equal)):
            better = beats(uptake[there], best[here])
            np.copyto(best[here], uptake[there], where=better)
            np.copyto(step[here], index[there], where=better)
    mode = step.ravel()
    while not np.array_equal(further := mode[mode], mode):
        mode = further
    return mode.reshape(uptake.shape)


def hotter_hills(uptake: np.ndarray, modes: np.ndarray, own_peak: float) -> np.ndarray:
    """The voxels that climb to something far hotter than the lesion, such as the heart."""
    return uptake.ravel().take(modes) > 1.5 * own_peak
