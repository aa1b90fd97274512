"""The figures of a lesion and of a patient, against values that are known exactly."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.phantom import centered_grid, ellipsoid
from PETCTCoSegLib.measure.diameter import longest_axial_diameter_mm
from PETCTCoSegLib.measure.figures import LESION_FIGURES, PATIENT_FIGURES, readable
from PETCTCoSegLib.measure.indices import PEAK_RADIUS_MM
from PETCTCoSegLib.measure.weights import cylinder_weights, sphere_weights

GRID = centered_grid((124, 124, 123), (4, 4, 3))
FINE = centered_grid((81, 81, 81), 1)
spacings = st.tuples(*[st.floats(0.4, 9)] * 3)


def study_of(uptake, grid=GRID, units="SUVbw", ct=None, **options):
    return coseg.load(Volume(np.asarray(uptake, np.float32), grid).to_image(), ct, units, **options)


def lesion_of(mask, grid=GRID, anatomy=None):
    return coseg.Lesion(Volume(mask, grid).trimmed().to_image(), anatomy and anatomy.trimmed().to_image())


def figures_of(uptake, mask, grid=GRID, **options):
    return coseg.quantify(study_of(uptake, grid, **options), lesion_of(mask, grid)).figures[0]


@given(spacings, st.tuples(*[st.floats(-5, 5)] * 3))
def test_weights_add_up_to_the_volume_and_centre_on_the_point(spacing, center):
    grid = centered_grid((60, 60, 60), spacing)
    for weights, volume_mm3 in (
        (sphere_weights(grid, center, PEAK_RADIUS_MM), 1000),
        (cylinder_weights(grid, center, 5, 20), np.pi * 25 * 20),
    ):
        assert weights.array.sum() * grid.voxel_mm3 == pytest.approx(volume_mm3, rel=2e-3)
        assert weights.array.max() <= 1 + 1e-9
        middle = np.average(np.argwhere(weights.array >= 0), axis=0, weights=weights.array.ravel())
        assert np.abs(middle - weights.grid.to_index(center)).max() < 0.3


def test_all_indices_of_a_ramp():
    """A hundred voxels of 48 cubic millimetres hold 1 to 100, in a background of 0.5."""
    uptake, mask = np.full(GRID.shape, 0.5), np.zeros(GRID.shape, bool)
    mask[18:22, 10:15, 10:15] = True
    uptake[mask] = np.arange(1, 101)
    expected = {
        "pet_volume_ml": 4.8,
        "pet_min": 1,
        "pet_max": 100,
        "pet_mean": 50.5,
        "pet_sd": np.sqrt((100**2 - 1) / 12),
        "pet_rms": np.sqrt(101 * 201 / 6),
        "pet_quartile_1": 25.75,
        "pet_median": 50.5,
        "pet_quartile_3": 75.25,
        "pet_upper_adjacent": 100,
        "tlg": 5050 * 0.048,
        **{f"tlg_quarter_{n + 1}": (325 + 625 * n) * 0.048 for n in range(4)},
        **{f"quarter_{n + 1}_percent": 25 for n in range(4)},
        "sam_background": 0.5,
        "sam": 50 * 4.8,
        "center_r_mm": 12,
        "center_a_mm": 12,
        "center_s_mm": -1.5,
    }
    figures = figures_of(uptake, mask)
    assert {key: figures[key] for key in expected} == pytest.approx(expected)
    uptake[uptake == 100] = 1000
    assert figures_of(uptake, mask)["pet_upper_adjacent"] == 99


@given(st.tuples(*[st.floats(1, 7)] * 3))
def test_peak_of_one_hot_voxel_is_its_share_of_a_millilitre(spacing):
    grid = centered_grid(np.multiply(spacing, 21), spacing)
    mask = grid.distance_to((0, 0, 0)) < 0.1
    assert figures_of(1 + 50 * mask, mask, grid)["pet_peak"] == pytest.approx(1 + 50 * grid.voxel_mm3 / 1000, rel=2e-3)


def test_peak_of_a_paraboloid():
    """The mean of the squared radius over a ball is 3/5 of that at its rim."""
    radius_mm = FINE.distance_to((0, 0, 0))
    peak = figures_of(np.maximum(10 - 0.05 * radius_mm**2, 0), radius_mm < 9, FINE)["pet_peak"]
    assert peak == pytest.approx(10 - 0.05 * 0.6 * PEAK_RADIUS_MM**2, rel=2e-3)


def test_peak_is_the_hottest_sphere_and_not_the_one_around_the_maximum():
    uptake = 1 + 5.0 * GRID.ball((20, 0, 0), 13)
    uptake[GRID.nearest((-20, 0, 0))] = 20
    figures = figures_of(uptake, GRID.ball((0, 0, 0), 40))
    assert (figures["pet_max"], figures["pet_peak"]) == pytest.approx((20, 6))


def test_peak_at_the_end_of_the_image_is_not_diluted():
    mask = np.zeros(GRID.shape, bool)
    mask[0, 0, :3] = True
    assert figures_of(np.full(GRID.shape, 7), mask)["pet_peak"] == pytest.approx(7)


def test_a_peak_that_borrows_from_a_neighbour_is_flagged():
    mask = GRID.ball((0, 0, 0), 5)
    found = coseg.quantify(study_of(np.where(mask, 3, 30)), lesion_of(mask))
    assert "outside the contour" in found.warnings[0][0]


@pytest.mark.parametrize("turn", [(0, 0, 0), (35, 0, 0), (0, 30, 0), (20, 90, 0), (10, 20, 40)])
def test_diameter_is_axial_however_the_voxels_lie(turn):
    matrix = Rotation.from_euler("zxy", turn, degrees=True).as_matrix()
    grid = Grid(FINE.shape, matrix @ FINE.origin, matrix @ FINE.steps)
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    along = points @ Rotation.from_euler("z", 25, degrees=True).as_matrix()
    mask = np.linalg.norm(along / (22, 12, 35), axis=-1) <= 1
    assert figures_of(1 + mask, mask, grid)["pet_diameter_mm"] == pytest.approx(44, abs=1.2)


def test_anatomical_figures_and_the_agreement_of_two_balls():
    """Balls of radius r, d apart, share a lens: Dice is 1 - 3d/4r + d^3/16r^3."""
    on_pet, on_ct = FINE.ball((0, 0, 0), 20), Volume(FINE.ball((0, 0, 6), 20), FINE)
    ct = Volume(np.where(on_ct.array, 40, -800).astype(np.int16), FINE).to_image()
    lesion = lesion_of(on_pet, FINE, on_ct)
    uptake = 9 * np.exp(-((FINE.distance_to((0, 0, 0)) / 20) ** 2))
    figures = coseg.quantify(study_of(uptake, FINE, ct=ct), lesion).figures[0]
    assert figures["anatomy_volume_ml"] == pytest.approx(33.51, rel=5e-3)
    assert (figures["mean_hu"], figures["contour_shift_mm"]) == pytest.approx((40, 6))
    assert figures["anatomy_diameter_mm"] == pytest.approx(40, abs=1.01)
    assert figures["contour_dice"] == pytest.approx(1 - 18 / 80 + 216 / 128000, abs=3e-3)
    aligned = study_of(uptake, FINE, ct=ct, register=sitk.TranslationTransform(3, (0, 0, 6)))
    figures = coseg.quantify(aligned, lesion).figures[0]
    assert (figures["contour_dice"], figures["contour_shift_mm"]) == pytest.approx((1, 0), abs=1e-6)


def test_an_mr_has_no_hounsfield_units(thorax_study, thorax_spheres):
    study = coseg.load(thorax_study.pet, thorax_study.anatomy + 1100)
    assert coseg.quantify(study, coseg.segment(study, thorax_spheres)).figures[0]["mean_hu"] is None


@given(st.permutations([0, 1, 2]), st.tuples(*[st.booleans()] * 3))
def test_figures_do_not_depend_on_how_the_axes_are_stored(order, flips):
    uptake = np.random.default_rng(0).uniform(1, 9, GRID.shape)
    study, lesion = study_of(uptake), lesion_of(ellipsoid(GRID, (7, -9, 4), (22, 13, 17)))
    points = {"liver_ras": (31, -33, 30), "blood_pool_ras": (-30, -31, -29)}
    turned = coseg.load(sitk.PermuteAxes(sitk.Flip(study.pet, flips), order), None, "SUVbw")
    expected, found = (coseg.quantify(one, lesion, **points) for one in (study, turned))
    assert found.figures[0] == pytest.approx(expected.figures[0])
    assert found.totals == pytest.approx(expected.totals)


def test_totals_count_shared_voxels_once_and_skip_empty_contours():
    masks = [GRID.ball(center, 10) for center in ((-36, 0, -30), (36, 0, 24), (36, 0, 18))]
    lesions = [lesion_of(mask) for mask in (*masks, np.zeros(GRID.shape, bool))]
    found = coseg.quantify(study_of(np.full(GRID.shape, 4)), lesions)
    volume_ml = np.logical_or.reduce(masks).sum() * 0.048
    totals = [found.totals[key] for key in ("lesion_count", "tmtv_ml", "total_tlg", "dmax_mm")]
    assert totals == pytest.approx([3, volume_ml, 4 * volume_ml, 90])
    assert found.figures[3]["pet_max"] is None and "empty" in found.warnings[3][0]


def test_no_lesion_is_a_result():
    totals = coseg.quantify(study_of(np.ones(GRID.shape)), []).totals
    assert [totals[key] for key in ("lesion_count", "tmtv_ml", "dmax_mm", "highest_max")] == [0, 0, None, None]


def test_references_and_their_ratios():
    """Across the liver's sphere uptake rises by 0.02 for each mm: its SD is that times the radius over root 5."""
    left_mm = FINE.to_lps(np.moveaxis(np.indices(FINE.shape), 0, -1))[..., 0]
    uptake = np.where(left_mm < 0, 2.5 + 0.02 * (left_mm + 20), 1.6)
    uptake[mask := FINE.ball((22, 20, 0), 10)] = 10
    found = coseg.quantify(
        study_of(uptake, FINE), lesion_of(mask, FINE), liver_ras=(20, 0, 0), blood_pool_ras=(-20, 20, 0)
    )
    assert (found.liver.mean, found.liver.sd, found.liver.max) == pytest.approx((2.5, 0.3 / 5**0.5, 2.79), rel=5e-3)
    expected = {"max_to_liver_mean": 4, "peak_to_liver_mean": 4, "max_to_liver_max": 10 / 2.79}
    expected |= {"max_to_blood_pool_mean": 6.25, "max_to_blood_pool_max": 6.25}
    assert {key: found.figures[0][key] for key in expected} == pytest.approx(expected, rel=5e-3)
    assert found.totals["highest_max_to_liver_mean"] == pytest.approx(4) and not found.notes


def test_a_reference_in_a_lesion_gives_no_ratio_and_one_at_an_edge_a_note():
    mask = GRID.ball((0, 0, 0), 10)
    study = study_of(np.where(GRID.ball((0, 0, 0), 38), 3, 0.4))
    found = coseg.quantify(study, lesion_of(mask), liver_ras=(15, 0, 0))
    assert found.liver is None and found.figures[0]["max_to_liver_max"] is None and "Lesion 1" in found.notes[0]
    assert "uneven" in coseg.quantify(study, lesion_of(mask), liver_ras=(38, 0, 0)).notes[0]


@pytest.mark.parametrize(
    ("point", "message"),
    [((500, 0, 0), "outside"), ((58, 0, 0), "beyond"), ((0, 0, 40), "no uptake"), ((1, 2), "three numbers")],
)
def test_bad_reference_points_are_refused(point, message):
    with pytest.raises(coseg.InputError, match=message):
        coseg.quantify(study_of(GRID.ball((0, 0, 0), 15)), [], liver_ras=point)


def test_sul_by_james():
    mask = GRID.ball((0, 0, 0), 15)
    body = coseg.SuvInputs(weight_kg=80, height_cm=180, sex="M")
    assert figures_of(10 * mask, mask, suv=body)["sul_peak"] == pytest.approx(10 * (88 - 128 * (80 / 180) ** 2) / 80)
    assert figures_of(10 * mask, mask, units="SUL")["sul_max"] == 10
    assert figures_of(10 * mask, mask)["sul_max"] is None
    with pytest.raises(coseg.InputError, match="state those units"):
        study_of(mask, units=None, suv=body)


@pytest.mark.parametrize(("units", "tlg"), [("SUVbw", "g"), ("SUL", "g"), ("Bq/mL", "Bq"), (None, "PET units x mL")])
def test_every_figure_has_a_unit_and_only_suv_is_called_so(units, tlg):
    found = coseg.quantify(study_of(np.ones(GRID.shape), units=units), lesion_of(GRID.ball((0, 0, 0), 9)))
    assert (tuple(found.figures[0]), tuple(found.totals)) == (LESION_FIGURES, PATIENT_FIGURES)
    described = [found.describe(key) for key in (*LESION_FIGURES, *PATIENT_FIGURES)]
    assert all(figure.unit for figure in described) and found.describe("tlg").unit == tlg
    assert any("SUV" in figure.label for figure in described) == (units == "SUVbw")


def test_readable_numbers():
    values = (0.0, 0.01234, 9.996, 35.76, 237.06, 12345.6, -1e-9, 7, None)
    assert list(map(readable, values)) == ["0", "0.0123", "10.0", "35.8", "237", "12346", "0.000000", "7", ""]


@pytest.mark.parametrize("seed", range(20))
def test_the_diameter_is_the_longest_of_all_pairs_of_faces(seed):
    rng = np.random.default_rng(seed)
    spacing = rng.uniform(0.5, 4, 3)
    inside = rng.random((6, 12, 12)) < rng.uniform(0.02, 0.5)
    faces = np.array([(0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)])
    planes = [(np.argwhere(plane)[:, None] + faces).reshape(-1, 2) * spacing[1:] for plane in inside if plane.any()]
    mask = Volume(inside, Grid(inside.shape, np.zeros(3), np.diag(spacing)[::-1]))
    assert longest_axial_diameter_mm(mask) == pytest.approx(max(pdist(plane).max() for plane in planes))
