"""What the networks learn from: varied copies of the sarcomas, and simulated lesions."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from PETCTCoSegLib.image.filters import smooth
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.lesion.region import equivalent_radius_mm
from Testing.cases import Prompter, read_cases
from Testing.fitting.simulate import Example, direction, log_uniform, simulate

COPIES_OF_EACH_PATIENT = 16
SIMULATED = 560


def make_examples():
    """Pairs of an example and the spheres drawn for it."""
    rng = np.random.default_rng(0)
    pairs = []
    for case in read_cases("sarcoma"):
        truth = case.truths()["anatomy"].trimmed()
        prompter = Prompter(truth)
        with_ct, with_mr = case.load("ct"), case.load("mr")
        studies = [with_ct, with_mr, with_ct, replace(with_ct, anatomy=None, anatomy_kind=None), with_ct]
        for copy in range(COPIES_OF_EACH_PATIENT):
            study = _vary(studies[copy % len(studies)], truth, rng)
            pairs.append((Example(study, truth, truth, case.id), prompter.spheres(rng, _looseness(rng))))
    for _ in range(SIMULATED):
        example = simulate(rng)
        core = example.pet_truth.array & example.anatomy_truth.array
        spheres = Prompter(Volume(core, example.pet_truth.grid)).spheres(rng)
        whole = example.pet_truth.grid.to_lps(np.argwhere(example.pet_truth.array | example.anatomy_truth.array))
        reach_mm = np.linalg.norm(whole * (-1, -1, 1) - spheres.center_ras, axis=1).max()
        pairs.append((example, replace(spheres, outer_mm=reach_mm * rng.uniform(*_looseness(rng)))))
    return pairs


def _looseness(rng):
    """Mostly careful outer spheres; some cut the lesion, and some are far too large."""
    return (1.05, 1.5) if rng.random() < 0.75 else (0.9, 2.4)


def _vary(study, truth, rng):
    """Other contrast, background, blur and alignment, and now and then a hot organ nearby."""
    pet = Volume.of(study.pet)
    radius_mm = equivalent_radius_mm(truth)
    values = np.maximum(pet.array, 0) ** rng.uniform(0.75, 1.3)
    if rng.random() < 0.3:
        values = smooth(values, rng.uniform(0, 0.08) * radius_mm / pet.grid.spacing)
    if rng.random() < 0.3:
        values = values + np.float32(rng.uniform(0, 0.6)) * np.minimum(smooth(values, 2), 0.5) * 2
    if rng.random() < 0.25:
        points = truth.grid.to_lps(np.argwhere(truth.array)[::7])
        toward, organ_mm = direction(rng), radius_mm * rng.uniform(0.3, 1)
        center = points[np.argmax(points @ toward)] + toward * (organ_mm + rng.uniform(5, 15))
        organ = smooth(pet.grid.distance_to(center) < organ_mm, 3.5 / pet.grid.spacing)
        values = values + organ * np.float32(log_uniform(rng, 2, 30))
    study = replace(study, pet=Volume(values, pet.grid).to_image())
    if study.anatomy is None:
        return study
    return replace(study, pet_to_anatomy=sitk.TranslationTransform(3, rng.normal(0, 0.8, 3).tolist()))
