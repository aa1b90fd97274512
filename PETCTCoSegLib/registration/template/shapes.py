"""Masks in units of their own size, so that one set of constants serves a mouse and a human.

A position is in (S, P, L) order, as an upright array's axes are, from the mask's centroid. Its unit is the mask's
root-mean-square radius, which holes hardly change: about 100 mm for a human's two lungs.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...image.filters import smooth
from ...image.grid import Grid, Volume
from ...image.resample import sample_mask

_UPRIGHT = np.eye(3)[::-1]


@dataclass(frozen=True, eq=False)
class Lattice:
    """Cubic cells, in a shape's units."""

    first: np.ndarray
    spacing: float
    shape: tuple[int, ...]

    @property
    def positions(self) -> list[np.ndarray]:
        """Along each axis."""
        return [first + self.spacing * np.arange(n) for first, n in zip(self.first, self.shape, strict=True)]

    def points(self) -> np.ndarray:
        return np.array(np.meshgrid(*self.positions, indexing="ij"), np.float32)


class Shape:
    def __init__(self, mask: Volume) -> None:
        self.mask = mask = mask.upright().trimmed()
        mean, variance = np.zeros(3), np.zeros(3)
        for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
            counts = np.count_nonzero(mask.array, axis=others)
            mean[axis] = np.average(np.arange(counts.size), weights=counts)
            variance[axis] = np.average((np.arange(counts.size) - mean[axis]) ** 2, weights=counts)
        self.center_lps = mask.grid.to_lps(mean)
        self.size_mm = float(np.sqrt(variance @ mask.grid.spacing**2))
        corners = (mask.grid.corners() - self.center_lps)[:, ::-1] / self.size_mm
        self.low, self.high = corners.min(axis=0), corners.max(axis=0)

    def lattice(self, spacing: float, margin: float) -> Lattice:
        counts = np.ceil((self.high - self.low + 2 * margin) / spacing).astype(int) + 1
        return Lattice((self.low + self.high - (counts - 1) * spacing) / 2, spacing, tuple(counts.tolist()))

    def grid(self, lattice: Lattice) -> Grid:
        origin = self.center_lps + self.size_mm * lattice.first[::-1]
        return Grid(lattice.shape, origin, _UPRIGHT * self.size_mm * lattice.spacing)

    def coverage(self, lattice: Lattice) -> np.ndarray:
        return sample_mask(self.mask, self.grid(lattice))


class Depth:
    """How far inside a shape each point lies; negative outside."""

    def __init__(self, shape: Shape, spacing: float, margin: float) -> None:
        self.lattice = shape.lattice(spacing, margin)
        coverage = shape.coverage(self.lattice)
        coverage[smooth(coverage, 1.5) > 0.75] = 1  # vessels that a threshold left out are no part of the surface
        inside = coverage >= 0.5
        cells = np.where(
            inside, ndimage.distance_transform_edt(inside) - 0.5, 0.5 - ndimage.distance_transform_edt(~inside)
        )
        # Beside the surface, the share of a cell that is covered places it better than whole cells can.
        cells = np.where(np.abs(cells) <= 0.5, 1.3 * (coverage - 0.5), cells)
        self._values = (spacing * cells).astype(np.float32).ravel()

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trilinear value at points of the shape (3, n), and its exact gradient."""
        lattice = self.lattice
        index = (points - lattice.first.astype(np.float32)[:, None]) / np.float32(lattice.spacing)
        within = np.clip(index, 0, np.array(lattice.shape, np.float32)[:, None] - np.float32(1.001))
        corner = np.floor(within)
        k, j, i = within - corner
        row, plane = lattice.shape[2], lattice.shape[1] * lattice.shape[2]
        flat = (np.array([plane, row, 1], np.float32) @ corner).astype(np.intp)
        lines, rises = [], []
        for offset in (0, row, plane, plane + row):
            first = self._values[offset:].take(flat)
            rises.append(self._values[offset + 1 :].take(flat) - first)
            lines.append(first + i * rises[-1])
        near, far = _mix(lines[0], lines[1], j), _mix(lines[2], lines[3], j)
        by_row = _mix(lines[1] - lines[0], lines[3] - lines[2], k)
        by_column = _mix(_mix(rises[0], rises[1], j), _mix(rises[2], rises[3], j), k)
        gradient = np.stack([far - near, by_row, by_column]) * (index == within) / np.float32(lattice.spacing)
        return _mix(near, far, k), gradient


def _mix(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    return first + share * (second - first)
