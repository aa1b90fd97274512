"""Co-segmentation from spheres: seeds, geometry and bad input."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, lps_to_ras, ras_to_lps
from PETCTCoSegLib.image.resample import sample
from PETCTCoSegLib.lesion.settings import METHODS
from PETCTCoSegLib.measure.agreement import agreement
from Testing.phantoms import Balls, holds, overlap_of, points_of


@pytest.fixture(scope="module")
def reference(thorax_study, thorax_spheres):
    return coseg.segment(thorax_study, thorax_spheres)


def assert_same(lesion, other, least=0.995):
    assert overlap_of(lesion.pet_mask, other.pet_mask) >= least
    assert overlap_of(lesion.anatomy_mask, other.anatomy_mask) >= least


def moved_rigidly(image, motion):
    moved = sitk.Image(image)
    moved.SetOrigin(motion.TransformPoint(image.GetOrigin()))
    moved.SetDirection((np.reshape(motion.GetMatrix(), (3, 3)) @ np.reshape(image.GetDirection(), (3, 3))).ravel())
    return moved


def test_a_tumour_against_the_wall_gets_two_contours_on_their_own_grids(phantom, reference):
    assert overlap_of(reference.anatomy_mask, phantom.truth) > 0.92
    assert 0.8 < overlap_of(reference.pet_mask, phantom.truth) < overlap_of(reference.anatomy_mask, phantom.truth)
    assert reference.warnings == ()
    for mask, image in ((reference.pet_mask, phantom.pet), (reference.anatomy_mask, phantom.ct)):
        index = image.TransformPhysicalPointToContinuousIndex(mask.GetOrigin())
        assert np.allclose(index, np.rint(index))
        assert np.allclose(mask.GetSpacing() + mask.GetDirection(), image.GetSpacing() + image.GetDirection())
        assert np.prod(mask.GetSize()) < 0.05 * np.prod(image.GetSize())


@pytest.mark.parametrize("method", METHODS[:3])
@settings(max_examples=6)
@given(st.tuples(*[st.floats(-12, 12)] * 3), st.floats(0.3, 16), st.floats(0.5, 25))
def test_seeds_are_obeyed_even_where_the_images_disagree(phantom, thorax_study, method, offset, inner_mm, extra_mm):
    center = np.add(phantom.center_ras, offset)
    outer_mm = max(inner_mm + extra_mm, 4)
    lesion = coseg.segment(thorax_study, coseg.Spheres(center, inner_mm, outer_mm), method=method)
    for mask, image in ((lesion.pet_mask, phantom.pet), (lesion.anatomy_mask, phantom.ct)):
        grid = Grid.of(image)
        labels, radius_mm = label_map([mask], grid).array, grid.distance_to(ras_to_lps(center))
        assert labels[radius_mm < inner_mm - 1e-3].all()
        assert not labels[radius_mm > outer_mm + 1e-3].any()
        assert labels[radius_mm <= radius_mm.min() + 1e-3].any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("pet_axes", "ct_axes"), [("RAS", "RAS"), ("SPR", "LPS"), ("LAI", "PIR")])
def test_the_order_of_axes_does_not_matter(phantom, thorax_study, thorax_spheres, method, pet_axes, ct_axes):
    study = coseg.load(sitk.DICOMOrient(phantom.pet, pet_axes), sitk.DICOMOrient(phantom.ct, ct_axes))
    for prompt in (thorax_spheres, coseg.Click(phantom.center_ras)):
        lesion = coseg.segment(study, prompt, method=method)
        assert_same(lesion, coseg.segment(thorax_study, prompt, method=method))
        assert np.allclose(lesion.anatomy_mask.GetDirection(), study.anatomy.GetDirection())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e-6, 4117.0, 1e9])
def test_the_scale_of_pet_does_not_matter(phantom, thorax_study, thorax_spheres, method, factor):
    study = coseg.load(phantom.pet * factor, phantom.ct)
    for prompt in (thorax_spheres, coseg.Click(phantom.center_ras)):
        assert_same(coseg.segment(study, prompt, method=method), coseg.segment(thorax_study, prompt, method=method))


def test_an_oblique_study_gives_the_same_contours(phantom, thorax_spheres, reference):
    motion = sitk.Euler3DTransform((10, 0, 5), 0.5, -0.3, 0.9, (40, -7, 300))
    center = lps_to_ras(motion.TransformPoint(ras_to_lps(phantom.center_ras)))
    study = coseg.load(moved_rigidly(phantom.pet, motion), moved_rigidly(phantom.ct, motion))
    lesion = coseg.segment(study, replace(thorax_spheres, center_ras=center))
    back = [moved_rigidly(mask, motion.GetInverse()) for mask in (lesion.pet_mask, lesion.anatomy_mask)]
    assert_same(coseg.Lesion(*back), reference)


def test_pet_may_lie_oblique_to_the_ct(phantom, thorax_spheres, reference):
    pet = Volume.of(phantom.pet)
    turned = Grid.of(moved_rigidly(phantom.pet, sitk.Euler3DTransform((0, 0, 0), 0.4, 0.2, 0.6)))
    grid = turned.lattice(ras_to_lps(phantom.center_ras), 3.0, 70)
    lesion = coseg.segment(coseg.load(Volume(sample(pet, grid), grid).to_image(), phantom.ct), thorax_spheres)
    assert overlap_of(lesion.anatomy_mask, reference.anatomy_mask) > 0.97
    assert np.linalg.norm(points_of(lesion.pet_mask).mean(axis=0) - points_of(reference.pet_mask).mean(axis=0)) < 0.7


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("linear", [True, False])
def test_each_contour_stays_in_its_own_frame_under_a_registration(
    phantom, thorax_study, thorax_spheres, method, linear
):
    motion = sitk.Euler3DTransform((0, 0, 0), 0.2, 0.1, -0.3, (25, -40, 60))
    transform = motion
    if not linear:
        field = sitk.TransformToDisplacementField(motion, sitk.sitkVectorFloat64, [30] * 3, [-300] * 3, [20] * 3)
        transform = sitk.DisplacementFieldTransform(field)
    study = replace(thorax_study, anatomy=moved_rigidly(phantom.ct, motion), pet_to_anatomy=transform)
    lesion = coseg.segment(study, thorax_spheres, method=method)
    back = coseg.Lesion(lesion.pet_mask, moved_rigidly(lesion.anatomy_mask, motion.GetInverse()))
    assert_same(back, coseg.segment(thorax_study, thorax_spheres, method=method), least=0.97)


def test_mr_of_any_scale_serves_as_anatomy(phantom, thorax_spheres):
    mr = sitk.Cast(phantom.ct, sitk.sitkFloat32) + 1100
    studies = [coseg.load(phantom.pet, mr * factor) for factor in (1, 1e-3)]
    lesions = [coseg.segment(study, thorax_spheres) for study in studies]
    assert studies[0].anatomy_kind == "MR"
    assert overlap_of(lesions[0].anatomy_mask, phantom.truth) > 0.88
    assert_same(*lesions)


@pytest.mark.parametrize("method", METHODS)
def test_pet_alone_gives_one_contour(phantom, thorax_spheres, method):
    lesion = coseg.segment(coseg.load(phantom.pet), thorax_spheres, method=method)
    assert lesion.anatomy_mask is None
    assert overlap_of(lesion.pet_mask, phantom.truth) > 0.8


@pytest.mark.parametrize("costs", ["default", "published"])
def test_each_baseline_uses_only_its_own_image(phantom, thorax_study, thorax_spheres, costs):
    def contour(study, graph):
        return coseg.segment(study, thorax_spheres, settings=coseg.Settings(costs=costs, graph=graph))

    other_pet = replace(thorax_study, pet=phantom.pet * 0 + 1)
    other_ct = replace(thorax_study, anatomy=phantom.ct * 0)
    assert_same(contour(thorax_study, "anatomy-only"), contour(other_pet, "anatomy-only"), least=1)
    assert_same(contour(thorax_study, "pet-only"), contour(other_ct, "pet-only"), least=1)
    joint, fused = contour(thorax_study, "joint"), contour(thorax_study, "fused")
    assert overlap_of(joint.pet_mask, phantom.truth) > 0.7
    assert overlap_of(fused.anatomy_mask, fused.pet_mask) > 0.99 > overlap_of(joint.anatomy_mask, joint.pet_mask)


def test_a_large_lesion_shows_no_steps_of_the_working_grid():
    balls = Balls(((0, 0, 0), 45, 8, 45))
    mask = Volume.of(coseg.segment(balls.study(), coseg.Spheres((3, 0, 5), 20, 62)).anatomy_mask)
    inside = mask.array > 0
    radii_mm = mask.grid.distance_to((0, 0, 0))[inside & ~ndimage.binary_erosion(inside)]
    assert radii_mm.std() < 0.6  # the voxels of a perfect ball give 0.35; the working grid's 6 mm would give 1.7
    assert ndimage.label(inside)[1] == ndimage.label(~inside)[1] == 1
    assert agreement(mask, balls.ball((0, 0, 0), 45)).assd_mm < 1.5


def test_a_very_loose_outer_sphere_still_finds_a_small_node():
    balls = Balls(((0, 0, 0), 7, 9, 45), hu=-90)
    lesion = coseg.segment(balls.study(), coseg.Spheres((1, 0, 0), 2, 60))
    assert overlap_of(lesion.anatomy_mask, balls.ball((0, 0, 0), 7)) > 0.8


def test_a_hotter_organ_in_the_outer_sphere_is_left_out():
    balls = Balls(((0, 0, 0), 12, 6, 45), ((0, 0, 48), 28, 40, 10))
    for method in METHODS:
        lesion = coseg.segment(balls.study(), coseg.Spheres((0, 0, 0), 6, 28), method=method)
        assert not holds(lesion.pet_mask, (0, 0, 25)), method
        assert overlap_of(lesion.pet_mask, balls.ball((0, 0, 0), 12)) > 0.7, method


def test_several_spheres_give_lesions_that_do_not_overlap():
    balls = Balls(((0, 0, -12), 12, 8, 45), ((0, 0, 12), 12, 8, 45), hu=-90)
    lesions = coseg.segment_all(balls.study(), [coseg.Spheres((0, 0, s), 5, 40) for s in (-12, 12)])
    for lesion, s in zip(lesions, (-12, 12), strict=True):
        assert overlap_of(lesion.anatomy_mask, balls.ball((0, 0, s), 12)) > 0.85
    assert overlap_of(lesions[0].pet_mask, lesions[1].pet_mask) == 0
    assert overlap_of(lesions[0].anatomy_mask, lesions[1].anatomy_mask) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (((0, 0, 0), 10, 5), "inner radius .* smaller than the outer"),
        (((0, 0, 0), 0, 5), "inner radius must be a positive"),
        (((0, 0, 0), 1, np.inf), "outer radius must be a positive"),
        (((0, 0), 1, 5), "three numbers"),
        (((0, np.nan, 0), 1, 5), "finite"),
        (((900, 0, 0), 5, 20), "outside the PET image"),
    ],
)
def test_bad_spheres_are_refused_with_the_cause(thorax_study, arguments, cause):
    with pytest.raises(coseg.InputError, match=cause):
        coseg.segment(thorax_study, coseg.Spheres(*arguments))


def test_a_centre_beyond_the_anatomy_is_refused_and_a_cut_lesion_is_reported(phantom, thorax_spheres):
    with pytest.raises(coseg.InputError, match="outside the CT image"):
        coseg.segment(coseg.load(phantom.pet, phantom.ct[:, :, :20]), thorax_spheres)
    lesion = coseg.segment(coseg.load(phantom.pet, phantom.ct[:, :, :35]), thorax_spheres)
    assert any("end of the CT" in warning for warning in lesion.warnings)
    assert holds(lesion.pet_mask, np.add(phantom.center_ras, (0, 0, 14)))


def test_an_outer_sphere_larger_than_the_scan_is_harmless(phantom, thorax_study):
    lesion = coseg.segment(thorax_study, coseg.Spheres(phantom.center_ras, phantom.inner_mm, 5000))
    assert overlap_of(lesion.anatomy_mask, phantom.truth) > 0.85


def test_split_does_not_refuse_spheres_around_a_lesion_too_faint_to_click():
    study, spheres = Balls(((0, 0, 0), 15, 1.1, 45), hu=-90).study(), coseg.Spheres((0, 0, 0), 8, 22)
    with pytest.raises(coseg.InputError, match="on background"):
        coseg.segment(study, coseg.Click(spheres.center_ras))
    assert_same(coseg.segment(study, spheres, settings=coseg.Settings(split=True)), coseg.segment(study, spheres), 1)
