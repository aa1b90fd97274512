"""Lungs from the organ maps, which are model-labelled, and simulated disease."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.resample import sample_mask
from Testing.cases import DATA

LUNG_LABEL = 5
TUNED_ON = (0, 1, 2, 3, 4, 5, 11, 12)
HELD_OUT = (6, 7, 8, 9, 10, 13, 14, 15)


def lung(subject):
    """At 3 mm."""
    (path,) = (DATA / "organs").glob(f"{subject:02}_*")
    mask = Volume.of(sitk.ReadImage(path) == LUNG_LABEL).upright().trimmed()
    grid = mask.grid.lattice(mask.grid.corners(), 3.0, 30.0)
    return Volume(sample_mask(mask, grid) >= 0.5, grid)


def without_balls(whole, share, radius_mm, rng, anywhere=False):
    """Centres lie in the organ or, as in the paper, ``anywhere``, which takes more of its surface."""
    left, wanted = Volume(whole.array.copy(), whole.grid), (1 - share) * whole.array.sum()
    centers = np.ascontiguousarray(np.argwhere(whole.array | anywhere))
    remaining = whole.array.sum()
    while remaining > wanted:
        center = whole.grid.to_lps(rng.choice(centers))
        near = left.crop(whole.grid.box_around(center, radius_mm))
        lost = near.array & near.grid.ball(center, radius_mm)
        near.array[lost] = False
        remaining -= lost.sum()
    return left


def without_mass(whole, share, rng, at_tip=False):
    """A ball around any point of the surface, or around the farthest in some direction: mostly a base or an apex."""
    surface = np.argwhere(whole.array & ~ndimage.binary_erosion(whole.array))
    center = surface[(surface @ rng.normal(size=3)).argmax()] if at_tip else rng.choice(surface)
    distance = whole.grid.distance_to(whole.grid.to_lps(center))
    return Volume(whole.array & (distance > np.quantile(distance[whole.array], share)), whole.grid)


def marked(image):
    return Volume.of(image).array > 0
