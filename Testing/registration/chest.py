"""Generated chests, whose lungs, lesion, trachea and bowel gas are known."""

from dataclasses import dataclass

import numpy as np

from PETCTCoSegLib.image.filters import smooth
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.phantom import centered_grid, ellipsoid


@dataclass(frozen=True)
class Chest:
    ct: Volume
    lungs: Volume
    lesion: np.ndarray
    trachea: np.ndarray
    bowel: np.ndarray

    @property
    def partial(self):
        return Volume(self.lungs.array & ~self.lesion, self.lungs.grid)


def chest(healthy=False, voxel_mm=4.0, lung_hu=-820):
    """The healthy subject has another build. Voxels of another size scale the whole animal."""
    grid = centered_grid((340, 240, 340), 4)
    radii, heart_mm, dome_mm = ((54, 76, 118), 40, -120) if healthy else ((60, 68, 130), 46, -135)

    def column(center_lps, radii_mm):
        return ellipsoid(grid, center_lps, (*radii_mm, 1e4))

    lungs = ellipsoid(grid, (-78, 0, -10), radii) | ellipsoid(grid, (78, 0, -10), radii)
    lungs &= ~ellipsoid(grid, (20, -30, -30), heart_mm) & ~ellipsoid(grid, (0, 0, dome_mm), (170, 130, 60))
    lesion = lungs & ellipsoid(grid, (-120, 20, 20), 38) & (not healthy)
    above_carina = grid.to_lps(np.outer(np.arange(grid.shape[0]), (1, 0, 0)))[:, 2, None, None] > 30
    trachea = column((0, 0, 0), (9, 9)) & above_carina
    bronchi = ellipsoid(grid, (0, 0, 30), (50, 7, 7)) & ~lungs
    bowel = ellipsoid(grid, (55, 0, dome_mm + 15), (40, 30, 24))
    hu = np.select(
        [lesion, lungs, trachea | bronchi | bowel, column((0, 0, 0), (160, 105))], [30, lung_hu, -1000, 40], -1000
    )
    hu = smooth(hu, 0.4) + np.random.default_rng(0).normal(0, 15, grid.shape)
    scaled = Grid(grid.shape, grid.origin * voxel_mm / 4, grid.steps * voxel_mm / 4)
    return Chest(Volume(hu.astype(np.int16), scaled), Volume(lungs, scaled), lesion, trachea, bowel)
