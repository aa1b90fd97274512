"""The built-in detector and the reader's changes. All but the sarcoma patient is simulated."""

import csv
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Grid, Volume, volume_ml
from PETCTCoSegLib.image.phantom import centered_grid
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.measure.detection import evaluation, share_a_voxel
from PETCTCoSegLib.wholebody.hills import find_hills
from PETCTCoSegLib.wholebody.tracer import TracerCall, with_header
from Testing.wholebody.bodies import BRAIN, VIEWS, organ_maps, simulate
from Testing.wholebody.scoring import REAL_SCAN, all_lesions, score


@pytest.fixture(scope="module")
def found(real):
    return coseg.detect(real[0])


def test_the_sarcoma_is_found_and_normal_uptake_is_named(found, real):
    result = evaluation(all_lesions(found), real[1])
    assert result.dice > 0.7 and result.false_negative_ml == 0 and result.false_positive_ml <= 20
    assert (found.tracer, found.tracer_call.source, found.tracer_call.sure) == ("FDG", "DICOM header", True)
    assert {"brain", "heart", "kidney", "ureter", "bladder"} <= {spot.reason for spot in found.set_aside}
    assert max(found.set_aside, key=lambda spot: spot.peak).reason == "bladder"


def test_units_axis_order_and_header_do_not_matter(real):
    pet = sitk.PermuteAxes(sitk.Flip(real[0].pet * 4117.0, (True, False, True)), (2, 0, 1))
    found = coseg.detect(coseg.load(pet))
    assert (found.tracer, found.tracer_call.source, found.tracer_call.sure) == ("FDG", "uptake pattern", True)
    result = evaluation(all_lesions(found), real[1])
    assert result.dice > 0.7 and result.false_positive_ml <= 20


def test_removing_and_restoring_change_the_total(found):
    sarcoma = found.lesions[0]
    without = found.remove(sarcoma)
    assert without.total_ml == pytest.approx(found.total_ml - volume_ml(Volume.of(sarcoma.pet_mask)))
    assert without.restore(without.set_aside[0]).lesions == found.lesions
    again = without.add(coseg.Click(without.set_aside[0].peak_ras))
    assert dice(all_lesions(again), all_lesions(found)) > 0.85

    (bladder,) = (spot for spot in found.set_aside if spot.reason == "bladder")
    restored = found.restore(bladder)
    assert restored.total_ml - found.total_ml == pytest.approx(bladder.volume_ml, rel=0.1)
    assert restored.total_ml == pytest.approx(volume_ml(all_lesions(restored)))
    with pytest.raises(coseg.InputError, match="not set aside"):
        restored.restore(bladder)


def test_the_preset_is_the_benchmarks_threshold(real):
    study = real[0]
    parts = sitk.RelabelComponent(sitk.ConnectedComponent(study.pet >= 4, True), minimumObjectSize=42)  # 3 mL
    found = coseg.detect(study, preset="suv4")
    assert dice(all_lesions(found), Volume.of(parts)) > 0.995  # ITK also joins at corners
    assert any("bladder" in warning for lesion in found.lesions for warning in lesion.warnings)
    with pytest.raises(coseg.InputError, match="SUVbw"):
        coseg.detect(replace(study, pet_units="unknown"), preset="suv4")


@pytest.mark.parametrize("tracer", ["FDG", "PSMA"])
def test_simulated_bodies_in_whole_and_partial_views(data, tracer):
    total = Counter()
    for number, path in enumerate(organ_maps()[::5]):
        scan = simulate(path, tracer, seed=[2, number], lesions=8)
        for view in VIEWS.values():
            total.update(score(scan.view(*view), tracer, with_ct=number == 0))
    assert total["right"] == total["scans"] == 16 and not total["inflated"]
    assert total["found"] >= 0.9 * total["planted"] > 50


def test_nodes_in_the_neck_are_kept_and_the_brain_is_not(fdg_scan):
    found = coseg.detect(fdg_scan.study())
    mask = all_lesions(found)
    assert all(share_a_voxel(lesion, mask) for lesion in fdg_scan.planted())
    assert evaluation(mask, fdg_scan.lesions).false_positive_ml <= 20
    (brain,) = (spot for spot in found.set_aside if spot.reason == "brain" and spot.volume_ml > 100)
    assert dice(brain.region, Volume(fdg_scan.organs.array == BRAIN, fdg_scan.organs.grid)) > 0.7
    assert found.total_ml == pytest.approx(volume_ml(mask))


def test_a_view_without_telling_organs_is_unsure_and_can_be_overruled(fdg_scan):
    study = fdg_scan.view(-2000, -250).study()
    assert "unsure" in str(coseg.detect(study).tracer_call)
    assert coseg.detect(study, tracer="psma").tracer_call == TracerCall("PSMA", "user")
    with pytest.raises(coseg.InputError, match="FDG, PSMA"):
        coseg.detect(study, tracer="FLT")


@pytest.mark.parametrize(
    ("names", "half_life_s", "expected"),
    [
        ("Ga68-PSMA-11", 4057, ("PSMA", "DICOM header", True)),
        ("Piflufolastat F^18^", 6586, ("PSMA", "DICOM header", True)),
        ("Fludeoxyglucose", 6586, ("FDG", "DICOM header", False)),
        ("FDG -- fluorodeoxyglucose", 4057, ("PSMA", "uptake pattern", False)),
        ("DOTATATE", 4057, ("PSMA", "uptake pattern", False)),
        ("", None, ("PSMA", "uptake pattern", True)),
    ],
)
def test_the_header_against_a_picture_of_psma(names, half_life_s, expected):
    call = with_header(TracerCall("PSMA", "uptake pattern"), names, half_life_s)
    assert (call.name, call.source, call.sure) == expected


def test_hills_part_at_a_deep_dip_only():
    pet = Volume(np.array([[[4, 9, 8, 10, 5, 7, 4, 0, 6]]], np.float32), centered_grid((9, 1, 1), 1))
    assert [hill.uptake.tolist() for hill in find_hills(pet, pet.array > 1)] == [[10, 9, 8, 5, 4], [7, 4], [6]]


def test_lesions_beyond_the_ct_are_contoured_on_pet_alone(fdg_scan, tmp_path):
    found = coseg.detect(replace(fdg_scan, ct=fdg_scan.view(-2000, 230).ct).study(with_ct=True))
    assert {lesion.anatomy_mask is None for lesion in found.lesions} == {True, False}
    assert "only the PET contours" in coseg.save_detection(found, tmp_path).warnings[0]
    assert np.array_equal(Volume.of(sitk.ReadImage(tmp_path / "pet_mask.nii.gz")).array, all_lesions(found).array)


def test_the_command_writes_results_and_applies_a_review(found, tmp_path, capsys):
    command = ["detect", "--pet", str(REAL_SCAN), "--anatomy-series", "none", "--out", str(tmp_path)]
    assert main([*command, "--restore", "1"]) == 0
    assert "FDG, from the DICOM header" in capsys.readouterr().out
    total_ml = json.loads((tmp_path / "detection.json").read_text())["total_volume_ml"]
    assert total_ml == pytest.approx(found.restore(found.set_aside[0]).total_ml)
    rows = csv.DictReader((tmp_path / "lesions.csv").read_text().splitlines())
    assert sum(float(row["pet_volume_ml"]) for row in rows) == pytest.approx(total_ml, rel=1e-4)
    assert (tmp_path / "rtstruct.dcm").exists() and (tmp_path / "mip.png").exists()
    assert main(command) == 2

    assert main([*command, "--overwrite", "--remove", *map(str, range(1, len(found.lesions) + 1))]) == 0
    mask = sitk.ReadImage(tmp_path / "pet_mask.nii.gz")
    assert Grid.of(mask).shape == Grid.of(found.study.pet).shape and not Volume.of(mask).array.any()
    assert not (tmp_path / "rtstruct.dcm").exists()


@pytest.mark.parametrize(("value", "size_mm", "message"), [(0, 200, "no uptake"), (1, 20, "no human body")])
def test_what_is_no_body_is_refused(value, size_mm, message):
    grid = centered_grid([size_mm] * 3, size_mm / 20)
    with pytest.raises(coseg.InputError, match=message):
        coseg.detect(coseg.Study(Volume(np.full(grid.shape, value, np.float32), grid).to_image()))


def test_autopets_false_volumes():
    grid = centered_grid((100, 100, 100), 10)  # a voxel is 1 mL
    mask, truth = np.zeros((2, *grid.shape), np.uint8)
    truth[1, 1, 1] = mask[1, 1, 1] = mask[1, 2, 2] = 1  # an edge joins
    mask[2, 3, 3] = mask[7, 7, 5:7] = 1  # a corner does not
    truth[7, 7, 7:] = truth[5, 1, 1] = 1  # touching is not sharing
    images = [Volume(array, grid).to_image() for array in (mask, truth)]
    result = coseg.evaluate(*images)
    assert (result.dice, result.false_positive_ml, result.false_negative_ml) == pytest.approx((0.2, 3, 4))
    healthy = coseg.evaluate(images[0], images[1] * 0)
    assert healthy.false_positive_ml == pytest.approx(5) and np.isnan(healthy.false_negative_ml)


def test_a_tumour_with_a_small_hot_part_is_contoured_whole(data, cases):
    found = coseg.detect(coseg.load(data / cases["STS_039"]["pet"], pet_units="SUVbw"))
    assert dice(all_lesions(found), Volume.of(sitk.ReadImage(data / cases["STS_039"]["anatomy_truth"]))) > 0.6


def test_a_spot_among_hot_organs_does_not_take_the_abdomen(data):
    scan = simulate(organ_maps()[9], "PSMA", [100, 9, 4], neck_nodes=4).view(*VIEWS["abdomen and pelvis"])
    assert coseg.detect(scan.study()).total_ml < volume_ml(scan.lesions) + 200


@pytest.mark.parametrize("name", ["STS_003", "STS_015", "STS_027", "STS_037"])
def test_a_sarcoma_in_a_limb_is_taken_for_no_organ(data, cases, name):
    found = coseg.detect(coseg.load(data / cases[name]["pet"], pet_units="SUVbw"))
    assert found.lesions and {spot.reason for spot in found.set_aside} <= {"small and faint", "no clear outline"}
    assert not found.tracer_call.sure


@pytest.mark.parametrize(("scale", "blur_mm"), [(0.8, 0), (1.3, 0), (1, 3)])
def test_the_real_scan_as_another_scanner_might_show_it(real, scale, blur_mm):
    """At half the slice thickness and with other noise, which moves faint spots across the level."""
    pet = sitk.SmoothingRecursiveGaussian(real[0].pet, blur_mm) if blur_mm else real[0].pet
    pet = Volume.of(sitk.Expand(pet, (1, 1, 2)))
    noise = np.random.default_rng(0).normal(scale, 0.12, pet.grid.shape).astype(np.float32)
    found = coseg.detect(coseg.load(Volume(pet.array * noise, pet.grid).to_image(), pet_units="SUVbw"))
    result = evaluation(all_lesions(found), real[1])
    assert result.dice > 0.6 and result.false_positive_ml <= 20
