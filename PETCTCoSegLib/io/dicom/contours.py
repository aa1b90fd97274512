"""Between the pixels of one slice and polygons. Points are fractional (row, column) indices."""

import numpy as np
from scipy import ndimage

from .. import limits


def trace(plane: np.ndarray, keyhole: bool = False) -> list[np.ndarray]:
    """Polygons midway between the pixels inside and those outside, so that even one pixel has four corners.

    A hole is a polygon of its own; with ``keyhole`` it is joined to the outline by a cut of no width.
    """
    rings = _rings(plane)
    if keyhole and len(rings) > 1:
        labels, _ = ndimage.label(plane)
        rings = [
            _joined(_rings(labels[box] == label)) + [axis.start for axis in box]
            for label, box in enumerate(ndimage.find_objects(labels), start=1)
        ]
    return [_corners(ring) for ring in rings]


def most_points(pixels: np.ndarray) -> int:
    """No fewer than :func:`trace` gives for these planes: one for each edge between inside and outside."""
    return sum(int(np.count_nonzero(np.diff(pixels, axis=axis, prepend=False, append=False))) for axis in (-2, -1))


def fill(polygons: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of polygons. That reads nested and keyhole holes alike."""
    start, end = np.concatenate(polygons), np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    first, stop = np.clip(np.ceil(np.sort([start[:, 0], end[:, 0]], axis=0)), 0, shape[0]).astype(int)
    counts = stop - first
    limits.require_at_most(limits.MAX_CROSSINGS, int(counts.sum()), "crossings of a row", "contour", "Simplify it.")
    edge = np.repeat(np.arange(len(start)), counts)
    row = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    step = (end - start)[edge]
    column = start[edge, 1] + (row - start[edge, 0]) * step[:, 1] / step[:, 0]
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (row, np.clip(np.ceil(column - 1e-9), 0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _rings(plane: np.ndarray) -> list[np.ndarray]:
    """From the top down, and so each outline before its holes. Pixels that touch only at a corner stay apart."""
    from skimage.measure import find_contours  # Slicer installs it only when it is needed

    padded = np.zeros(np.add(plane.shape, 2))
    padded[1:-1, 1:-1] = plane
    rings = [ring[:-1] - 1 for ring in find_contours(padded, 0.5, fully_connected="low")]
    return sorted(rings, key=lambda ring: ring[:, 0].min()) if len(rings) > 1 else rings


def _joined(rings: list[np.ndarray]) -> np.ndarray:
    """Cut from the top of each hole straight up to the nearest boundary, between two columns of pixel centres."""
    polygon = rings[0]
    for hole in rings[1:]:
        top = int(np.argmin(hole[:, 0]))
        above = np.flatnonzero((polygon[:, 1] == hole[top, 1]) & (polygon[:, 0] < hole[top, 0]))
        joint = above[np.argmax(polygon[above, 0])]
        hole = np.roll(hole, -top, axis=0)
        # Both ends lie on a column of centres: step aside, so that no reader finds a centre on the cut.
        aside = (polygon[joint] + hole[0]) / 2 + (0, 0.25)
        polygon = np.vstack([polygon[: joint + 1], aside, hole, hole[0], aside, polygon[joint:]])
    return polygon


def _corners(polygon: np.ndarray) -> np.ndarray:
    """Without the points in the middle of straight runs."""
    steps = np.diff(np.concatenate([polygon[-1:], polygon, polygon[:1]]), axis=0)
    return polygon[(steps[:-1] != steps[1:]).any(axis=1)]
