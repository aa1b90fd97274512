"""Arrays that another program read from a series: one plane for each slice, in the stack's order."""

import dataclasses

import numpy as np

from ...image.grid import Box, Volume
from .pixels import read_volume
from .stack import Stack


def is_regular(stack: Stack) -> bool:
    return stack.is_even and not stack.is_tilted


def read_planes(stack: Stack, factors: np.ndarray | None = None) -> np.ndarray:
    """Each slice's own rescaled pixels, never resampled."""
    upright = stack.positions[0] + np.outer(np.arange(len(stack.positions)), stack.axes[:, 0])
    return Volume.of(read_volume(dataclasses.replace(stack, positions=upright), factors)).array


def is_reading_of(array: np.ndarray, planes: np.ndarray) -> bool:
    """Whether an array holds these pixels, however wrongly its reader scaled, inverted or truncated each slice."""
    follows = _is_linear if array.dtype.kind == "f" else _is_monotonic
    return array.shape == planes.shape and all(
        follows(theirs.ravel().astype(float), ours.ravel().astype(float))
        for theirs, ours in zip(array, planes, strict=True)
    )


def on_stack_grid(mask: np.ndarray, box: Box, stack: Stack) -> Volume:
    """A mask on a box of slices, rows and columns, as a crop of ``stack.grid``. The box may reach beyond the stack."""
    count, corner = len(stack.positions), np.array([0, box[1].start, box[2].start])
    # Where each slice's first pixel lies in the grid, continued beyond the ends.
    before, after = max(-box[0].start, 0) + 1, max(box[0].stop - count, 0) + 1
    places = np.pad(stack.grid.to_index(stack.positions), ((before, after), (0, 0)), "reflect", reflect_type="odd")
    places = places[before + box[0].start - 1 : before + box[0].stop + 1] + corner
    edges = np.floor((places[1:, 0] + places[:-1, 0]) / 2).astype(int) + 1
    shifts = np.rint(places[1:-1, 1:]).astype(int)
    start, stop = np.array([edges[0], *shifts.min(axis=0)]), np.array([edges[-1], *shifts.max(axis=0) + mask.shape[1:]])
    placed = np.zeros(stop - start, bool)
    for plane, first, last, (row, column) in zip(mask, edges[:-1], edges[1:], shifts - start[1:], strict=True):
        placed[first - start[0] : last - start[0], row : row + len(plane), column : column + plane.shape[1]] = plane
    return Volume(placed, stack.grid.crop(tuple(map(slice, start.tolist(), stop.tolist()))))


def _is_linear(theirs: np.ndarray, ours: np.ndarray) -> bool:
    low, high = ours.argmin(), ours.argmax()
    if theirs[low] == theirs[high] and low != high:
        return False
    line = np.interp(ours, ours[[low, high]], theirs[[low, high]])
    return bool(np.abs(theirs - line).max() <= 1e-5 * np.abs(theirs).max())


def _is_monotonic(theirs: np.ndarray, ours: np.ndarray) -> bool:
    steps = np.diff(theirs[np.argsort(ours)])
    return bool((steps >= 0).all() or (steps <= 0).all())
