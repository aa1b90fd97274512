"""Known movements, and PETs whose alignment with a CT is known exactly."""

import json

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.resample import sample
from Testing.cases import DATA


def sarcomas():
    return [case for case in json.loads((DATA / "cases.json").read_text()) if case["set"] == "sarcoma"]


def displaced(image, point_lps, rng):
    """The image turned 5 to 10 degrees about a point and shifted 10 to 20 mm, and where that point now is."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    turn = Rotation.from_rotvec(axis * rng.uniform(5, 10), degrees=True).as_matrix()
    moved_point = point_lps + direction * rng.uniform(10, 20)
    volume = Volume.of(image)
    grid = Grid(volume.grid.shape, turn @ (volume.grid.origin - point_lps) + moved_point, turn @ volume.grid.steps)
    return Volume(volume.array, grid).to_image(), moved_point


def simulated_pet(ct, tumour, grid, rng):
    """Uptake by tissue class, uneven by 30%, with a hot tumour, a blur of 7 mm and correlated noise."""
    ct, tumour = Volume.of(ct), Volume.of(tumour)
    uptake = np.array([0, 0.25, 0.7, 0.4], np.float32)[np.digitize(ct.array, [-400, -30, 200])]
    uptake[tumour.array > 0] = 5
    blurred = sample(Volume(ndimage.gaussian_filter(uptake, 3 / ct.grid.spacing), ct.grid), grid)
    uneven, noise = (ndimage.gaussian_filter(rng.normal(size=grid.shape), mm / grid.spacing) for mm in (12, 3))
    values = blurred * np.exp(0.3 * uneven / uneven.std()) + 0.1 * np.sqrt(blurred) * noise / noise.std()
    return Volume(np.maximum(values, 0).astype(np.float32), grid).to_image()
