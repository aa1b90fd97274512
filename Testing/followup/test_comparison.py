"""Registration, matching, PERCIST and CW-SSIM, on simulated scans."""

import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from skimage.metrics import structural_similarity

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.phantom import centered_grid
from PETCTCoSegLib.measure.similarity import cw_ssim
from Testing.followup.scans import GRID, LIVER_RAS, USUAL, A, B, C, scan, trunk
from Testing.io.scanner import HALF_LIFE_S, SUV_PER_BQ_ML, save_image


def in_place(baseline, follow_up, **options):
    return coseg.compare(baseline, follow_up, register="none", **{"tracers": ("FDG", "FDG"), **options})


def findings(found):
    return {(change.baseline, change.follow_up): change.status for change in found.changes}


def failed(found):
    return [check.name for check in found.percist.checks if check.passed is False]


@pytest.mark.parametrize("how", ["rigid", "locally-affine"])
def test_lesions_are_matched_across_a_new_position_on_the_table(how):
    motion = sitk.Euler3DTransform((0, 0, 0), 0.05, -0.04, 0.12, (25, -140, 610))
    left, right, joined = (20, -40, 20), (56, -40, 20), ((38, -40, 20), (30, 14, 14), 7)
    baseline = scan((A, 14, 9), (B, 10, 6), (left, 10, 7), (right, 10, 7), seed=1)
    follow_up = scan((C, 9, 8), joined, (A, 10, 5), motion=motion, liver_ras=None, seed=2)
    found = coseg.compare(baseline, follow_up, register=how)
    assert findings(found) == {((0,), (2,)): "matched", ((1,), ()): "gone", ((2, 3), (1,)): "merged", ((), (0,)): "new"}
    for point in (A, B, C):
        assert (
            np.linalg.norm(
                np.subtract(found.registration.transform.TransformPoint(point), motion.TransformPoint(point))
            )
            < GRID.voxel_mm
        )
    assert found.follow_up.liver.mean == pytest.approx(2.2, abs=0.1) and "carried" in found.notes[0]
    assert found.percent("pet_volume_ml", found.changes[0]) == pytest.approx(100 * ((10 / 14) ** 3 - 1), abs=8)
    assert found.percist.category == "PMD"


def test_neighbours_stay_apart_when_the_alignment_is_off():
    def pair(shift_mm):
        return [((20 + shift_mm, -40, 20), 12, 7), ((46 + shift_mm, -40, 20), 12, 7), ((0, -50, -100 + shift_mm), 4, 9)]

    found = in_place(scan(*pair(0)), scan(*pair(10)))
    assert findings(found) == {((n,), (n,)): "matched" for n in range(3)}


def test_a_lesion_that_falls_apart_and_one_that_appears_beside_another():
    baseline = scan(((38, -40, 20), (30, 14, 14), 7), (B, 12, 8))
    follow_up = scan(((20, -40, 20), 9, 7), ((56, -40, 20), 9, 7), (B, 12, 8), ((40, -30, -120), 8, 8))
    assert findings(in_place(baseline, follow_up)) == {
        ((0,), (0, 1)): "split",
        ((1,), (2,)): "matched",
        ((), (3,)): "new",
    }


@pytest.mark.parametrize(
    ("before", "after", "category"),
    [
        ([(A, 14, 10)], [], "CMR"),
        ([((-55, 0, -20), 10, 10)], [], "CMR"),
        ([(A, 14, 10)], [(A, 14, 7)], "PMR"),
        ([(A, 14, 10)], [(A, 14, 7.1)], "SMD"),
        ([(A, 14, 10)], [(A, 14, 12.9)], "SMD"),
        ([(A, 14, 10)], [(A, 14, 13)], "PMD"),
        ([(A, 14, 10)], [(A, 19, 10)], "PMD"),
        ([(A, 14, 10)], [(A, 20, 8)], "SMD"),
        ([(A, 14, 10)], [(A, 14, 3), (B, 10, 5)], "PMD"),
        ([(A, 14, 10), (B, 14, 8)], [(A, 14, 3), (B, 14, 8)], "SMD"),
        ([(A, 14, 10), (B, 14, 4)], [(A, 14, 3), (B, 14, 6)], "SMD"),
        ([(A, 14, 10), (B, 14, 4)], [(B, 14, 2)], "PMR"),
    ],
)
def test_percist_categories(before, after, category):
    liver_ras = (55, 0, -20) if before[0][0] == A else (80, 20, -20)
    found = in_place(scan(*before, liver_ras=liver_ras), scan(*after, liver_ras=liver_ras))
    assert (found.percist.category, failed(found)) == (category, [])


def test_a_change_must_also_be_large_in_sul():
    found = in_place(scan((A, 14, 2), liver=1), scan((A, 14, 2.7), liver=1))
    assert found.percist.category == "SMD" and "+35%" in found.percist.reason


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"entered": USUAL | {"scan_time": "11:16"}}, "Uptake times"),
        ({"entered": USUAL | {"scan_time": "10:48"}}, "Uptake times"),
        ({"entered": USUAL | {"dose_mbq": 370}}, "Injected activity"),
        ({"liver": 2.55}, "Background SUL"),
        ({"units": "SUVbw", "entered": None}, "SUL known"),
        ({"hidden": [(B, 12, 5)]}, None),
    ],
)
def test_each_check_can_withhold_the_category(changes, name):
    found = in_place(scan((A, 14, 10)), scan((A, 14, 5), **changes))
    assert [text[: len(name)] for text in failed(found)] == ([name] if name else [])
    assert found.percist.category == ("NE" if name else "PMR")


def test_a_faint_baseline_is_not_measurable():
    found = in_place(scan((A, 14, 3.2)), scan((A, 14, 2)))
    assert (found.percist.category, found.percist.indicated) == ("NE", "PMR")
    assert failed(found) == ["Measurable lesion at baseline"]


def test_what_is_not_known_is_said():
    found = in_place(*(scan((A, 14, level), entered=None, liver_ras=None) for level in (10, 5)), tracers=(None, None))
    assert found.percist.category == "PMR" and "Not checked: FDG in both scans; Uptake times" in str(found.percist)


def test_a_forgotten_contour_is_neither_a_response_nor_a_new_lesion():
    whole, lacking = scan((A, 14, 10), (B, 12, 6), seed=1), scan((B, 12, 6), hidden=[(A, 14, 10)], seed=2)
    for found in (in_place(whole, lacking), in_place(lacking, whole)):
        assert sorted(findings(found).values()) == ["matched", "not contoured"]
        assert (found.percist.category, found.percist.indicated) == ("NE", "SMD")


def test_a_lesion_beyond_the_other_scan_is_neither_gone_nor_new():
    whole, short = scan((A, 14, 10), (B, 12, 6)), scan((B, 12, 6), slices=slice(0, 50))
    for found in (in_place(whole, short), in_place(short, whole)):
        assert sorted(findings(found).values()) == ["matched", "not scanned"]
        assert (found.percist.category, found.percist.indicated) == ("NE", "SMD")


@pytest.mark.parametrize("units", ["SUL", None])
def test_a_contour_of_uptake_that_did_not_change_is_neither_new_nor_gone(units):
    options = {"units": units, "entered": None, "liver_ras": None}
    in_liver = ((-55, 0, -20), 10, 2.2)
    drawn, plain = scan((A, 14, 10), in_liver, **options), scan((A, 14, 10), **options)
    for found in (in_place(drawn, plain), in_place(plain, drawn)):
        assert sorted(findings(found).values()) == ["matched", "not contoured"]


@pytest.mark.parametrize("level", [5, 10, 15])
def test_a_lesion_that_outgrew_its_site_is_not_gone(level):
    found = in_place(scan((A, 8, 10), liver_ras=None), scan(hidden=[(A, 34, level)], liver_ras=None))
    assert (list(findings(found).values()), found.percist.category) == (["not contoured"], "NE")


@pytest.mark.parametrize("blood", [0.5, 1.5])
def test_without_a_liver_the_blood_pool_decides_a_complete_response(blood):
    def measured(*lesions):
        found = scan(*lesions, hidden=[((0, 55, 0), (14, 14, 400), blood)])
        return coseg.quantify(found.study, found.lesions, blood_pool_ras=(0, -55, 0))

    assert in_place(measured((B, 14, 10)), measured()).percist.category == ("PMR" if blood < 0.8 else "CMR")


def test_slices_of_zeros_were_not_scanned():
    baseline, padded = scan((A, 14, 10)), trunk()
    padded.array[50:] = 0
    found = in_place(baseline, coseg.quantify(coseg.load(padded.to_image(), None, "SUL"), []))
    assert (list(findings(found).values()), found.percist.category) == (["not scanned"], "NE")


def test_a_lesion_that_one_scan_cuts_withholds_the_category():
    whole, short = scan((A, 20, 10)), scan((A, 20, 10), slices=slice(0, 60))
    for found in (in_place(whole, short), in_place(short, whole)):
        assert (list(findings(found).values()), failed(found)) == (["matched"], ["Both scans cover every lesion"])


def test_a_rise_in_another_lesion_is_mentioned():
    found = in_place(scan((A, 14, 10), (B, 14, 4)), scan((A, 14, 10), (B, 14, 8)))
    assert found.percist.category == "SMD" and "own peak rose" in found.percist.reason


def test_lesions_far_below_a_millilitre_get_no_category():
    def mouse(level):
        grid = centered_grid((30, 30, 30), 0.5)
        mask = grid.ball((0, 0, 0), 2)
        study = coseg.load(Volume(np.where(mask, level, 0.5).astype(np.float32), grid).to_image(), None, "SUL")
        return coseg.quantify(study, coseg.Lesion(Volume(mask, grid).to_image(), None))

    found = in_place(mouse(10), mouse(3))
    assert failed(found) == ["Measurable lesion at baseline"] and "far smaller" in found.baseline.warnings[0][0]


@pytest.mark.parametrize(
    ("text", "differs"), [("F-18", False), ("^18^Fluorine", False), ("18F-FDG", False), ("FLT", True), ("Ga-68", True)]
)
def test_only_another_tracer_counts_as_one(text, differs):
    assert in_place(*[scan((A, 14, 10))] * 2, tracers=("FDG", text)).two_tracers == differs


def test_wrong_arguments_are_named():
    one = scan((A, 14, 10))
    with pytest.raises(coseg.InputError, match="one name for each scan"):
        in_place(one, one, tracers="FDG")
    with pytest.raises(coseg.InputError, match="must be one of"):
        in_place(one, one).percent("suv")


def test_unknown_units_give_no_change_of_uptake():
    found = in_place(*(scan((A, radius, 9), units=None, entered=None) for radius in (14, 10)))
    assert found.percent("pet_max", found.changes[0]) is None and found.percist.indicated == "NE"
    assert found.percent("tmtv_ml") < -50


def test_scans_of_other_things_are_not_registered(thorax_study):
    noise = sitk.GetImageFromArray(np.random.default_rng(0).uniform(1, 2, (40, 40, 40)).astype(np.float32))
    noise.SetSpacing((5, 5, 5))
    with pytest.raises(coseg.InputError, match="could not be registered"):
        coseg.compare(coseg.quantify(thorax_study, []), coseg.quantify(coseg.load(noise), []))


def test_cw_ssim_ignores_scale_and_forgives_small_shifts():
    image = trunk((A, 14, 10), seed=1).array
    body, shifted = image > 0.3, ndimage.shift(image, (0, 0.7, 0.7), order=3)
    assert cw_ssim(image, 5000 * image, body) == pytest.approx(1, abs=1e-5)
    plain = structural_similarity(image, shifted, data_range=2, full=True, channel_axis=0)[1][body].mean()
    assert cw_ssim(image, shifted, body) > 0.95 > 0.8 > plain
    unrelated = np.abs(ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(image.shape), 1))
    assert (
        cw_ssim(image, unrelated, body) == pytest.approx(cw_ssim(unrelated, image, body))
        and cw_ssim(image, unrelated, body) < 0.55
    )


def test_two_tracers_get_a_similarity_and_no_category():
    fdg = scan((A, 14, 10), seed=1)
    again, psma = (
        in_place(fdg, scan((A, 14, 10), seed=2)),
        in_place(fdg, scan((B, 14, 20), liver=12, seed=2), tracers=("FDG", "PSMA-1007")),
    )
    assert psma.two_tracers and psma.cw_ssim < again.cw_ssim - 0.1 and psma.percist.indicated == "NE"
    assert [psma.finding(change) for change in psma.changes] == ["only on FDG", "only on PSMA"]


@pytest.fixture
def dicom(tmp_path):
    def write(name, level, seed, **changes):
        image = trunk((A, 14, level), seed=seed).to_image() / SUV_PER_BQ_ML
        tracer = {"Radiopharmaceutical": "Fluorodeoxyglucose", "RadionuclideHalfLife": HALF_LIFE_S}
        return str(save_image(image, "PT", tmp_path / name, 2, tracer=tracer, **{"Manufacturer": "Acme", **changes}))

    return write


def compare_command(baseline, follow_up, out):
    words = ["compare", "--baseline-pet", baseline, "--follow-up-pet", follow_up, "--out", out, "--register", "rigid"]
    words += ["--baseline-click", -50, -20, 80, "--follow-up-click", -50, -20, 80, "--baseline-liver", *LIVER_RAS]
    return main(list(map(str, words)))


def test_the_command_on_dicom(dicom, tmp_path, capsys):
    assert compare_command(dicom("Roe_1", 10, 1), dicom("Roe_2", 5, 2, StudyDate="20250601"), tmp_path / "out") == 0
    assert "PERCIST: Partial metabolic response (PMR)" in capsys.readouterr().out
    summary = json.loads((tmp_path / "out/comparison.json").read_text())
    assert [check["passed"] for check in summary["percist"]["checks"]] == [True] * 9
    (row,) = csv.DictReader((tmp_path / "out/changes.csv").read_text().splitlines())
    assert row["status"] == "matched" and float(row["percent_change_sul_peak"]) == pytest.approx(-50, abs=5)
    assert all(b"Roe" not in file.read_bytes().split(b"base64")[0] for file in (tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("changes", "message"), [({"PatientID": "other"}, "different patients"), ({"StudyDate": "20240101"}, "Swap")]
)
def test_the_wrong_pair_is_refused(dicom, tmp_path, capsys, changes, message):
    assert compare_command(dicom("a", 10, 1), dicom("b", 5, 2, **changes), tmp_path / "out") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_another_scanner_fails_its_check(dicom):
    studies = coseg.load(dicom("a", 10, 1)), coseg.load(dicom("b", 10, 2, Manufacturer="Other"))
    found = in_place(*(coseg.quantify(study, coseg.segment(study, coseg.Click((-50, -20, 80)))) for study in studies))
    assert failed(found) == ["Same scanner model and reconstruction"] and "same date" in found.notes[-1]


def test_a_scan_that_is_stored_in_suv_still_gives_its_dose_and_uptake_time(dicom):
    activity, stored = coseg.load(dicom("a", 10, 1)).suv, coseg.load(dicom("b", 10, 1, Units="GML")).suv
    assert (stored.dose_mbq, stored.uptake_min) == (activity.dose_mbq, activity.uptake_min) and stored.uptake_min
    assert (stored.factors == 1).all()
