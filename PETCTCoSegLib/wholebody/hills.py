"""Hot spots: the voxels above a level, divided wherever uptake dips between two peaks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..image.grid import Grid, Volume

_JOINING_SADDLE = 0.75  # of the lower peak
CORE = 0.41  # of the peak


@dataclass(frozen=True, eq=False)
class Hill:
    """Voxels of one grid, hottest first."""

    grid: Grid
    indices: np.ndarray
    uptake: np.ndarray

    @property
    def peak(self) -> float:
        return float(self.uptake[0])

    @cached_property
    def peak_lps(self) -> np.ndarray:
        return self.grid.to_lps(self.indices[0])

    @property
    def volume_ml(self) -> float:
        return len(self.uptake) * self.grid.voxel_mm3 / 1000

    @cached_property
    def core(self) -> "Hill":
        """Without the spill around a very hot spot, so that shapes compare at any uptake."""
        return self.part(self.uptake >= CORE * self.peak)

    @cached_property
    def points_lps(self) -> np.ndarray:
        return self.grid.to_lps(self.indices)

    @cached_property
    def center_lps(self) -> np.ndarray:
        return self.points_lps.mean(axis=0)

    @cached_property
    def extents_mm(self) -> np.ndarray:
        """The diameters of the ellipsoid with the same moments, longest first."""
        offsets = self.points_lps - self.center_lps
        variances = np.linalg.eigvalsh(offsets.T @ offsets / len(offsets))[::-1]
        return 2 * np.sqrt(5 * (variances + self.grid.voxel_mm**2 / 12))

    @property
    def fill(self) -> float:
        """How much of that ellipsoid it fills: nearly 1 for a node, and far less for a loop or a shell."""
        return self.volume_ml / (np.pi / 6000 * float(self.extents_mm.prod()))

    @cached_property
    def mask(self) -> Volume:
        start, stop = self.indices.min(axis=0), self.indices.max(axis=0) + 1
        grid = self.grid.crop(tuple(map(slice, start.tolist(), stop.tolist())))
        array = np.zeros(grid.shape, bool)
        array[tuple((self.indices - start).T)] = True
        return Volume(array, grid)

    def part(self, chosen: np.ndarray) -> "Hill":
        return Hill(self.grid, self.indices[chosen], self.uptake[chosen])


def one_hill(pet: Volume, hot: np.ndarray) -> Hill:
    flat = _hottest_first(pet, hot)
    return Hill(pet.grid, np.column_stack(np.unravel_index(flat, hot.shape)), pet.array.take(flat))


def find_hills(pet: Volume, hot: np.ndarray) -> list[Hill]:
    """Hottest first. Only the hot voxels are visited, which are a few in a hundred."""
    voxels = one_hill(pet, hot)
    count = len(voxels.uptake)
    if not count:
        return []
    # A voxel's number is its rank, so the lower of two numbers is the hotter voxel.
    ranks = np.full(np.add(hot.shape, 1), count, np.int32)
    ranks[tuple(voxels.indices.T)] = np.arange(count)
    following = np.concatenate([ranks[tuple((voxels.indices + step).T)] for step in np.eye(3, dtype=int)])
    pairs = np.stack([np.tile(np.arange(count), 3), following])[:, following < count]
    hotter, colder = pairs.min(axis=0), pairs.max(axis=0)
    summit = np.arange(count)
    np.minimum.at(summit, colder, hotter)
    summit = _roots(summit)
    summit = _roots(_joined(summit, hotter, colder, voxels.uptake))
    order = np.argsort(summit, kind="stable")
    return [voxels.part(members) for members in np.split(order, np.flatnonzero(np.diff(summit[order])) + 1)]


def _hottest_first(pet: Volume, hot: np.ndarray) -> np.ndarray:
    flat = np.flatnonzero(hot)
    return flat[np.argsort(-pet.array.take(flat))]


def _roots(parent: np.ndarray) -> np.ndarray:
    while not np.array_equal(further := parent[parent], parent):
        parent = further
    return parent


def _joined(summit: np.ndarray, hotter: np.ndarray, colder: np.ndarray, uptake: np.ndarray) -> np.ndarray:
    """Join summits across their saddles, highest saddle first, unless the dip is deep."""
    border = np.flatnonzero(summit[hotter] != summit[colder])
    border = border[np.argsort(colder[border])]
    a, b = summit[hotter[border]], summit[colder[border]]
    highest = np.sort(np.unique(np.minimum(a, b) * len(summit) + np.maximum(a, b), return_index=True)[1])
    parent, heights = summit.tolist(), uptake.tolist()
    for one, other, saddle in np.column_stack([a, b, colder[border]])[highest].tolist():
        while parent[one] != one:
            one = parent[one]
        while parent[other] != other:
            other = parent[other]
        if heights[saddle] >= _JOINING_SADDLE * heights[max(one, other)]:
            parent[max(one, other)] = min(one, other)
    return np.array(parent)
