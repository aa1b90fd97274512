"""Accuracy floors on real scans. The shipped networks have seen the sarcomas, so those only catch regressions."""

from dataclasses import replace

import numpy as np
import pytest

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, lps_to_ras, volume_ml
from Testing.benchmarks.harness import DiceTable, masks_of
from Testing.cases import read_cases

SARCOMA, NEMA = ("sarcoma", "anatomy"), ("nema", "pet")
LUNG_CT, LUNG_PET = ("lung-tumour", "anatomy"), ("lung-tumour", "pet")


@pytest.fixture(scope="module")
def scores(data):
    table = DiceTable()
    for case in read_cases():
        study, truths = case.load(), case.truths()
        table.add("spheres", case, truths, masks_of(coseg.segment(study, case.spheres)))
        table.add("click", case, truths, masks_of(coseg.segment(study, case.click)))
        if case.set == "sarcoma":
            table.add("walk", case, truths, masks_of(coseg.segment(case.load("mr"), case.spheres, method="randomwalk")))
        else:
            table.add("likelihood", case, truths, masks_of(coseg.segment(study, case.click, method="likelihood")))
    return table.scores


@pytest.mark.parametrize(
    ("row", "column", "least"),
    [
        ("spheres", SARCOMA, 0.82),
        ("spheres", LUNG_CT, 0.75),
        ("spheres", LUNG_PET, 0.75),
        ("spheres", NEMA, 0.88),
        ("click", SARCOMA, 0.76),
        ("click", LUNG_CT, 0.75),
        ("click", LUNG_PET, 0.75),
        ("click", NEMA, 0.88),
        ("walk", SARCOMA, 0.78),
        ("likelihood", LUNG_CT, 0.70),
    ],
)
def test_mean_dice(scores, row, column, least):
    assert np.mean(scores[row][column]) >= least


def test_no_sarcoma_fails_from_spheres(scores):
    assert min(scores["spheres"][SARCOMA]) >= 0.55


def test_where_the_scanner_put_its_origin_changes_no_voxel(data):
    def masks(case, study, shift_lps):
        images = [Volume.of(image) for image in (study.pet, study.anatomy) if image is not None]
        moved = (Volume(one.array, replace(one.grid, origin=one.grid.origin + shift_lps)) for one in images)
        study, shift = coseg.load(*(one.to_image() for one in moved)), lps_to_ras(shift_lps)
        prompts = coseg.Click(case.click_ras + shift), replace(case.spheres, center_ras=case.center_ras + shift)
        return [Volume.of(coseg.segment(study, prompt).pet_mask).array for prompt in prompts]

    for case in read_cases():
        study = case.load()
        here, there = (masks(case, study, shift) for shift in ((0, 0, 0), (1 / 3, -140, -490.025)))
        assert all(map(np.array_equal, here, there)), case.id


def test_a_click_in_a_whole_body_scan_takes_the_bladder_alone(data):
    study = coseg.load(data / "dicom" / "whole-body-001.zip", anatomy_series="none")
    pet = Volume.of(study.pet)
    bladder = lps_to_ras(pet.grid.to_lps(np.unravel_index(pet.array.argmax(), pet.grid.shape)))
    assert 20 < volume_ml(Volume.of(coseg.segment(study, coseg.Click(bladder)).pet_mask)) < 80


def test_no_click_in_a_real_liver_takes_the_trunk(data):
    study = coseg.load(data / "dicom" / "whole-body-001.zip", anatomy_series="none")
    pet = Volume.of(study.pet)
    liver = np.zeros(pet.grid.shape, bool)
    liver[140:165, :, 42:68] = True
    causes = []
    for index in np.argwhere(liver & (pet.array > 3.2) & (pet.array < 4))[::5][:25]:
        try:
            assert (
                volume_ml(Volume.of(coseg.segment(study, coseg.Click(lps_to_ras(pet.grid.to_lps(index)))).pet_mask))
                < 4000
            )
        except coseg.InputError as error:
            causes.append(str(error))
    assert any("litres" in cause for cause in causes)
