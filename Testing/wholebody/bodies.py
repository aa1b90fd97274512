"""Simulated whole-body scans. Organ shapes come from the model-labelled maps in organs/; all the rest is generated."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.filters import dilate, smooth
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.phantom import ellipsoid, scan_pet
from PETCTCoSegLib.image.projection import axial_grid
from Testing.cases import DATA

SPLEEN, KIDNEYS, LIVER, BLADDER, LUNGS, BRAIN, HEART, STOMACH, PROSTATE, GLANDS = range(1, 11)
ORGAN_NAMES = ("spleen", "kidneys", "liver", "bladder", "lungs", "brain", "heart", "stomach", "prostate", "glands")
# The range of SUV of each tissue. That of PSMA spans the gallium and the fluorine ligands.
UPTAKE = {
    "FDG": {
        "fat": (0.25, 0.4), "muscle": (0.55, 0.85), "marrow": (1.2, 2.2), "gut": (0.9, 1.4), "bowel": (1.5, 5),
        "urine": (8, 45), "wall": (1.5, 14), "throat": (2, 6), "eye": (4, 9), "lesion": (6, 18),
        SPLEEN: (1.6, 2.4), KIDNEYS: (2.3, 4), LIVER: (1.9, 3), LUNGS: (0.35, 0.6), BRAIN: (6, 12),
        HEART: (1.4, 2), STOMACH: (1.2, 3), PROSTATE: (1.3, 2.2), GLANDS: (1.3, 3),
    },
    "PSMA": {
        "fat": (0.18, 0.3), "muscle": (0.3, 0.6), "marrow": (0.5, 1.2), "gut": (0.6, 1), "bowel": (4, 14),
        "urine": (3, 45), "wall": (0.8, 1.2), "throat": (1.5, 3.5), "eye": (5, 11), "lesion": (7, 35),
        SPLEEN: (5, 15), KIDNEYS: (13, 38), LIVER: (4, 14), LUNGS: (0.3, 0.55), BRAIN: (0.03, 0.1),
        HEART: (1.2, 2.2), STOMACH: (0.8, 2.5), PROSTATE: (1.5, 2.8), GLANDS: (9, 22),
    },
}  # fmt: skip
# From and to, in mm above the middle of the liver.
VIEWS = {
    "whole body": (-2000, 2000),
    "head and chest": (60, 2000),
    "chest and abdomen": (-170, 230),
    "abdomen and pelvis": (-2000, 70),
}


@dataclass
class Scan:
    pet: Volume
    ct: Volume
    organs: Volume
    lesions: Volume
    """One label for each."""
    liver_height_mm: float

    def view(self, low_mm, high_mm):
        def cut(volume):
            corners = volume.grid.corners()
            corners[:, 2] = np.clip(corners[:, 2], self.liver_height_mm + low_mm, self.liver_height_mm + high_mm)
            return volume.crop(volume.grid.box_around(corners))

        return Scan(*map(cut, (self.pet, self.ct, self.organs, self.lesions)), self.liver_height_mm)

    def study(self, with_ct=False, units="SUVbw"):
        return coseg.load(self.pet.to_image(), self.ct.to_image() if with_ct else None, units)

    def planted(self):
        for label, box in enumerate(ndimage.find_objects(self.lesions.array), start=1):
            if box is not None:
                yield Volume(self.lesions.array[box] == label, self.lesions.grid.crop(box))


def organ_maps():
    return sorted((DATA / "organs").glob("*.nii.gz"))


def simulate(path, tracer, seed, lesions=6, neck_nodes=0, voxel_mm=3.0, radius_mm=(6.5, 16)):
    rng = np.random.default_rng(seed)
    body = _Body(path, {name: rng.uniform(*span) for name, span in UPTAKE[tracer].items()}, rng, voxel_mm)
    body.add_outline()
    body.add_organs(tracer)
    body.add_tubes()
    labels = body.add_lesions(UPTAKE[tracer]["lesion"], lesions, neck_nodes, radius_mm)
    pet_grid = body.grid.lattice(body.grid.corners(), max(rng.uniform(3.2, 4.8), voxel_mm))
    pet = scan_pet(Volume(body.suv, body.grid), pet_grid, rng.uniform(5, 8), rng.uniform(0.08, 0.18), rng)
    return Scan(pet, *(Volume(a, body.grid) for a in (body.hu, body.organs, labels)), body.center[LIVER][2])


class _Body:
    def __init__(self, path, uptake, rng, voxel_mm):
        self.uptake, self.rng = uptake, rng
        image = sitk.ReadImage(path)
        source = Volume.of(image).upright()
        thinned = source.array[::2, ::2, ::2]
        self.points = {k: source.grid.to_lps(2 * np.argwhere(thinned == k)) for k in range(1, 11)}
        self.center = {k: points.mean(axis=0) for k, points in self.points.items() if len(points)}
        trunk = np.vstack([self.points[k] for k in (LUNGS, LIVER, SPLEEN, KIDNEYS)])
        low, high = np.percentile(trunk, (0.1, 99.9), axis=0)
        self.middle, self.radii, self.shoulder = (low + high)[:2] / 2, (high - low)[:2] / 2, high[2]
        reach = self.radii + np.array((125, 70))
        span = [
            (*(self.middle - reach), self.center[BLADDER][2] - 200),
            (*(self.middle + reach), source.grid.corners()[:, 2].max()),
        ]
        self.grid = axial_grid(span, voxel_mm)
        self.suv, self.hu = np.zeros(self.grid.shape, np.float32), np.full(self.grid.shape, -1000, np.int16)
        reference = Volume(self.hu, self.grid).to_image()
        self.organs = sitk.GetArrayFromImage(sitk.Resample(image, reference, interpolator=sitk.sitkNearestNeighbor))
        self.busy = np.zeros(self.grid.shape, bool)  # hot by nature: no lesion is planted here

    def paint(self, center, radii, suv, hu=40, busy=False, heights=(-np.inf, np.inf)):
        corners = np.array([np.subtract(center, radii), np.add(center, radii)])
        corners[:, 2] = np.clip(corners[:, 2], *heights)
        box = self.grid.box_around(corners)
        inside = ellipsoid(self.grid.crop(box), center, radii)
        self.suv[box][inside], self.hu[box][inside] = suv, hu
        self.busy[box] |= inside & busy
        return box, inside

    def add_outline(self):
        (x, y), (half_width, half_depth), hip = self.middle, self.radii, self.center[BLADDER][2] - 60
        glands = self.points[GLANDS]
        self.head = np.array([(glands[:, 0].min() + glands[:, 0].max()) / 2, *self.center[GLANDS][1:]])
        brain = self.points[BRAIN]
        skull = (self.head[0], self.head[1], self.head[2] + 85)
        if len(brain) > 2000:
            skull = (*self.center[BRAIN][:2], brain[:, 2].min() + 65)
        self.skull = np.array(skull)
        arms_up, fat_mm = self.rng.random() < 0.6, self.rng.uniform(6, 25)
        for name, more, hu in (("fat", fat_mm, -100), ("muscle", 0, 45)):
            suv = self.uptake[name]
            trunk = (half_width + 22 + more, half_depth + 20 + more, 1e4)
            self.paint((x, y, hip), trunk, suv, hu, heights=(hip, self.shoulder + 15))
            self.paint((self.head[0], self.head[1] + 15, hip), (58, 60, 1e4), suv, hu, heights=(hip, skull[2]))
            self.paint(skull, (78, 100, 88), suv, hu)
            self.paint(self.head + np.array((0, -20, 0)), (74, 80, 75), suv, hu)
            for side in (-1, 1):
                leg = (72 + more, 78 + more, 1e4)
                self.paint((x + side * 88, y, hip), leg, suv, hu, heights=(-np.inf, hip))
                arm_x = self.head[0] + side * 135 if arms_up else x + side * (half_width + 72)
                heights = (self.shoulder, np.inf) if arms_up else (hip, self.shoulder)
                self.paint((arm_x, y, hip), (38 + more / 3, 42 + more / 3, 1e4), suv, hu, heights=heights)
        belly = (x, y - 20, (self.center[LIVER][2] + hip) / 2)
        self.paint(belly, (half_width - 20, half_depth - 30, 150), self.uptake["gut"], 20)
        spine = (x, self.center[KIDNEYS][1], hip)
        self.paint(spine, (19, 16, 1e4), self.uptake["marrow"], 300, heights=(hip + 120, self.shoulder))

    def add_organs(self, tracer):
        uptake = {**self.uptake, BLADDER: self.uptake["urine"]}
        labelled = self.organs > 0
        self.suv[labelled] = np.array([0] + [uptake[k] for k in range(1, 11)], np.float32)[self.organs[labelled]]
        self.hu[labelled] = np.where(self.organs[labelled] == LUNGS, -800, 45)
        self.busy |= labelled & (self.organs != LUNGS) & (self.organs != PROSTATE)
        if uptake[LIVER] < 3.5:
            self.busy &= self.organs != LIVER
        brain = Volume(self.organs == BRAIN, self.grid).trimmed()
        if brain.array.any():  # white matter
            box = self.grid.box_around(brain.grid.corners())
            self.suv[box][smooth(brain.array, 12 / self.grid.voxel_mm) > 0.93] *= 0.4
        ventricle = self.center[HEART] + (22, -5, -12)
        self.paint(ventricle, (42, 42, 40), uptake["wall"], busy=True)
        self.paint(ventricle + np.array((-6, 6, 6)), (30, 30, 30), uptake[HEART], busy=True)
        for side in (-1, 1):
            self.paint(self.head + np.array((side * 16, -22, -5)), (7, 8, 13), uptake["throat"], busy=True)
            eye_mm = (5, 12, 5) if tracer == "FDG" else (5, 6, 7)
            self.paint(self.skull + np.array((side * 34, -72, -32)), eye_mm, uptake["eye"], busy=True)

    def add_tubes(self):
        rng, kidneys, bladder = self.rng, self.points[KIDNEYS], self.center[BLADDER]
        for side in (-1, 1):
            own = kidneys[side * (kidneys[:, 0] - self.middle[0]) > 0]
            if len(own) < 50:
                continue
            pelvis = own.mean(axis=0) + np.array((-side * 14, -10, -5))
            self.paint(pelvis, (8, 8, 13), self.uptake["urine"] * rng.uniform(0.4, 1), busy=True)
            way = [pelvis, (self.middle[0] + side * 36, self.middle[1], pelvis[2] - 70)]
            way += [bladder + np.array((side * 48, 25, 65)), bladder + np.array((side * 25, 20, 5))]
            filled = np.repeat(rng.random(6) < 0.45, 15)
            for point in _along(way, 90)[filled]:
                self.paint(point, (3.2, 3.2, 3.2), self.uptake["urine"], busy=True)
        for _ in range(3):
            start = (*(self.middle + rng.uniform((-70, -55), (70, -25))), self.center[LIVER][2] - rng.uniform(110, 200))
            way = start + np.cumsum(rng.normal(0, (28, 8, 20), (4, 3)), axis=0)
            suv = self.uptake["bowel"] * rng.uniform(0.6, 1)
            for point in _along(way, 30):
                self.paint(point, (9, 9, 9), suv, 20, busy=True)

    def add_lesions(self, suv_range, count, neck_nodes, radius_mm):
        rng, labels = self.rng, np.zeros(self.grid.shape, np.uint8)
        deep = np.argwhere(~dilate(self.hu[::3, ::3, ::3] == -1000, 2)) * 3
        points = self.grid.to_lps(deep)
        points = points[np.abs(points[:, 0] - self.middle[0]) < self.radii[0]]
        while (label := int(labels.max()) + 1) <= count + neck_nodes:
            for _ in range(200):
                radii = rng.uniform(*radius_mm) * rng.uniform(0.85, 1.2, 3)
                center = rng.choice(points)
                if label > count:
                    center = self.head + rng.uniform((28, -10, -110), (50, 35, 10)) * (rng.choice((-1, 1)), 1, 1)
                    radii = np.minimum(radii, 12)
                box = self.grid.box_around(center, radii.max() + 5)
                around = ellipsoid(self.grid.crop(box), center, radii + 5)
                if not (around & self.busy[box]).any():
                    break
            box, inside = self.paint(center, radii, rng.uniform(*suv_range), 40, busy=True)
            labels[box][inside] = label
        return labels


def _along(way, count):
    way = np.array(way)
    steps = np.linspace(0, len(way) - 1, count)
    return np.column_stack([np.interp(steps, np.arange(len(way)), way[:, axis]) for axis in range(3)])
