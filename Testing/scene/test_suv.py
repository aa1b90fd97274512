import zipfile

import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene import display, volumes
from PETCTCoSegLib.scene.choice import ImageChoice
from PETCTCoSegLib.scene.detection import DETECTED_TAG
from PETCTCoSegLib.scene.lesion_list import LesionList
from PETCTCoSegLib.scene.lesions import EditedError
from PETCTCoSegLib.scene.logic import Logic
from PETCTCoSegLib.scene.preparation import Preparation
from Testing.io.scanner import SUV_PER_BQ_ML, Geometry, save, slices

AT_SUV_5 = {"method": "threshold", "settings": coseg.Settings(threshold="suv", suv=5)}


def values(node):
    return volumes.volume_of(node).array


@pytest.fixture
def prepared(workspace, settle):
    def prepare(pet):
        listed = LesionList(workspace)
        listed.session.set_images(pet, None)
        preparation = Preparation(listed.session)
        preparation.advance()
        settle(preparation)
        return listed, preparation

    return prepare


READERS = {
    "plain": (None, "unknown"),
    "already in SUV": (lambda array: array * SUV_PER_BQ_ML, "SUVbw"),
    "SUV truncated to integers": (lambda array: (array * SUV_PER_BQ_ML).astype(np.int16), "SUVbw"),
    "another SUV": (lambda array: array * 0.7 * SUV_PER_BQ_ML, "SUL"),
    "one slope for all slices": (lambda array: array / np.arange(1, 31)[:, None, None], "unknown"),
    "inverted": (lambda array: array.max() - array, "unknown"),
}


@pytest.mark.parametrize("reader", READERS)
def test_suv_does_not_depend_on_who_loaded_the_pet(logic, load_pet, scan, reader):
    as_read, units = READERS[reader]
    pet = load_pet(as_read=as_read)
    volumes.set_pet_units(pet, units)

    record = logic.suv(pet)
    converted = pet.GetImageData().GetMTime()
    logic.segment(pet, None, scan.spheres)

    np.testing.assert_allclose(values(pet), Volume.of(scan.pet).array, atol=SUV_PER_BQ_ML)
    assert pet.GetVoxelValueUnits().GetCodeValue() == "{SUVbw}g/ml"
    assert record.factor == pytest.approx(SUV_PER_BQ_ML)
    assert display.window_of(pet) == (0, 6)
    assert pet.GetImageData().GetMTime() == converted


@pytest.mark.parametrize("name", ["sarcoma-003", "nema-monochrome1", "suv-reference"])
def test_real_series_equal_the_librarys(logic, scene, archive, data, tmp_path, name):
    inside = {"sarcoma-003": "PET/image", "nema-monochrome1": "pet_recon_1", "suv-reference": "DRO/DRO_1_0/PT"}[name]
    with zipfile.ZipFile(data / "dicom" / f"{name}.zip") as packed:
        packed.extractall(tmp_path, [member for member in packed.namelist() if member.startswith(inside)])
    pet, study = archive.load(scene, tmp_path / inside), coseg.load(tmp_path / inside)

    assert logic.suv(pet).units == study.pet_units
    np.testing.assert_array_equal(values(pet), sitk.GetArrayFromImage(study.pet))
    np.testing.assert_allclose(volumes.grid_of(pet).corners(), Volume.of(study.pet).grid.corners(), atol=1e-6)


def test_a_tilted_pet_is_placed_as_the_library_places_it(logic, scene, archive, tmp_path):
    stored = np.random.default_rng(0).integers(0, 999, (8, 12, 10))
    pet = archive.load(scene, save(slices(stored, "PT", Geometry(tilt_degrees=20)), tmp_path))

    logic.suv(pet)
    logic.suv(pet, coseg.SuvInputs(weight_kg=35))

    expected = Volume.of(coseg.load(tmp_path).pet)
    np.testing.assert_allclose(values(pet), expected.array / 2, rtol=1e-5)
    np.testing.assert_allclose(volumes.grid_of(pet).corners(), expected.grid.corners(), atol=1e-6)


def test_a_reopened_scene_is_not_converted_again(logic, archive, load_pet, scan, reopen):
    pet = load_pet()
    logic.suv(pet, coseg.SuvInputs(weight_kg=140, injection_time="10:00"))
    workspace = reopen()
    again, reopened = Logic(workspace), workspace.scene.GetFirstNodeByName("PT")

    assert not workspace.suv.is_due(reopened)
    assert again.suv(reopened) == logic.suv(pet)
    np.testing.assert_array_equal(values(reopened), values(pet))
    again.suv(reopened, coseg.SuvInputs())
    np.testing.assert_allclose(values(reopened), Volume.of(scan.pet).array, atol=SUV_PER_BQ_ML)

    archive.files.clear()
    assert again.suv(reopened).units == "SUVbw"
    with pytest.raises(coseg.InputError, match="not in the DICOM database"):
        again.suv(reopened, coseg.SuvInputs(weight_kg=60))


def test_a_scene_saved_without_its_volumes_does_not_show_bq_ml_as_suv(logic, load_pet):
    pet = load_pet()
    native = values(pet).copy()
    logic.suv(pet, coseg.SuvInputs(weight_kg=35))
    volumes.set_volume(pet, Volume(native, volumes.grid_of(pet)))

    logic.suv(pet)

    np.testing.assert_allclose(values(pet), native * SUV_PER_BQ_ML / 2, rtol=1e-6)


def test_bq_ml_is_never_shown_as_suv(logic, load_pet, prepared, scan, settle):
    pet = load_pet(PatientWeight=None, as_read=lambda array: array * SUV_PER_BQ_ML)
    volumes.set_pet_units(pet, "SUVbw")
    _listed, preparation = prepared(pet)

    assert preparation.units().title == "Units: Bq/mL, no SUV"
    assert "Patient's Weight (0010,1030) is missing. Enter the weight." in preparation.units().problem
    assert display.window_of(pet)[1] > 1000
    with pytest.raises(coseg.InputError, match="cannot be relabelled"):
        logic.set_pet_units(pet, "SUVbw")
    with pytest.raises(coseg.InputError, match="SUV"):
        logic.segment(pet, None, scan.spheres, **AT_SUV_5)

    preparation.enter({"weight_kg": "70", "dose_mbq": ""})
    settle(preparation)

    assert (preparation.units().title, preparation.units().problem) == ("Units: SUVbw, from entered values", "")
    assert "Weight 70 kg, as entered." in preparation.units().details
    assert display.window_of(pet) == (0, 6)
    np.testing.assert_allclose(values(pet), Volume.of(scan.pet).array, atol=SUV_PER_BQ_ML)


@pytest.mark.parametrize("texts", [{"weight_kg": "70,5"}, {"weight_kg": "70000"}, {"injection_time": "ten"}])
def test_a_bad_entry_is_refused_and_changes_nothing(load_pet, prepared, settle, texts):
    pet = load_pet()
    _listed, preparation = prepared(pet)
    before = values(pet).copy()

    preparation.enter(texts)
    settle(preparation)

    assert " must " in preparation.units().problem
    np.testing.assert_array_equal(values(pet), before)


def test_nothing_is_stale_after_the_dose_is_edited_or_after_undo(logic, load_pet, prepared, scan, settle, voxels):
    def expected_with(dose_mbq):
        study = coseg.load(scan.pet * (300 / dose_mbq), None, "SUVbw")
        return voxels(coseg.segment(study, scan.spheres, **AT_SUV_5).pet_mask)

    pet = load_pet()
    listed, _preparation = prepared(pet)
    session = listed.session
    session.adjust(**AT_SUV_5)
    session.seed(scan.spheres)
    settle(session)
    session.accept()
    (first,) = listed.rows()
    listed.delete(first.lesion)

    logic.suv(pet, coseg.SuvInputs(dose_mbq=450))
    session.undo()
    (restored,) = listed.rows()
    assert restored.pet_ml == first.pet_ml
    assert "The SUV has changed" in restored.lesion.warnings[0]

    session.undo()
    settle(session)
    assert listed.rows() == []
    assert voxels(session.lesion.pet_mask) == expected_with(dose_mbq=450)

    logic.suv(pet, coseg.SuvInputs(dose_mbq=200))
    settle(session)
    assert voxels(session.lesion.pet_mask) == expected_with(dose_mbq=200)
    session.accept()
    assert listed.rows()[0].pet_ml > first.pet_ml
    assert listed.rows()[0].lesion.changes == []


def test_only_lesions_that_rest_on_suv_are_flagged_when_it_changes(logic, load_pet, scan):
    pet = load_pet()
    logic.segment(pet, None, scan.spheres)
    logic.segment(pet, None, scan.small_spheres)
    clicked, found = logic.lesions(pet)
    found.pet.vtk.SetTag(DETECTED_TAG, "")

    logic.suv(pet, coseg.SuvInputs(weight_kg=80))
    assert (clicked.changes, found.changes) == ([], ["The SUV has changed since this was found. Search again."])

    logic.suv(pet, coseg.SuvInputs())
    assert found.changes == []


def test_a_pet_that_the_user_edited_is_replaced_only_on_request(logic, load_pet):
    pet = load_pet()
    values(pet)[10:14, 10:14, 10:14] = 0
    edited = values(pet).copy()

    assert "were changed since it was loaded" in logic.suv(pet).problem
    assert volumes.pet_units(pet) == "unknown"
    with pytest.raises(EditedError):
        logic.suv(pet, coseg.SuvInputs(weight_kg=70))
    np.testing.assert_array_equal(values(pet), edited)
    assert logic.suv(pet, coseg.SuvInputs(), discard_edits=True).units == "SUVbw"
    assert values(pet)[10:14, 10:14, 10:14].all()


@pytest.mark.parametrize("order", [1, -1], ids=["corrected first", "corrected last"])
def test_the_corrected_series_is_picked_in_either_order(logic, workspace, load_pet, order):
    session = LesionList(workspace).session
    choice, pets = ImageChoice(session), {}
    for corrections in (["DECY", "ATTN"], ["DECY"])[::order]:
        pets["ATTN" in corrections] = load_pet(CorrectedImage=corrections)
        choice.guess()
        logic.suv(session.pet)

    assert session.pet is pets[True]
    assert logic.suv(pets[True]).factor == pytest.approx(SUV_PER_BQ_ML)
    assert "does not list attenuation correction" in logic.suv(pets[False]).problem
    assert volumes.pet_units(pets[False]) == "Bq/mL"


def test_units_are_named_even_where_slicer_has_no_code_for_them(load_pet, prepared, pet):
    assert prepared(load_pet(Units="CNTS"))[1].units().title == "Units: counts, no SUV"
    volumes.set_pet_units(pet, "unknown")
    assert prepared(pet)[1].units().title == "Units: unknown, no SUV"
