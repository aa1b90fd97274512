"""A simulated patient at two time points."""

import numpy as np
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.filters import smooth
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.phantom import centered_grid, ellipsoid

GRID = centered_grid((280, 200, 320), 4)
LIVER_RAS = (55, 0, -20)
A, B, C = (50, 20, 80), (40, -30, -90), (-40, 30, 100)
USUAL = {
    "weight_kg": 70,
    "height_cm": 175,
    "sex": "M",
    "dose_mbq": 300,
    "injection_time": "10:00",
    "scan_time": "11:00",
}


def trunk(*lesions, liver=2.2, seed=None):
    """Each lesion is a centre in LPS, a radius and an uptake. Without a seed the image is sharp and free of noise."""
    uptake = np.zeros(GRID.shape, np.float32)
    for center, radii, level in (
        ((0, 0, 0), (125, 85, 400), 0.8),
        ((-55, 0, 85), (42, 58, 75), 0.4),
        ((55, 0, 85), (42, 58, 75), 0.4),
        ((-55, 0, -20), (55, 55, 45), liver),
        ((70, 30, -25), (22, 25, 30), 1.8),
        ((0, 55, 0), (14, 14, 400), 1.5),
        *lesions,
    ):
        uptake[ellipsoid(GRID, center, radii)] = level
    if seed is not None:
        noise = smooth(np.random.default_rng(seed).standard_normal(GRID.shape), 0.6)
        uptake = smooth(uptake, 0.7) * (1 + 0.08 * noise / noise.std())
    return Volume(uptake.astype(np.float32), GRID)


def moved(volume, motion):
    matrix = np.reshape(motion.GetMatrix(), (3, 3))
    origin = np.array(motion.TransformPoint(volume.grid.origin.tolist()))
    return Volume(volume.array, Grid(volume.grid.shape, origin, matrix @ volume.grid.steps))


def scan(
    *lesions, hidden=(), units="SUL", liver_ras=LIVER_RAS, motion=None, entered=USUAL, slices=slice(0, 80), **options
):
    """``hidden`` lesions are in the image, but not contoured."""
    motion = motion or sitk.Euler3DTransform()
    pet = trunk(*lesions, *hidden, **options).crop((slices, slice(0, 50), slice(0, 70)))
    study = coseg.load(moved(pet, motion).to_image(), None, units, suv=entered and coseg.SuvInputs(**entered))
    masks = [moved(Volume(ellipsoid(GRID, center, radii), GRID).trimmed(), motion) for center, radii, _ in lesions]
    return coseg.quantify(study, [coseg.Lesion(mask.to_image(), None) for mask in masks], liver_ras=liver_ras)
