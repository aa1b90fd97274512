"""Filters for small arrays. One matrix product for each axis is many times faster here than a convolution."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

_P = ParamSpec("_P")
_R = TypeVar("_R")
_MOST_AT_ONCE = 2**24


def along_axes(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one matrix to each of the last three axes."""
    slices, rows, columns = matrices
    if array.ndim == 3 and array.size > _MOST_AT_ONCE and len(array) > 1:  # a scan is never copied whole
        planes = np.stack([rows @ (plane.astype(np.float32) @ columns.T) for plane in array])
        return np.tensordot(slices, planes, 1)
    array = array.astype(np.float32, copy=False)
    shrinks = slices.shape[0] < slices.shape[1]
    if not shrinks:
        array = rows @ (array.reshape(-1, array.shape[-1]) @ columns.T).reshape(*array.shape[:-1], -1)
    array = (slices @ array.reshape(*array.shape[:-2], -1)).reshape(*array.shape[:-3], -1, *array.shape[-2:])
    return (rows @ array) @ columns.T if shrinks else array


def interpolation(positions: np.ndarray, size: int, width: float = 1.0) -> np.ndarray:
    """The matrix that reads an axis at fractional indices: linear at width 1, averaging above. Ends are extended."""
    inside = np.minimum(np.maximum(positions, 0), size - 1).astype(np.float32)
    weights = np.maximum(np.float32(width) - np.abs(inside[:, None] - np.arange(size, dtype=np.float32)), 0)
    return weights if width == 1 else weights / weights.sum(axis=1, keepdims=True)


def smooth(array: np.ndarray, sigma_voxels: ArrayLike) -> np.ndarray:
    """Gaussian blur of the last three axes."""
    sigmas = np.full(3, sigma_voxels, float).tolist()
    return along_axes(array, [_gaussian(n, sigma) for n, sigma in zip(array.shape[-3:], sigmas, strict=True)])


@lru_cache(maxsize=256)
def _gaussian(size: int, sigma: float) -> np.ndarray:
    offsets = np.subtract.outer(np.arange(size), np.arange(size)) / max(sigma, 1e-3)
    # Cut off before the weights' products turn subnormal, which is very slow.
    weights = np.where(np.abs(offsets) < 4.5, np.exp(-0.5 * offsets**2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def dilate(array: np.ndarray, voxels: int = 1) -> np.ndarray:
    """The maximum over a cube around each voxel."""
    for axis in list(range(3)) * voxels:
        lower, upper = neighbours(axis)
        grown = array.copy()
        np.maximum(array[lower], array[upper], out=grown[lower])
        np.maximum(grown[upper], array[lower], out=grown[upper])
        array = grown
    return array


def neighbours(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Index an array with both to pair each voxel with the next along an axis."""
    before = (slice(None),) * axis
    return (*before, slice(None, -1)), (*before, slice(1, None))


def enclosed(array: np.ndarray) -> np.ndarray:
    """Raise each voxel to the level that walls it in along two of the three axes: fills a core whose rim has gaps."""
    walls = []
    for axis in range(3):
        forward = np.moveaxis(array, axis, 0).copy()
        backward = forward.copy()
        # Plane by plane: several times faster than np.maximum.accumulate.
        for i in range(1, len(forward)):
            np.maximum(forward[i], forward[i - 1], out=forward[i])
            np.maximum(backward[-i - 1], backward[-i], out=backward[-i - 1])
        walls.append(np.moveaxis(np.minimum(forward, backward), 0, axis))
    a, b, c = walls
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def connected_to(mask: np.ndarray, seeds: np.ndarray | tuple[int, ...]) -> np.ndarray:
    """The face-connected parts of a mask that hold a seed: a mask of seeds, or one index."""
    labels, count = ndimage.label(mask)
    keep = np.zeros(count + 1, bool)
    keep[labels[seeds]] = True
    keep[0] = False
    return keep.take(labels)


def moments(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of the indices of a mask's voxels."""
    indices = np.array(np.unravel_index(np.flatnonzero(mask), mask.shape), float)
    mean = indices.mean(axis=1)
    indices -= mean[:, None]
    return mean, indices @ indices.T / indices.shape[1]


def single_threaded(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Our matrix products are too small to gain from BLAS's threads, and on a busy machine each would wait for them."""

    @wraps(function)
    def limited(*arguments: _P.args, **options: _P.kwargs) -> _R:
        with _thread_pools().limit(limits=1, user_api="blas"):
            return function(*arguments, **options)

    return limited


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController  # Slicer installs it on first use

    return ThreadpoolController()
