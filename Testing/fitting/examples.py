"""What the networks learn from: varied copies of the sarcomas, and simulated lesions."""

from dataclasses import replace
from functools import cache

import numpy as np
import SimpleITK as sitk

from PETCTCoSegLib import Study, load
from PETCTCoSegLib.image.filters import dilate, smooth
from PETCTCoSegLib.image.grid import Grid, Volume, ras_to_lps
from PETCTCoSegLib.image.resample import sample, sample_mask
from PETCTCoSegLib.lesion.region import equivalent_radius_mm
from Testing.cases import DATA, Prompter, read_cases
from Testing.fitting.simulate import Example, direction, insert, log_uniform, simulate, texture

COPIES_OF_EACH_PATIENT = 32
SIMULATED = 650
INSERTED = 150
SIMULATED_WIDE = 500


def make_examples():
    """Pairs of an example and the spheres drawn for it."""
    rng = np.random.default_rng(0)
    examples = []
    for case in read_cases("sarcoma"):
        truth = case.truths()["anatomy"].trimmed()
        # No finer than the working grids get, to save time and memory.
        spacing_mm = equivalent_radius_mm(truth) / 13
        ct, mr = (_coarsened(Volume.of(case.load(kind).anatomy), spacing_mm) for kind in ("ct", "mr"))
        truth = Volume(sample_mask(truth, ct.grid) >= 0.5, ct.grid)
        pet = Volume.of(case.load(None).pet)
        for copy in range(COPIES_OF_EACH_PATIENT):
            anatomy, kind = (mr, "MR") if copy % 4 == 3 else (ct, "CT")
            examples.append(_vary(pet, anatomy, kind, truth, case.id, rng))
    examples += [simulate(rng) for _ in range(SIMULATED)]
    examples += _inserted(rng, INSERTED)
    return [(example, _draw_spheres(example, rng)) for example in examples]


def make_wide_examples():
    rng = np.random.default_rng(2)
    return [simulate(rng, wide=True) for _ in range(SIMULATED_WIDE)] + _inserted(rng, 3 * INSERTED)


@cache
def healthy_body():
    """A real whole-body PET from above its thigh tumour, and its voxels of ordinary uptake."""
    pet = Volume.of(load(DATA / "dicom" / "whole-body-001.zip", anatomy_series="none").pet).upright()
    pet = pet.crop((slice(50, pet.grid.shape[0]), *(slice(0, n) for n in pet.grid.shape[1:])))
    usual = smooth(pet.array, 1)
    return pet, pet.grid.to_lps(np.argwhere((smooth(pet.array, 3) > 0.4) & (dilate(usual, 3) < 4.5))[::3])


def _inserted(rng, count):
    pet, places = healthy_body()
    below_top_mm = pet.grid.corners()[:, 2].max() - places[:, 2]
    neck, rest = places[(below_top_mm > 35) & (below_top_mm < 190)], places[below_top_mm > 35]
    return [insert(rng, pet, neck if rng.random() < 0.4 else rest) for _ in range(count)]


def _draw_spheres(example, rng):
    """Mostly careful outer spheres; some cut the lesion, and some are far too large."""
    on_pet, on_anatomy = example.pet_truth, example.anatomy_truth
    spheres = Prompter(Volume(on_pet.array & on_anatomy.array, on_pet.grid)).spheres(rng)
    whole = on_pet.grid.to_lps(np.argwhere(on_pet.array | on_anatomy.array))
    reach_mm = np.linalg.norm(whole - ras_to_lps(spheres.center_ras), axis=1).max()
    return replace(
        spheres, outer_mm=reach_mm * (rng.uniform(1.05, 1.5) if rng.random() < 0.85 else rng.uniform(0.9, 2.6))
    )


def _coarsened(volume, spacing_mm):
    grid = volume.grid.lattice(volume.grid.corners(), spacing_mm)
    return Volume(sample(volume, grid), grid)


def _vary(pet, anatomy, kind, truth, patient, rng):
    """Another shape, uptake, tissue contrast and alignment. Without this the networks learn the patients by heart."""
    stretch = np.exp(rng.normal(0, 0.15, 3))

    def stretched(array, grid):
        return Volume(array, Grid(grid.shape, grid.origin * stretch, grid.steps * stretch[:, None]))

    tumour = smooth(sample_mask(truth, anatomy.grid), 0.7)
    unit = 1 if kind == "CT" else float(anatomy.array[tumour > 0.5].mean()) / 150
    grain = rng.standard_normal(anatomy.grid.shape, np.float32)
    tissue = anatomy.array + np.float32(unit * rng.normal(0, 8)) * tumour + np.float32(unit * rng.uniform(0, 8)) * grain
    study = Study(
        stretched(_vary_uptake(pet, truth, rng), pet.grid).to_image(),
        stretched(tissue, anatomy.grid).to_image(),
        kind,
        pet_to_anatomy=sitk.TranslationTransform(3, rng.normal(0, 0.8, 3).tolist()),
    )
    truth = truth.trimmed(1)
    truth = stretched(truth.array, truth.grid)
    return Example(study, truth, truth, patient)


def _vary_uptake(pet, truth, rng):
    radius_mm = equivalent_radius_mm(truth)
    values = np.maximum(pet.array, 0) ** np.float32(rng.uniform(0.8, 1.25))
    background = np.minimum(values, np.float32(0.8))
    patches = np.exp(np.float32(rng.uniform(0, 0.5)) * texture(rng, rng.integers(3, 9), pet.grid.shape))
    values = background + (values - background) * patches * np.float32(log_uniform(rng, 0.4, 2))
    if rng.random() < 0.3:
        values = smooth(values, rng.uniform(0, 0.08) * radius_mm / pet.grid.spacing)
    if rng.random() < 0.2:  # a hot organ nearby
        points = truth.grid.to_lps(np.argwhere(truth.array))
        toward, organ_mm = direction(rng), radius_mm * rng.uniform(0.3, 1)
        center = points[np.argmax(points @ toward)] + toward * (organ_mm + rng.uniform(8, 20))
        organ = smooth(pet.grid.ball(center, organ_mm), 3.5 / pet.grid.spacing)
        values = values + organ * np.float32(log_uniform(rng, 2, 30))
    return values
