"""Random simulated lesions: in lung, soft tissue, liver or a plain phantom, with neighbours, necrosis and mismatch."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from PETCTCoSegLib import Study
from PETCTCoSegLib.image.filters import along_axes, interpolation, smooth
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.phantom import FWHM_PER_SIGMA, centered_grid, scan_pet
from PETCTCoSegLib.image.resample import sample

SIZE = 64
# A metabolic contour is drawn where the blurred lesion falls to this share of its height.
PET_LEVEL = 0.28


@dataclass
class Example:
    """A study with its true contours, each in its own image's frame. ``patient`` is None where it is simulated."""

    study: Study
    pet_truth: Volume
    anatomy_truth: Volume
    patient: str | None = None
    neighbours: Volume | None = None


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def texture(rng, cells, shape=(SIZE,) * 3):
    """A smooth random field of unit deviation, with about ``cells`` bumps across."""
    matrices = [interpolation(np.linspace(0, cells - 1, n), cells, 1.5) for n in shape]
    field = along_axes(rng.standard_normal((cells,) * 3, np.float32), matrices)
    return field / field.std()


def direction(rng):
    vector = rng.standard_normal(3)
    return vector / np.linalg.norm(vector)


class Scene:
    """Tissue maps, painted in turn."""

    def __init__(self, rng, radius_mm, span_radii):
        self.rng, self.radius_mm = rng, radius_mm
        self.span_mm = max(span_radii * radius_mm, 56)
        self.grid = centered_grid([self.span_mm] * 3, self.span_mm / SIZE)
        self.points = self.grid.to_lps(np.moveaxis(np.indices(self.grid.shape), 0, -1)).astype(np.float32)
        self.hu, self.mr, self.uptake = (np.zeros(self.grid.shape, np.float32) for _ in range(3))

    def paint(self, where, hu, mr, uptake):
        for volume, value in ((self.hu, hu), (self.mr, mr), (self.uptake, uptake)):
            np.copyto(volume, value, where=where, casting="unsafe")

    def blob(self, center, radius_mm, stretch=0.25, roughness=0.1):
        """A field that is below 1 inside a lumpy ellipsoid."""
        axes = np.exp(self.rng.normal(0, stretch, 3).clip(-0.6, 0.6))
        matrix = Rotation.random(random_state=self.rng).as_matrix() / (radius_mm * axes / np.cbrt(axes.prod()))
        scaled = (self.points - np.float32(center)) @ matrix.astype(np.float32)
        return np.sqrt(np.einsum("...i,...i", scaled, scaled)) * (1 + roughness * texture(self.rng, 14).clip(-2, 2))

    def spindle(self, mass):
        """Like ``blob``, but a thinner and longer one along the longest axis of a mass."""
        variances, axes = np.linalg.eigh(np.cov(self.points[mass].T))
        radii = np.sqrt(5 * variances) * (0.6, 0.6, self.rng.uniform(1.1, 1.5))
        return np.linalg.norm(self.points @ (axes / radii).astype(np.float32), axis=-1)

    def beyond_plane(self, distance_mm):
        """Depth beyond a gently curved surface at a distance from the lesion's centre."""
        bend = 0.08 * self.radius_mm * texture(self.rng, 4)
        return self.points @ direction(self.rng).astype(np.float32) - distance_mm + bend


def simulate(rng, wide=False):
    """A wide scene shows, more coarsely, the organ and the body around the lesion: a click must not take those."""
    site = rng.choice(
        ["lung", "soft", "liver", "plain"], p=[0.15, 0.45, 0.25, 0.15] if wide else [0.28, 0.56, 0.07, 0.09]
    )
    radius_mm = (
        log_uniform(rng, 16, 70) if rng.random() < (0.6 if site == "soft" else 0.2) else log_uniform(rng, 3.5, 18)
    )
    fwhm_mm = rng.uniform(4, 10) if site != "plain" or rng.random() < 0.7 else 1.0
    scene = Scene(rng, radius_mm, rng.uniform(9, min(20, max(600 / radius_mm, 9))) if wide else 7)
    if site == "plain":
        shape = scene.blob((0, 0, 0), radius_mm, rng.choice([0, 0.25]), 0)
    else:
        shape = scene.blob((0, 0, 0), radius_mm, 0.4 if radius_mm > 16 else 0.25, rng.uniform(0, 0.17))
    if site != "plain" and rng.random() < 0.25:
        shape = np.minimum(shape, scene.blob(direction(rng) * 0.8 * radius_mm, 0.6 * radius_mm))
    if site == "soft" and radius_mm > 16 and rng.random() < 0.5:  # a spindle: tapered ends along a muscle
        shape = np.minimum(shape, scene.spindle(shape < 1))
    lesion = (shape < 1) & _paint_site(scene, site)
    if wide:
        _paint_organ_and_body(scene, site)
    height = log_uniform(rng, 2.5, 12 if site == "liver" else 30) * (1 + (0.5 * fwhm_mm / radius_mm) ** 2)
    neighbours = _paint_neighbours(scene, lesion, height, site, fwhm_mm)
    avid = _paint_lesion(scene, lesion, shape, height, site)

    pet_truth, others = _pet_contours(scene, avid, neighbours, fwhm_mm)

    pet_mm = min(rng.uniform(2, 5.5), max(0.7 * fwhm_mm, 2), 0.8 * radius_mm)
    pet_mm = max(pet_mm, scene.grid.voxel_mm)
    size_mm = scene.grid.spacing * SIZE
    noise = 0 if rng.random() < 0.1 else rng.uniform(0.03, 0.25)
    pet = scan_pet(Volume(scene.uptake, scene.grid), centered_grid(size_mm, pet_mm), fwhm_mm, noise, rng)
    if rng.random() < 0.25:  # the edge overshoot of resolution recovery
        sharpened = pet.array + 0.7 * (pet.array - smooth(pet.array, 0.5 * fwhm_mm / pet_mm))
        pet = Volume(np.maximum(sharpened, 0), pet.grid)

    kind = rng.choice(["CT", "MR", None], p=[0.85, 0, 0.15] if site == "lung" else [0.45, 0.2, 0.35])
    if kind is None or wide:
        return Example(
            Study(pet.to_image()), Volume(pet_truth, scene.grid), Volume(pet_truth, scene.grid), None, others
        )
    mismatch_mm = min(abs(rng.normal(0, 4 if site == "lung" else 1.5)), 0.8 * radius_mm)
    mismatch = sitk.TranslationTransform(3, (direction(rng) * mismatch_mm).tolist())
    study = Study(pet.to_image(), _scan_anatomy(scene, kind, noise > 0).to_image(), kind, pet_to_anatomy=mismatch)
    # In lung windows a contour takes in the partial-volume rim.
    drawn = smooth(lesion, 0.8 / scene.grid.spacing) > 0.3 if site == "lung" else lesion
    return Example(study, Volume(pet_truth, scene.grid), Volume(drawn, scene.grid), None, others)


def insert(rng, host, places):
    """A simulated lesion, often with others beside it, added to a real PET at one of some places."""
    radius_mm, fwhm_mm = log_uniform(rng, 4, 24), rng.uniform(5.5, 9)
    scene = Scene(rng, radius_mm, 7)
    shape = scene.blob((0, 0, 0), radius_mm, 0.25, rng.uniform(0, 0.15))
    height = log_uniform(rng, 2.5, 14) * (1 + (0.5 * fwhm_mm / radius_mm) ** 2)
    neighbours = _paint_neighbours(scene, shape < 1, height, "soft", fwhm_mm, organs=False)
    avid = _paint_lesion(scene, shape < 1, shape, height, "soft")
    pet_truth, others = _pet_contours(scene, avid, neighbours, fwhm_mm)

    place, zoom = rng.choice(places), rng.uniform(0.7, 1.05)
    around = host.crop(host.grid.box_around(place, 220))
    grid = Grid(around.grid.shape, (around.grid.origin - place) * zoom, around.grid.steps * zoom)
    usual = max(float(around.array[grid.box_around((0, 0, 0), 12)].mean()), 1.0)
    added = Volume(smooth(scene.uptake, fwhm_mm / FWHM_PER_SIGMA / scene.grid.spacing), scene.grid).padded(4)
    pet = Volume(around.array + np.float32(usual) * sample(added, grid), grid)
    truth = Volume(pet_truth, scene.grid)
    return Example(Study(pet.to_image()), truth, truth, None, others)


def _pet_contours(scene, avid, neighbours, fwhm_mm):
    """The lesion's metabolic contour, and its neighbours'."""
    own, beside = (smooth(part, fwhm_mm / FWHM_PER_SIGMA / scene.grid.spacing) for part in (avid, neighbours))
    contour = (own > PET_LEVEL * own.max()) & (own > beside)
    return contour, Volume((beside > PET_LEVEL) & ~contour, scene.grid)


def _paint_site(scene, site):
    """Paint the surroundings, and return where a lesion can grow."""
    rng, radius_mm = scene.rng, scene.radius_mm
    room = np.ones(scene.grid.shape, bool)
    if site == "plain":
        scene.paint(room, rng.choice([0, 40, -100, -800]), 1, rng.choice([0, 1, 1, 1]))
        return room
    uneven = np.exp(rng.uniform(0.03, 0.25) * texture(rng, rng.integers(5, 14)))
    if site == "lung":
        scene.paint(room, rng.uniform(-900, -680) + 30 * texture(rng, 24), 0.1, uneven)
        vessels = np.hypot(texture(rng, 12), texture(rng, 12)) < rng.uniform(0.1, 0.3)
        scene.paint(vessels, rng.uniform(-500, 30), 0.8, 1.3)
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            depth = scene.beyond_plane(rng.uniform(0.4, 1.6) * radius_mm)
            if (room & (depth < 0))[(SIZE // 2,) * 3]:
                scene.paint(
                    depth > 0, rng.uniform(0, 50) - 110 * (texture(rng, 12) > 0.8), 1, rng.uniform(1.2, 4) * uneven
                )
                scene.paint((depth > 2) & (depth < 10) & (texture(rng, 6) > 0.3), rng.uniform(250, 800), 0.3, 2)
                room &= depth < rng.choice([0, 0, 0, 0.3 * radius_mm])
        return room
    scene.paint(room, rng.uniform(40, 110 if site == "liver" else 60), 1, uneven if site == "soft" else uneven**0.3)
    if site == "soft":
        scene.paint(texture(rng, rng.integers(6, 18)) > rng.uniform(-1, 1.5), -95, 3, 0.5 * uneven)
        scene.paint(texture(rng, 7) > rng.uniform(1.3, 3), rng.uniform(200, 900), 0.3, 1)
    if rng.random() < 0.4:
        depth = scene.beyond_plane(rng.uniform(0.9, 2.5) * radius_mm)
        scene.paint(depth > 0, -95, 3, 0.4)
        scene.paint(depth > rng.uniform(0, 12), -1000, 0, 0.03)
        room &= depth < 0
    return room


def _paint_organ_and_body(scene, site):
    rng = scene.rng
    for chance, outside_share in ((float(site == "liver"), rng.uniform(0.2, 0.5)), (0.6, 0.03)):
        if rng.random() < chance:
            radius_mm = max(scene.span_mm * rng.uniform(0.25, 0.45), 2.8 * scene.radius_mm)
            center = direction(rng) * rng.uniform(0, max(0.7 * radius_mm - 1.5 * scene.radius_mm, 0))
            scene.uptake[scene.blob(center, radius_mm, 0.2, rng.uniform(0, 0.1)) > 1] *= outside_share


def _paint_neighbours(scene, lesion, height, site, fwhm_mm, organs=True):
    """Other nodes, and large hot organs. Each stands just far enough off for a dip to show between."""
    rng = scene.rng
    painted = np.zeros(scene.grid.shape, bool)
    count = rng.choice([0, 0, 0, 0, 1] if scene.radius_mm > 20 else [0, 0, 0, 1, 1, 2, 3])
    gap_mm = ndimage.distance_transform_edt(~lesion, scene.grid.spacing) if count else None
    for _ in range(count):
        radius_mm = scene.radius_mm * (
            log_uniform(rng, 0.5, 1.6) if not organs or rng.random() < 0.7 else rng.uniform(2, 5)
        )
        toward = direction(rng)
        reach_mm = (scene.points[lesion] @ toward).max() + radius_mm + rng.uniform(-0.1, 0.5) * scene.radius_mm
        where = (scene.blob(toward * reach_mm, radius_mm, 0.15, 0.05) < 1) & (
            gap_mm > rng.uniform(0.3, 1) * max(fwhm_mm, 0.5 * scene.radius_mm)
        )
        hu = 40 if site == "plain" else rng.uniform(10, 60)
        scene.paint(where, hu, rng.uniform(0.7, 1.6), max(height * log_uniform(rng, 0.3, 3), 2))
        painted |= where
    return painted


def _paint_lesion(scene, lesion, shape, height, site):
    """Returns the part that a metabolic contour follows."""
    rng, radius_mm = scene.rng, scene.radius_mm
    unevenness = 0 if site == "plain" else rng.uniform(0.1, 0.8) * min(radius_mm / 30, 1)
    uptake = 1 + (height - 1) * np.exp(unevenness * texture(rng, rng.integers(9, 18)))
    around = scene.hu[(SIZE // 2,) * 3] if site == "plain" else 40
    hu = around if site == "plain" and rng.random() < 0.4 else rng.uniform(15, 75)
    mr = log_uniform(rng, 0.6, 2.5)
    if site == "soft" and rng.random() < 0.5:  # displaced fat, in patches along the surface
        rim = ~lesion & (shape < rng.uniform(1.05, 1.2)) & (scene.hu > -200) & (texture(rng, 10) > rng.uniform(-0.5, 1))
        scene.paint(rim, -60, 2.5, scene.uptake)
    if site == "lung" and radius_mm < 20 and rng.random() < 0.45:  # part solid: ground glass takes up little
        solid = lesion & (
            scene.blob(direction(rng) * rng.uniform(0, 0.6) * radius_mm, rng.uniform(0.55, 1) * radius_mm) < 1
        )
        if solid.sum() > 0.1 * lesion.sum():
            scene.paint(lesion, rng.uniform(-560, -200) + 90 * texture(rng, 28), mr, 1 + 0.06 * height)
            scene.paint(solid, hu - rng.uniform(0, 150), mr, uptake)
            return solid
    if site != "plain" and radius_mm > 12 and rng.random() < 0.25:  # one hot focus in a mass that is only warm
        focus = scene.blob(direction(rng) * rng.uniform(0.2, 0.8) * radius_mm, rng.uniform(0.3, 0.7) * radius_mm)
        uptake = uptake * (1 + rng.uniform(1, 3) * np.exp(-(focus**2)))
    scene.paint(lesion, hu, mr, uptake)
    if radius_mm > 12 and rng.random() < 0.35:
        core = lesion & (shape + rng.uniform(0, 0.2) * texture(rng, 10) < rng.uniform(0.35, 0.85))
        scene.paint(core, hu - rng.uniform(0, 30), mr * rng.uniform(0.6, 1.2), rng.uniform(0.2, 2))
    return lesion


def _scan_anatomy(scene, kind, noisy):
    rng = scene.rng
    spacing = np.maximum([*[rng.uniform(0.7, 1.4)] * 2, rng.uniform(1, 3.5)], scene.grid.spacing)
    grid = centered_grid(scene.grid.spacing * SIZE, spacing)
    tissue = scene.hu if kind == "CT" else scene.mr * np.exp(0.1 * texture(rng, 3))
    values = sample(Volume(smooth(tissue, 0.5 / scene.grid.spacing), scene.grid), grid)
    deviation = noisy * rng.uniform(4, 25) * (1 if kind == "CT" else 0.005)
    values += np.float32(deviation) * rng.standard_normal(grid.shape, np.float32)
    return Volume(values if kind == "CT" else np.abs(values), grid)
