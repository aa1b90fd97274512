"""Mutual information and its exact gradient.

SimpleITK's Mattes metric takes several times as long for each sample, and its gradient is only approximate, which
stops a line search early where the optimum is flat, as it is along a limb.
"""

import itertools

import numpy as np
from scipy import ndimage

BINS = 24
_PARZEN = ndimage.gaussian_filter1d(np.eye(BINS), 0.8, mode="reflect")
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def mutual_information(fixed: np.ndarray, moving: np.ndarray) -> tuple[float, np.ndarray]:
    """In nats, of paired values from 0 to 1, and its derivative by each moving value."""
    position = np.clip(moving, 0, 1) * np.float32(BINS - 1.001)
    below = position.astype(np.intp)
    share = position - below
    cell = (np.clip(fixed, 0, 1) * np.float32(BINS - 0.001)).astype(np.intp) * BINS + below
    counts = np.bincount(cell, 1 - share, BINS**2) + np.bincount(cell + 1, share, BINS**2)
    joint = _PARZEN @ counts.reshape(BINS, BINS) @ _PARZEN.T / len(cell) + 1e-12
    surprise = np.log(joint / joint.sum(axis=0) / joint.sum(axis=1)[:, None])
    slopes = np.diff((_PARZEN.T @ surprise @ _PARZEN).ravel()) * (BINS - 1.001) / len(cell)
    return float(np.sum(joint * surprise)), slopes.astype(np.float32).take(cell)


def interpolate(array: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Trilinear values at indices of shape (3, n), and their gradient. Edge values continue outward."""
    last = np.array(array.shape, np.float32)[:, None] - np.float32(1.001)
    inside = np.clip(indices, 0, last)
    corner = np.floor(inside)
    k, j, i = inside - corner
    strides = np.array([array.shape[1] * array.shape[2], array.shape[2], 1])
    first = (corner.astype(np.intp) * strides[:, None]).sum(axis=0)
    cube = array.ravel().take(first + (_CORNERS @ strides)[:, None]).reshape(2, 2, 2, -1)
    by_k = cube[1] - cube[0]
    square = cube[0] + k * by_k
    by_j = square[1] - square[0]
    line = square[0] + j * by_j
    by_i = line[1] - line[0]
    by_k = by_k[0] + j * (by_k[1] - by_k[0])
    gradient = np.stack([by_k[0] + i * (by_k[1] - by_k[0]), by_j[0] + i * (by_j[1] - by_j[0]), by_i])
    return line[0] + i * by_i, gradient * (inside == indices)
