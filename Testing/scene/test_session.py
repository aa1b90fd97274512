import threading
from dataclasses import replace

import pytest
import slicer

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, ras_to_lps
from PETCTCoSegLib.scene.lesions import EditedError
from PETCTCoSegLib.scene.preview import Preview
from PETCTCoSegLib.scene.tools import Tools


@pytest.fixture
def accepted(listed, session, scan, settle):
    session.seed(scan.spheres)
    settle(session)
    session.accept()
    return listed.rows()[0].lesion


def test_a_preview_is_written_only_when_accepted(listed, session, scan, settle, voxels):
    session.seed(coseg.Click(scan.big_ras))
    assert "still being computed" in session.why_not_accept()
    settle(session)
    preview = session.lesion
    assert not listed.rows()

    session.accept()

    (row,) = listed.rows()
    assert voxels(row.lesion.anatomy) == voxels(preview.anatomy_mask)
    assert row.anatomy_ml == pytest.approx(11.5, rel=0.15)
    assert session.recipe.prompt is None


def test_a_click_on_air_gives_a_reason_and_keeps_the_preview(session, scan, settle):
    session.seed(coseg.Click(scan.big_ras))
    settle(session)
    preview = session.lesion

    session.seed(coseg.Click(scan.air_ras))
    settle(session)

    assert session.problem
    assert session.lesion is preview
    assert session.recipe.prompt == coseg.Click(scan.big_ras)


def test_undo_steps_back_through_corrections_and_cancel(session, scan, settle, voxels):
    session.seed(scan.spheres)
    settle(session)
    plain = voxels(session.lesion.anatomy_mask)
    session.correct((34, -10, 8), include=False)
    session.correct((24, -10, 26), include=True)
    settle(session)
    mask = Volume.of(session.lesion.anatomy_mask)
    assert (mask.at(ras_to_lps((34, -10, 8))), mask.at(ras_to_lps((24, -10, 26)))) == (0, 1)

    session.cancel()
    assert session.lesion is None
    for _step in range(3):
        session.undo()
    settle(session)

    assert voxels(session.lesion.anatomy_mask) == plain


def test_looseness_and_split_do_not_carry_over_to_the_next_lesion(session, scan, settle):
    session.seed(scan.spheres)
    session.adjust(method="threshold", settings=coseg.Settings(looseness=0.5, split=True, percent=50))
    settle(session)
    session.accept()
    assert (session.recipe.method, session.recipe.settings) == ("threshold", coseg.Settings(percent=50))


def test_undoing_accept_reopens_the_preview(listed, session, accepted, scan, settle):
    session.undo()
    settle(session)
    assert not listed.rows()
    assert session.lesion is not None
    assert session.recipe.prompt == scan.spheres


def test_undo_never_takes_hand_edits(listed, session, accepted, edit_by_hand):
    edit_by_hand(accepted.pet)
    session.undo()
    assert "edited by hand" in session.problem
    assert listed.rows()[0].lesion.edited


def test_redo_replaces_in_place_and_can_be_undone(listed, session, accepted, settle, voxels):
    before = voxels(accepted.anatomy)
    listed.rename(accepted, "Primary")
    accepted.pet.vtk.SetColor(1, 0, 0)

    listed.redo(accepted)
    assert Tools(session).hint().startswith("Redoing Primary.")
    session.adjust(settings=replace(session.recipe.settings, looseness=1))
    settle(session)
    session.accept()

    (row,) = listed.rows()
    assert (row.lesion.name, row.lesion.pet.vtk.GetColor()) == ("Primary", (1, 0, 0))
    assert voxels(row.lesion.anatomy) > before
    session.undo()
    assert voxels(listed.rows()[0].lesion.anatomy) == before


def test_replacing_or_deleting_hand_edits_needs_consent(listed, session, accepted, settle, edit_by_hand, voxels):
    listed.redo(accepted)
    settle(session)
    edit_by_hand(accepted.anatomy)
    edited = voxels(accepted.anatomy)

    with pytest.raises(EditedError):
        session.accept()
    with pytest.raises(EditedError):
        listed.delete(accepted)
    listed.delete(accepted, discard_edits=True)
    assert not listed.rows()

    session.undo()
    assert voxels(listed.rows()[0].lesion.anatomy) == edited


def test_names_are_checked(listed, session, accepted, logic, pet, ct, scan):
    logic.segment(pet, ct, scan.small_spheres)
    for name, reason in (("  ", "needs a name"), ("Lesion 2", "Another lesion")):
        listed.rename(accepted, name)
        assert reason in session.problem
    assert accepted.name == "Lesion 1"


def test_a_preview_of_changed_images_is_not_accepted(listed, session, pet, scan, settle):
    session.seed(scan.spheres)
    settle(session)
    pet.SetOrigin(*(value + 3 for value in pet.GetOrigin()))

    session.accept()
    settle(session)
    assert "has changed" in session.problem
    assert not listed.rows()

    session.accept()
    assert len(listed.rows()) == 1


@pytest.mark.parametrize("event", ["PET deleted", "scene closed"])
def test_losing_the_pet_in_mid_run_leaves_nothing_behind(scene, session, pet, scan, settle, event):
    Preview(session)
    gate = threading.Event()
    session.runner.start("", lambda _progress: gate.wait(10), print, print)  # keeps the contour from finishing early
    session.runner.poll()
    session.seed(scan.spheres)
    session.runner.poll()
    assert session.busy

    scene.RemoveNode(pet) if event == "PET deleted" else scene.Clear(0)
    gate.set()
    settle(session)

    assert (session.pet, session.lesion, session.recipe.prompt) == (None, None, None)
    assert not scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")
    assert not slicer.util.getNodes("PETCTCoSeg*", scene)
    session.accept()
    assert session.problem == "Load or choose a PET first."


def test_deleting_the_ct_in_mid_run_goes_on_with_pet_alone(scene, session, ct, scan, settle, voxels):
    session.seed(scan.spheres)
    session.runner.poll()
    scene.RemoveNode(ct)
    settle(session)
    assert session.lesion.anatomy_mask is None
    assert voxels(session.lesion.pet_mask) == voxels(coseg.segment(coseg.load(scan.pet), scan.spheres).pet_mask)


def test_deleting_the_segmentations_in_mid_redo_gives_a_new_lesion(scene, listed, session, accepted, settle):
    listed.redo(accepted)
    for segment in accepted.segments:
        scene.RemoveNode(segment.node)
    settle(session)
    session.accept()
    assert [len(row.lesion.segments) for row in listed.rows()] == [2]
