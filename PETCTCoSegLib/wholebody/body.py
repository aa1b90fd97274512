"""The patient's outline, read from PET alone, and the axial grids on which the detector works."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..errors import InputError
from ..image.filters import smooth
from ..image.grid import Volume, bounding_box
from ..image.projection import axial_grid
from ..image.resample import in_view, sample, thinned

FINE_MM, COARSE_MM = 4.0, 8.0
SKIN = 0.3  # of the tissue level
_SMALLEST_MM, _LARGEST_MM = 40.0, 2500.0


@dataclass(frozen=True, eq=False)
class Body:
    """Both volumes have cubic voxels, and axes that run up, back and left."""

    fine: Volume
    coarse: Volume
    tissue: float
    """The median uptake in the body: mostly muscle and fat."""
    is_suv: bool

    @staticmethod
    def of(pet: Volume, is_suv: bool) -> Body:
        pet = pet.upright()
        sparse = thinned(pet, 1.5 * COARSE_MM)
        values = sparse.array.astype(np.float32)
        tissue = tissue_level(values)
        inside = sparse.crop(bounding_box(smooth(np.minimum(values, tissue), 1.0) > SKIN * tissue, 1))
        corners = pet.grid.crop(pet.grid.box_around(inside.grid.corners())).corners()
        size_mm = np.ptp(corners, axis=0)
        if size_mm.min() < _SMALLEST_MM or size_mm.max() > _LARGEST_MM:
            raise InputError(
                f"The uptake spans {' x '.join(f'{mm:.0f}' for mm in size_mm)} mm, which is no human body. "
                "Check the voxel size, or contour by clicking."
            )
        grid = axial_grid(corners, FINE_MM)
        fine = Volume(np.maximum(sample(pet, grid), 0) * in_view(pet.grid, grid), grid)
        coarse = grid.lattice(grid.corners(), COARSE_MM)
        return Body(fine, Volume(sample(fine, coarse), coarse), tissue, is_suv)

    @cached_property
    def inside(self) -> np.ndarray:
        """On the coarse grid. Lungs and gas count as inside."""
        solid = ndimage.uniform_filter(np.minimum(self.coarse.array, self.tissue), 3) > 1.3 * SKIN * self.tissue
        return np.maximum.accumulate(solid, axis=1) & np.maximum.accumulate(solid[:, ::-1], axis=1)[:, ::-1]

    @cached_property
    def axes_mm(self) -> tuple[np.ndarray, ...]:
        """The S, P and L coordinates of the coarse grid's slices, rows and columns."""
        grid = self.coarse.grid
        return tuple(start + COARSE_MM * np.arange(n) for start, n in zip(grid.origin[::-1], grid.shape, strict=True))

    @cached_property
    def _thickness_mm(self) -> np.ndarray:
        return COARSE_MM * self.inside.sum(axis=1)

    @cached_property
    def midline_mm(self) -> np.ndarray:
        """The L coordinate of each slice's middle. Thick parts weigh most, so that the arms hardly count."""
        weights = ndimage.uniform_filter1d(self._thickness_mm**4, 7, axis=0) + 1e-6
        return weights @ self.axes_mm[2] / weights.sum(axis=1)

    @cached_property
    def _off_midline_mm(self) -> np.ndarray:
        return np.abs(self.axes_mm[2] - self.midline_mm[:, None])

    @cached_property
    def mid_depth_mm(self) -> np.ndarray:
        """The P coordinate of each slice's middle."""
        central = (self.inside & (self._off_midline_mm < 90)[:, None]).sum(axis=2)
        weights = ndimage.uniform_filter1d(central.astype(float), 7, axis=0) + 1e-6
        return weights @ self.axes_mm[1] / weights.sum(axis=1)

    @cached_property
    def _profile_mm(self) -> list[np.ndarray]:
        """Each slice's thickness in the middle, and a hand's breadth to the right and to the left."""
        left = self.axes_mm[2] - self.midline_mm[:, None]
        bands = (np.abs(left) < 35, np.abs(left + 100) < 18, np.abs(left - 100) < 18)
        return [(self._thickness_mm * band).sum(axis=1) / np.maximum(band.sum(axis=1), 1) for band in bands]

    @cached_property
    def is_narrow(self) -> np.ndarray:
        """Thick in the middle, with no more than an arm on either side: the head, the neck, or one limb."""
        middle, right, left = self._profile_mm
        return (middle > 60) & (right + left < 1.2 * middle)

    @cached_property
    def is_trunk(self) -> np.ndarray:
        middle, right, left = self._profile_mm
        width_mm = COARSE_MM * (self._thickness_mm > 40).sum(axis=1)
        return (np.minimum(right, left) > np.maximum(0.6 * middle, 80)) & (middle > 110) & (width_mm > 250)

    @cached_property
    def is_head(self) -> np.ndarray:
        """The narrow slices that stand on a trunk. Raised arms can make a few slices above them look like one."""
        below, above = np.cumsum(self.is_trunk), np.cumsum(self.is_trunk[::-1])[::-1]
        return self.is_narrow & (below >= 3) & (above < 12)

    @cached_property
    def offsets_mm(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each coarse voxel: how far left of the midline and behind the middle it is, and its S coordinate."""
        heights, rows, columns = self.axes_mm
        left, back = columns - self.midline_mm[:, None], rows - self.mid_depth_mm[:, None]
        return left[:, None, :].astype(np.float32), back[:, :, None].astype(np.float32), heights[:, None, None]

    def place(self, point_lps: ArrayLike) -> np.ndarray:
        """One point in the terms of :attr:`offsets_mm`."""
        index = self.coarse.grid.nearest(point_lps)[0]
        return np.subtract(point_lps, (self.midline_mm[index], self.mid_depth_mm[index], 0))


def tissue_level(values: np.ndarray) -> float:
    """Found without units: the median of what lies above the skin's level, which depends on that median."""
    if values.max() <= 0:
        raise InputError("The PET shows no uptake at all. Check that it is the right image.")
    level = float(np.percentile(values[values >= 0.5 * np.maximum(values, 0).mean()], 20))
    for _ in range(4):
        level = float(np.median(values[values > SKIN * level]))
    return level
