"""The whole-body page's behaviour, on a simulated body."""

import re
import zipfile

import numpy as np
import pytest

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene import lesions, volumes
from PETCTCoSegLib.scene.contouring import Workspace
from PETCTCoSegLib.scene.detection import summary_of
from PETCTCoSegLib.scene.lesion_list import LesionList
from PETCTCoSegLib.scene.logic import Logic
from PETCTCoSegLib.scene.samples import add_volume
from PETCTCoSegLib.scene.whole_body import WholeBody
from Testing.wholebody.bodies import organ_maps, simulate
from Testing.wholebody.scoring import REAL_SCAN


@pytest.fixture(scope="module")
def body_scan(data):
    return simulate(organ_maps()[3], "FDG", seed=5, lesions=3, voxel_mm=4, radius_mm=(10, 16))


@pytest.fixture
def body(scene, workspace, body_scan):
    pet, ct = add_volume(scene, "pet", body_scan.pet), add_volume(scene, "ct", body_scan.ct)
    volumes.set_pet_units(pet, "SUVbw")
    whole = WholeBody(LesionList(workspace))
    whole.session.set_images(pet, ct)
    search(whole)
    return whole


def search(body, **choices):
    body.search(**choices)
    body.runner.poll(None)
    assert body.session.problem == ""


def test_the_page_and_the_console_list_what_the_library_finds(body, body_scan, logic):
    found = coseg.detect(body_scan.study(with_ct=True))
    rows = body.lesion_rows()
    assert len(rows) == len(found.lesions) >= 3 and all(row.lesion.anatomy for row in rows)
    assert [row.name for row in rows] == [f"Lesion {number}" for number in range(1, len(rows) + 1)]
    assert body.total_ml() == pytest.approx(found.total_ml)
    assert sorted(row.name for row in body.set_aside_rows()) == sorted(spot.reason for spot in found.set_aside)
    assert summary_of(body.session.pet) == (str(found.tracer_call), True)

    logic.detect(body.session.pet, None, tracer="FDG")
    assert len(body.lesion_rows()) == len(rows) and summary_of(body.session.pet)[0] == "FDG, from the user."


def test_a_removed_lesion_comes_back_with_its_edits(body, voxels, edit_by_hand):
    first, total_ml = body.lesion_rows()[0], body.total_ml()
    edit_by_hand(first.lesion.anatomy)
    before = [voxels(segment) for segment in first.lesion.segments]
    body.remove(first.lesion)
    assert body.total_ml() == pytest.approx(total_ml - first.volume_ml)
    removed = body.set_aside_rows()[0]
    assert removed.name == "removed by the reader"

    body.restore(removed.lesion)
    again = body.lesion_rows()[0].lesion
    assert (again.name, again.edited, [voxels(segment) for segment in again.segments]) == ("Lesion 1", True, before)


def test_restoring_an_organ_adds_its_volume_and_can_be_undone(body):
    total_ml, brain = body.total_ml(), next(row for row in body.set_aside_rows() if row.name == "brain")
    body.restore(brain.lesion)
    assert body.total_ml() == pytest.approx(total_ml + brain.volume_ml)
    body.session.undo()
    assert body.total_ml() == pytest.approx(total_ml)
    assert brain.volume_ml in [row.volume_ml for row in body.set_aside_rows() if row.name == "brain"]


def test_searching_again_keeps_the_readers_decisions(body, edit_by_hand):
    rows, spots = body.lesion_rows(), len(body.set_aside_rows())
    body.remove(rows[0].lesion)
    edit_by_hand(rows[1].lesion.pet)
    total_ml = body.total_ml()
    search(body)
    assert (len(body.lesion_rows()), len(body.set_aside_rows())) == (len(rows) - 1, spots + 1)
    assert body.total_ml() == pytest.approx(total_ml) and lesions.find(body.session.pet, rows[1].lesion.id).edited


def test_a_cancelled_or_outdated_search_changes_nothing(body):
    rows = body.lesion_rows()
    body.search(preset="suv4")
    body.runner.cancel()
    assert body.lesion_rows() == rows

    body.search(preset="suv4")
    body.session.pet.SetOrigin(np.add(body.session.pet.GetOrigin(), 5))
    body.runner.poll(None)
    assert "changed during the search" in body.session.problem
    assert {row.lesion.id for row in body.lesion_rows()} == {row.lesion.id for row in rows}


def test_the_tracer_is_read_from_the_files_of_a_dicom_pet(scene, data, tmp_path):
    with zipfile.ZipFile(REAL_SCAN) as archive:
        file = archive.extract(next(name for name in archive.namelist() if re.search(r"PET/image/.+", name)), tmp_path)
    pet = add_volume(scene, "pet", Volume.of(coseg.load(REAL_SCAN, anatomy_series="none").pet))
    volumes.set_pet_units(pet, "SUVbw")
    pet.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    workspace = Workspace(scene, file_of_instance={"1.2.3": file}.get)
    assert Logic(workspace).detect(pet).tracer_call.source == "DICOM header"
    workspace.close()
