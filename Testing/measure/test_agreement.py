import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.phantom import centered_grid


def ball(radius_mm, center=(0, 0, 0), spacing_mm=(0.5, 0.7, 1.0)):
    grid = centered_grid([70] * 3, spacing_mm)
    return Volume(grid.ball(center, radius_mm), grid).to_image()


def test_concentric_balls_give_the_analytic_figures():
    found = coseg.evaluate(ball(20), ball(25))
    assert found.dice == pytest.approx(2 * 20**3 / (20**3 + 25**3), abs=0.005)
    assert found.assd_mm == pytest.approx(5, abs=0.25)
    assert found.hd95_mm == pytest.approx(5, abs=0.5)
    assert found.volume_ml == pytest.approx(4 / 3 * np.pi * 8, rel=0.01)


def test_a_shifted_ball_gives_the_analytic_figures():
    found = coseg.evaluate(ball(20, (0, 0, 6)), ball(20))
    assert found.dice == pytest.approx((80 + 6) * (40 - 6) ** 2 / (16 * 20**3), abs=0.005)
    assert found.assd_mm == pytest.approx(3, abs=0.3)
    assert found.hd95_mm == pytest.approx(5.7, abs=0.4)


def test_masks_are_compared_in_patient_space():
    flipped = sitk.DICOMOrient(ball(15, (9, 0, 0)), "SAR")
    assert coseg.evaluate(flipped, ball(15, (9, 0, 0))).assd_mm == 0
    assert coseg.evaluate(ball(15, (9, 0, 0), 2.0), flipped).dice > 0.96


def test_what_lies_beyond_the_reference_s_grid_counts_against_the_mask():
    assert coseg.evaluate(ball(20), ball(20)[:, :, :35]).dice == pytest.approx(2 / 3, abs=0.005)


def test_an_empty_mask_has_no_distances():
    found = coseg.evaluate(ball(20) * 0, ball(20))
    assert found.dice == 0 and np.isnan(found.hd95_mm)


def test_labels_are_chosen_by_value_and_grey_images_are_refused(phantom):
    labels = ball(8, (15, 0, 0)) + 2 * ball(8, (-15, 0, 0))
    assert coseg.evaluate(labels, ball(8, (-15, 0, 0)), label=2).dice == 1
    with pytest.raises(coseg.InputError, match=r"no label 3\. It has: 1, 2"):
        coseg.evaluate(labels, labels, label=3)
    with pytest.raises(coseg.InputError, match="grey image"):
        coseg.evaluate(phantom.pet, labels)
