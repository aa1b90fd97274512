"""What is particular to the random walk, the likelihood and the thresholds."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, stats
from skimage.segmentation import random_walker

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, label_map
from PETCTCoSegLib.lesion.densities import density, to_bins
from PETCTCoSegLib.lesion.modes import basins
from PETCTCoSegLib.lesion.randomwalk import walk
from Testing.phantoms import Balls, holds, overlap_of

ORIGIN = (0, 0, 0)


def contour(study, prompt, method, **settings):
    return coseg.segment(study, prompt, method=method, settings=coseg.Settings(**settings))


def test_the_walk_agrees_with_scikit_image_on_the_same_graph():
    rng, beta = np.random.default_rng(0), 130
    radius = np.linalg.norm(np.indices((16, 17, 18)) - 8.0, axis=0)
    image = (radius < 5) + rng.normal(0, 0.15, radius.shape)
    inside, outside = radius < 2, radius > 7.5
    theirs = random_walker(image, inside + 2 * outside, beta=beta, mode="bf", return_full_prob=True)[0]
    weights = [np.exp(-beta * np.diff(image, axis=axis) ** 2 / (10 * image.std())) + 1e-10 for axis in range(3)]
    assert np.abs(walk(weights, inside, outside, tolerance=1e-9) - theirs).max() < 1e-4


@pytest.mark.parametrize("seeds", ["default", "published"])
def test_the_walk_returns_the_probability_behind_its_contour(phantom, thorax_study, thorax_spheres, seeds):
    lesion = contour(thorax_study, thorax_spheres, "randomwalk", seeds=seeds)
    chances = sitk.GetArrayFromImage(lesion.probability)
    assert chances.min() == 0 and chances.max() == pytest.approx(1, abs=1e-3)
    assert ((chances > 0.2) & (chances < 0.8)).any()
    assert overlap_of(lesion.probability > 0.5, lesion.anatomy_mask) > 0.93
    assert overlap_of(lesion.anatomy_mask, phantom.truth) > 0.75


def test_visibility_decides_which_image_the_walk_follows():
    balls = Balls((ORIGIN, 16, 8, -90), (ORIGIN, 15, 8, 45), hu=-90)
    study, spheres = balls.study(), coseg.Spheres(ORIGIN, 8, 26)
    blind = contour(study, spheres, "randomwalk", anatomy_visibility=0)
    seeing = contour(study, spheres, "randomwalk", anatomy_visibility=3, pet_visibility=0)
    truth = balls.ball(ORIGIN, 15)
    assert overlap_of(seeing.anatomy_mask, truth) > overlap_of(blind.anatomy_mask, truth) + 0.05


def test_the_histogram_density_is_the_weighted_kernel_density():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(40, 8, 3000), rng.random(3000)
    exact = stats.gaussian_kde(values, 3 / np.sqrt(np.cov(values, aweights=weights)), weights)(np.arange(100) + 0.5)
    assert np.abs(density(to_bins(values, 0, 100, 100), weights, 100, 3) - exact).max() < 0.01 * exact.max()


def test_every_voxel_climbs_to_a_local_maximum():
    uptake = ndimage.gaussian_filter(np.random.default_rng(0).random((12, 13, 14)), 1)
    modes = basins(uptake)
    assert set(modes.ravel()) == set(
        np.flatnonzero(uptake == ndimage.maximum_filter(uptake, footprint=ndimage.generate_binary_structure(3, 1)))
    )
    assert (uptake.ravel()[modes] >= uptake).all()
    assert np.unique(basins(np.ones((4, 4, 4)))).size == 1


def test_the_spatial_prior_stops_the_ct_only_form_from_leaking(phantom, thorax_study, thorax_spheres):
    held, leaking = (
        overlap_of(
            contour(thorax_study, thorax_spheres, "likelihood", anatomy_only=True, spatial_prior=prior).anatomy_mask,
            phantom.truth,
        )
        for prior in (True, False)
    )
    assert held > 0.8
    assert held > leaking + 0.05


@pytest.mark.parametrize("prompt", [coseg.Click(ORIGIN), coseg.Spheres(ORIGIN, 5, 30)])
@pytest.mark.parametrize(
    ("settings", "level", "tolerance"),
    [
        ({}, lambda peak: 0.4 * peak, 0),
        ({"percent": 70}, lambda peak: 0.7 * peak, 0),
        ({"threshold": "suv", "suv": 4}, lambda peak: 4, 0),
        ({"threshold": "adaptive"}, lambda peak: 2 + 0.4 * (peak - 2), 0.03),
    ],
)
def test_a_threshold_takes_exactly_the_pet_voxels_above_its_level(prompt, settings, level, tolerance):
    balls = Balls((ORIGIN, 15, 10, 45), suv=2)
    uptake = Volume.of(balls.pet).array
    mask = label_map([contour(balls.study(), prompt, "threshold", **settings).pet_mask], Grid.of(balls.pet)).array > 0
    assert mask[uptake >= level(uptake.max()) * (1 + tolerance)].all()
    assert not mask[uptake < level(uptake.max()) * (1 - tolerance)].any()


def test_a_threshold_leaves_a_cold_core_out():
    study = Balls((ORIGIN, 35, 9, 45), (ORIGIN, 22, 1, 20)).study()
    lesion = contour(study, coseg.Spheres(ORIGIN, 15, 50), "threshold")
    assert not holds(lesion.pet_mask, ORIGIN) and holds(lesion.pet_mask, (0, 0, 29))


def test_a_fixed_suv_needs_known_units_and_a_lesion_that_reaches_it(phantom, thorax_study, thorax_spheres):
    with pytest.raises(coseg.InputError, match="units are unknown"):
        contour(coseg.load(phantom.pet), thorax_spheres, "threshold", threshold="suv")
    with pytest.raises(coseg.InputError, match="reaches SUV 50"):
        contour(thorax_study, thorax_spheres, "threshold", threshold="suv", suv=50)


@pytest.mark.parametrize("settings", [{"looseness": 2}, {"costs": "best"}, {"percent": "40"}, {"split": "no"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(coseg.InputError, match=next(iter(settings))):
        coseg.Settings(**settings)
