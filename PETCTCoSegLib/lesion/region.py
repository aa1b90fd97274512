"""The lesion's neighbourhood on one small grid."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..image.grid import Grid, Volume, bounding_box, union
from ..image.resample import sample_mask
from ..image.study import AnatomyKind
from .images import Images, Side


@dataclass(frozen=True, eq=False)
class Search:
    """Where to look, in the working frame: given as spheres, or found from a click."""

    center_lps: np.ndarray
    inner_mm: float
    outer_mm: float
    neighbours: Volume | None = None
    """Other hot spots, as a mask in the PET's frame."""

    def impose(self, side: Side, mask: Volume) -> Volume:
        """A mask on a crop of one image, with the inner sphere added and all beyond the outer removed."""
        center = side.point_from_work(self.center_lps)
        corners = mask.grid.corners()
        if np.linalg.norm(corners - center, axis=1).max() > self.outer_mm:
            mask = Volume(mask.array & mask.grid.ball(center, self.outer_mm), mask.grid)
        core = side.volume.grid.crop(side.volume.grid.box_around(center, self.inner_mm))
        if 0 in core.shape:
            return mask
        inside = core.ball(center, self.inner_mm)
        inside[core.nearest(center)] = True
        return union(mask, Volume(inside, core))


@dataclass(frozen=True, eq=False)
class Region:
    grid: Grid
    search: Search
    pet: np.ndarray
    anatomy: np.ndarray | None
    anatomy_kind: AnatomyKind | None
    anatomy_seen: np.ndarray | None
    barred: np.ndarray
    """Voxels that are avoided, belong to a neighbour, or lie beyond the PET."""

    @staticmethod
    def read(images: Images, search: Search, grid: Grid) -> Region:
        pet, pet_seen = images.pet.read(grid)
        anatomy, anatomy_seen = (None, None) if images.anatomy is None else images.anatomy.read(grid)
        barred = ~pet_seen
        for side in images.sides:
            if side.avoided:
                barred |= side.avoided.on(grid, side.from_work(grid))
        if search.neighbours is not None:
            barred |= sample_mask(search.neighbours, grid, images.pet.from_work(grid)) >= 0.5
        return Region(grid, search, pet, anatomy, images.anatomy_kind, anatomy_seen, barred)

    @staticmethod
    def of_search(images: Images, search: Search, voxels_per_radius: float) -> Region:
        """The outer sphere and a little more."""
        spacing_mm = search.outer_mm / voxels_per_radius
        grid = images.working_grid(search.center_lps, spacing_mm, search.outer_mm + spacing_mm)
        return Region.read(images, search, grid)

    def around(self, images: Images, mask: np.ndarray, voxels_per_radius: float, margin_radii: float) -> Region:
        """A new region, fitted to an estimate on this one."""
        radius_mm = equivalent_radius_mm(Volume(mask, self.grid))
        corners = self.grid.crop(bounding_box(mask)).corners()
        grid = images.working_grid(corners, radius_mm / voxels_per_radius, margin_radii * radius_mm)
        return Region.read(images, self.search, grid)

    @cached_property
    def radius_mm(self) -> np.ndarray:
        return self.grid.distance_to(self.search.center_lps)

    @cached_property
    def seeds(self) -> tuple[np.ndarray, np.ndarray]:
        """Which voxels must be lesion, and which must not."""
        outside = self.barred | (self.radius_mm > self.search.outer_mm)
        inside = (self.radius_mm <= self.search.inner_mm) & ~outside
        if not inside.any():
            inside[self.grid.nearest(self.search.center_lps)] = True
        return inside, outside & ~inside


def equivalent_radius_mm(mask: Volume) -> float:
    """The radius of a ball of the same volume."""
    return float(np.cbrt(np.count_nonzero(mask.array) * mask.grid.voxel_mm3 * 3 / (4 * np.pi)))
