"""One click, its corrections and its warnings, on phantoms."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, ras_to_lps
from PETCTCoSegLib.image.phantom import centered_grid
from PETCTCoSegLib.lesion.settings import METHODS
from Testing.phantoms import Balls, holds, overlap_of, points_of

ORIGIN = (0, 0, 0)
CHAIN = [((0, 0, -20), 8, 7, 45), (ORIGIN, 8, 9, 45), ((0, 0, 21), 9, 18, 45)]
SCENES = {
    "warm liver": (15, [((15, 0, 10), 75, 2.5, 60), (ORIGIN, 15, 7, 35)], {"size_mm": 220, "suv": 0.7}),
    "next to the heart": (
        11,
        [((0, 0, 50), 35, 14, 45), (ORIGIN, 11, 6, 35)],
        {"size_mm": 190, "hu": -800, "suv": 0.5},
    ),
    "next to the bladder": (12, [((0, 0, 48), 28, 50, 5), (ORIGIN, 12, 7, 45)], {"size_mm": 170}),
    "necrotic": (45, [(ORIGIN, 45, 9, 45), (ORIGIN, 33, 0.8, 20)], {"size_mm": 170}),
    "two litres": (78, [(ORIGIN, 78, 5, 35), ((10, 0, 0), 52, 0.6, 20), ((0, 62, 0), 14, 16, 35)], {"size_mm": 260}),
    "chain of nodes": (8, CHAIN, {"hu": -90}),
    "mouse lung": (12, [(ORIGIN, 12, 8, 30)], {"scale": 0.16, "hu": -500, "suv": 0.5}),
}


def labels_of(mask, image):
    return label_map([mask], Grid.of(image)).array > 0


@pytest.mark.parametrize("name", SCENES)
def test_one_click_finds_the_lesion_and_no_neighbour(name):
    radius_mm, contents, options = SCENES[name]
    balls = Balls(*contents, **options)
    lesion = coseg.segment(balls.study(), coseg.Click((0.8 * radius_mm * balls.scale, 0, 0)))
    assert overlap_of(lesion.anatomy_mask, balls.ball(ORIGIN, radius_mm)) > 0.8
    assert overlap_of(lesion.pet_mask, balls.ball(ORIGIN, radius_mm)) > 0.7
    assert np.linalg.norm(points_of(lesion.pet_mask), axis=1).max() < (radius_mm * 1.1 + 5) * balls.scale


@pytest.mark.parametrize("method", METHODS)
def test_every_method_works_from_a_click_at_the_wall_and_in_a_mouse(phantom, thorax_study, method):
    lesion = coseg.segment(thorax_study, coseg.Click(phantom.center_ras), method=method)
    assert overlap_of(lesion.anatomy_mask, phantom.truth) > 0.8
    _, contents, options = SCENES["mouse lung"]
    mouse = Balls(*contents, **options)
    assert mouse.ct.GetSpacing()[0] == pytest.approx(0.2)
    lesion = coseg.segment(mouse.study(), coseg.Click(ORIGIN), method=method)
    assert overlap_of(lesion.anatomy_mask, mouse.ball(ORIGIN, 12)) > 0.8


def test_a_five_millimetre_node():
    balls = Balls((ORIGIN, 2.6, 40, 45), hu=-90, size_mm=70, pet_mm=2, fwhm_mm=4.5)
    lesion = coseg.segment(balls.study(), coseg.Click((1, 1, 0)))
    assert overlap_of(lesion.anatomy_mask, balls.ball(ORIGIN, 2.6)) > 0.6
    assert np.linalg.norm(points_of(lesion.pet_mask), axis=1).max() < 6


def test_a_click_in_the_cold_core_finds_the_whole_lesion():
    radius_mm, contents, options = SCENES["necrotic"]
    balls = Balls(*contents, **options)
    assert (
        overlap_of(coseg.segment(balls.study(), coseg.Click((4, 0, 3))).anatomy_mask, balls.ball(ORIGIN, radius_mm))
        > 0.85
    )


def test_clicks_anywhere_in_a_lesion_agree(phantom, thorax_study):
    points = np.random.default_rng(0).choice(points_of(phantom.truth), 10) * (-1, -1, 1)
    masks = [coseg.segment(thorax_study, coseg.Click(point)).anatomy_mask for point in points]
    assert min(overlap_of(a, b) for a, b in itertools.combinations(masks, 2)) > 0.95


@pytest.mark.parametrize("point", [(-75, -20, 30), (0, -100, 40), (160, 115, 0), (60, 30, -30)])
def test_a_click_on_background_gets_a_reason(thorax_study, point):
    with pytest.raises(coseg.InputError, match="on background"):
        coseg.segment(thorax_study, coseg.Click(point))


def test_touching_nodes_can_be_split():
    balls = Balls((ORIGIN, 10, 8, 45), ((0, 0, 19), 10, 8, 45))
    lesion = coseg.segment(balls.study(with_ct=False), coseg.Click(ORIGIN), settings=coseg.Settings(split=True))
    assert overlap_of(lesion.pet_mask, balls.ball(ORIGIN, 10)) > 0.75
    assert not holds(lesion.pet_mask, (0, 0, 16))


def test_all_hot_spots_of_a_region_are_found_hottest_first():
    study = Balls(*CHAIN, hu=-90).study()
    clicks = coseg.hot_spots(study, ORIGIN, 55)
    assert np.abs(np.array([click.ras for click in clicks]) - [(0, 0, 21), ORIGIN, (0, 0, -20)]).max() < 4
    lesions = coseg.segment_all(study, clicks, method="likelihood")
    assert [holds(lesion.anatomy_mask, s) for lesion, (s, *_) in zip(lesions, CHAIN[::-1], strict=True)] == [True] * 3


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_corrections_are_always_obeyed(phantom, thorax_study, method, seed):
    offsets = np.random.default_rng(seed).choice(list(itertools.product(range(-28, 29, 7), repeat=3)), 5, replace=False)
    points = phantom.center_ras + offsets
    click = coseg.Click(phantom.center_ras)
    lesion = coseg.segment(thorax_study, click, method=method, include=points[:3], exclude=points[3:])
    for mask in (lesion.pet_mask, lesion.anatomy_mask):
        assert [holds(mask, point) for point in points] == [True, True, True, False, False]


@pytest.mark.parametrize(("kind", "distance_mm"), [("include", 37), ("exclude", 25)])
def test_a_correction_changes_its_surroundings_and_leaves_the_far_side(kind, distance_mm):
    balls = Balls((ORIGIN, 30, 8, 45))
    study, click = balls.study(), coseg.Click(ORIGIN)
    before = labels_of(coseg.segment(study, click).anatomy_mask, balls.ct)
    after = labels_of(coseg.segment(study, click, **{kind: [(0, 0, distance_mm)]}).anatomy_mask, balls.ct)
    changed = before != after
    assert changed.sum() > 150
    assert after[changed].all() if kind == "include" else not after[changed].any()
    assert balls.grid.to_lps(np.argwhere(changed))[:, 2].min() > 0


def test_a_correction_does_not_depend_on_what_was_computed_before(phantom, thorax_study):
    click, point = coseg.Click(phantom.center_ras), np.add(phantom.center_ras, (0, 0, 26))
    fresh = coseg.segment(replace(thorax_study), click, include=[point])
    for earlier in ({}, {"method": "threshold"}, {"avoid": [phantom.truth * 0]}):
        coseg.segment(thorax_study, click, **earlier)
        assert overlap_of(coseg.segment(thorax_study, click, include=[point]).anatomy_mask, fresh.anatomy_mask) == 1


def test_contradictory_points_are_refused(phantom, thorax_study, thorax_spheres):
    with pytest.raises(coseg.InputError, match="one voxel"):
        coseg.segment(thorax_study, thorax_spheres, include=[phantom.center_ras], exclude=[phantom.center_ras])
    with pytest.raises(coseg.InputError, match="include point must be three numbers"):
        coseg.segment(thorax_study, thorax_spheres, include=phantom.center_ras)


@pytest.mark.parametrize("method", METHODS)
def test_looser_contours_hold_tighter_ones(phantom, thorax_study, method):
    click = coseg.Click(phantom.center_ras)
    lesions = [
        coseg.segment(thorax_study, click, method=method, settings=coseg.Settings(looseness=looseness))
        for looseness in (-1, -0.2, 0, 0.2, 1)
    ]
    for name, image in (("pet_mask", phantom.pet), ("anatomy_mask", phantom.ct)):
        for tight, loose in itertools.pairwise(labels_of(getattr(lesion, name), image) for lesion in lesions):
            assert loose[tight].all()
            assert loose.sum() > 1.05 * tight.sum()


@pytest.mark.parametrize("method", METHODS)
def test_a_region_to_avoid_is_left_alone(phantom, thorax_study, thorax_spheres, method):
    grid = Grid.of(phantom.ct)
    center = np.add(phantom.center_ras, (0, 0, 18))
    organ = Volume(grid.ball(ras_to_lps(center), 12), grid).to_image()
    loose = coseg.Settings(looseness=0.5)
    lesion = coseg.segment(thorax_study, thorax_spheres, method=method, avoid=[organ], settings=loose)
    assert overlap_of(lesion.anatomy_mask, organ) == 0
    assert not holds(lesion.pet_mask, np.add(center, (0, 0, -5)))
    assert overlap_of(lesion.anatomy_mask, phantom.truth) > 0.7
    with pytest.raises(coseg.InputError, match="region to avoid"):
        coseg.segment(thorax_study, coseg.Click(center), avoid=[organ])


def test_warnings_name_the_limit_low_contrast_and_misalignment(phantom, thorax_study, thorax_spheres):
    def warned(study, prompt):
        return " ".join(coseg.segment(study, prompt).warnings)

    assert "search limit" in warned(thorax_study, replace(thorax_spheres, outer_mm=14))
    assert "contrast is low" in warned(Balls((ORIGIN, 15, 1.5, 45)).study(), coseg.Spheres(ORIGIN, 8, 24))
    nodule = Balls((ORIGIN, 11, 8, 30), hu=-800, suv=0.5).study()
    assert warned(nodule, coseg.Click(ORIGIN)) == ""
    breathing = replace(nodule, pet_to_anatomy=sitk.TranslationTransform(3, (0, 0, 8)))
    assert "misaligned" in warned(breathing, coseg.Click(ORIGIN))


@pytest.mark.parametrize("offset_mm", [5, 11, 14])
def test_an_exclude_point_deep_inside_leaves_the_click_and_most_of_the_lesion(phantom, thorax_study, offset_mm):
    click = coseg.Click(phantom.center_ras)
    whole = coseg.segment(thorax_study, click)
    cut = coseg.segment(thorax_study, click, exclude=[np.add(click.ras, (0, -offset_mm, 0))])
    for before, after in ((whole.pet_mask, cut.pet_mask), (whole.anatomy_mask, cut.anatomy_mask)):
        assert holds(after, click.ras)
        assert len(points_of(after)) > 0.5 * len(points_of(before))


def test_a_uniform_source_in_a_void_is_not_taken_for_a_body_in_air():
    grid = centered_grid([80] * 3, 1)
    source = Volume(grid.ball(ORIGIN, 25), grid)
    study = coseg.load(Volume(source.array * np.float32(5), grid).to_image())
    assert overlap_of(coseg.segment(study, coseg.Click((8, 0, 0))).pet_mask, source) > 0.95
