"""The regions that a contour must keep out of. The hundredth lesion passes over the ninety-nine that are far away."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from ..image.grid import Grid, Volume
from ..image.resample import sample_mask
from ..image.transforms import move_outline


@dataclass(frozen=True, eq=False)
class Barrier:
    mask: Volume

    @staticmethod
    def of(mask: sitk.Image | Volume) -> Barrier:
        return Barrier(Volume.of(mask).trimmed())

    @cached_property
    def bounds(self) -> np.ndarray:
        return self.mask.grid.bounds()

    @cached_property
    def fingerprint(self) -> Hashable:
        grid = self.mask.grid
        return grid.shape, grid.origin.tobytes(), grid.steps.tobytes(), zlib.crc32(self.mask.array.tobytes())


@dataclass(frozen=True, eq=False)
class Barriers:
    """All in one image's frame."""

    each: tuple[Barrier, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.each)

    def hold(self, point_lps: np.ndarray) -> bool:
        return any(one.mask.at(point_lps) for one in self._within(point_lps, point_lps))

    def on(self, grid: Grid, to_here: sitk.Transform | None = None) -> np.ndarray:
        """The voxels of a grid that lie in one."""
        barred = np.zeros(grid.shape, bool)
        if self:
            outline = grid.corners() if to_here is None else move_outline(to_here, grid)
            for one in self._within(outline.min(axis=0), outline.max(axis=0)):
                box = grid.box_around(one.mask.grid.corners() if to_here is None else grid.corners())
                barred[box] |= sample_mask(one.mask, grid.crop(box), to_here) >= 0.5
        return barred

    def seen_from(self, point_lps: np.ndarray) -> Barriers:
        """Without those that are small for their distance."""
        low, high = self._bounds
        gaps = np.linalg.norm(np.maximum(np.maximum(low - point_lps, point_lps - high), 0), axis=1)
        return Barriers(tuple(self.each[index] for index in np.flatnonzero(gaps < 2 * (high - low).max(axis=1))))

    def _within(self, low_lps: np.ndarray, high_lps: np.ndarray) -> list[Barrier]:
        low, high = self._bounds
        return [self.each[index] for index in np.flatnonzero(((low <= high_lps) & (high >= low_lps)).all(axis=1))]

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.reshape([one.bounds for one in self.each], (-1, 2, 3)).swapaxes(0, 1)
