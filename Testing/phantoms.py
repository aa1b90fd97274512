"""Small phantoms made of balls, for tests. Points are LPS; those on the S axis are the same in RAS."""

import numpy as np

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.filters import smooth
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.phantom import centered_grid, scan_pet
from PETCTCoSegLib.measure.agreement import dice


class Balls:
    """Each ball is (centre, radius, SUV, HU); later ones cover earlier ones. ``scale`` shrinks it all."""

    def __init__(self, *balls, size_mm=130, suv=1.0, hu=45, scale=1.0, pet_mm=3.5, fwhm_mm=6.5, seed=0):
        self.scale = scale
        self.grid = centered_grid([size_mm * scale] * 3, max(1.25, size_mm / 110) * scale)
        uptake, tissue = np.full(self.grid.shape, suv, np.float32), np.full(self.grid.shape, hu, np.float32)
        for center, radius_mm, ball_suv, ball_hu in balls:
            inside = self.ball(center, radius_mm).array
            uptake[inside], tissue[inside] = ball_suv, ball_hu
        rng = np.random.default_rng(seed)
        pet_grid = centered_grid([size_mm * scale] * 3, pet_mm * scale)
        self.pet = scan_pet(Volume(uptake, self.grid), pet_grid, fwhm_mm * scale, 0.1, rng).to_image()
        tissue = smooth(tissue, 0.5) + 12 * rng.standard_normal(self.grid.shape, np.float32)
        tissue[:, :2] = -1000  # a little air, as every CT has
        self.ct = Volume(tissue.astype(np.int16), self.grid).to_image()

    def ball(self, center, radius_mm):
        return Volume(self.grid.ball(np.multiply(center, self.scale), radius_mm * self.scale), self.grid)

    def study(self, with_ct=True):
        return coseg.load(self.pet, self.ct if with_ct else None, "SUVbw")


def overlap_of(mask, other):
    """Dice of two masks, each an image or a volume."""
    return dice(*(m if isinstance(m, Volume) else Volume.of(m) for m in (mask, other)))


def holds(mask, point_ras):
    return Volume.of(mask).at(np.multiply(point_ras, (-1, -1, 1))) > 0


def points_of(mask):
    volume = Volume.of(mask)
    return volume.grid.to_lps(np.argwhere(volume.array))
