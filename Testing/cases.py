"""The real lesions in cases.json, and simulated prompts for any lesion."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, lps_to_ras, ras_to_lps
from PETCTCoSegLib.lesion import network

DATA = Path(os.environ.get("PETCTCOSEG_DATA", Path(__file__).parents[2] / "shared" / "data"))
SHIPPED_NETWORKS = network.WEIGHTS_FILE


@dataclass
class Case:
    entry: dict

    def __getattr__(self, key):
        return self.entry[key]

    @property
    def spheres(self):
        return coseg.Spheres(self.center_ras, self.inner_mm, self.outer_mm)

    @property
    def click(self):
        return coseg.Click(self.click_ras)

    def load(self, anatomy="ct"):
        return coseg.load(DATA / self.pet, DATA / self.entry[anatomy] if anatomy in self.entry else None)

    def truths(self):
        """The reference for each contour that has one: "pet", "anatomy" or both."""
        if "true_center_ras" in self.entry:
            grid = Grid.of(sitk.ReadImage(DATA / self.pet))
            return {
                "pet": Volume(grid.distance_to(ras_to_lps(self.true_center_ras)) <= self.true_diameter_mm / 2, grid)
            }
        files = {name: self.entry.get(f"{name}_truth") for name in ("anatomy", "pet")}
        return {name: Volume.of(sitk.ReadImage(DATA / file) > 0) for name, file in files.items() if file}


def read_cases(*sets):
    entries = json.loads((DATA / "cases.json").read_text())
    return [Case(entry) for entry in entries if not sets or entry["set"] in sets]


def use_networks(path):
    """Make the library use another set of fitted networks, or the shipped set for None."""
    network.WEIGHTS_FILE = path or SHIPPED_NETWORKS
    network.fitted.cache_clear()


class Prompter:
    """Draws prompts for a known lesion, as a hurried user might."""

    def __init__(self, truth):
        truth = Volume(truth.array > 0, truth.grid).trimmed().padded()
        self.points = truth.grid.to_lps(np.argwhere(truth.array))
        self.depth_mm = ndimage.distance_transform_edt(truth.array, truth.grid.spacing)[truth.array]

    def spheres(self, rng, outer=(1.1, 1.5)):
        index = rng.choice(np.flatnonzero(self.depth_mm >= 0.6 * self.depth_mm.max()))
        reach_mm = max(np.linalg.norm(self.points - self.points[index], axis=1).max(), self.depth_mm[index])
        inner_mm = self.depth_mm[index] * (rng.uniform(0.4, 0.85) if rng.random() < 0.9 else rng.uniform(0.05, 0.4))
        return coseg.Spheres(lps_to_ras(self.points[index]), inner_mm, reach_mm * rng.uniform(*outer))

    def click(self, rng, pet):
        """In the hotter half of the lesion."""
        points = self.points[rng.choice(len(self.points), 200)]
        uptake = np.array([pet.at(point) for point in points])
        return coseg.Click(lps_to_ras(rng.choice(points[uptake >= np.median(uptake)])))


def deepest_error(mask, truth):
    """The point, in RAS, that lies deepest in the disagreement of two masks on one grid, and whether it was missed."""
    best = (-1.0, None, None)
    for missed, error in ((True, truth.array > mask.array), (False, mask.array > truth.array)):
        error = Volume(error, truth.grid).trimmed().padded()
        depth = ndimage.distance_transform_edt(error.array, error.grid.spacing)
        if depth.max() > best[0]:
            best = (depth.max(), lps_to_ras(error.grid.to_lps(np.unravel_index(depth.argmax(), depth.shape))), missed)
    return best[1:]
