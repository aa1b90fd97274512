import numpy as np
import pytest
import slicer
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, lps_to_ras
from PETCTCoSegLib.image.transforms import move_points
from PETCTCoSegLib.registration.methods import register
from PETCTCoSegLib.scene import frames, pairing, volumes
from PETCTCoSegLib.scene.alignment import State
from PETCTCoSegLib.scene.lesion_list import LesionList
from PETCTCoSegLib.scene.logic import Logic
from PETCTCoSegLib.scene.nodes import nodes_of
from PETCTCoSegLib.scene.preparation import Preparation
from PETCTCoSegLib.scene.samples import add_volume
from Testing.io.scanner import save_image
from Testing.registration.motion import displaced, simulated_pet
from Testing.registration.test_registration import PET_GRID, TUMOUR, body

TUMOUR_RAS = lps_to_ras(TUMOUR)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """A CT, and a PET in another frame of reference, with its tumour's place."""
    folder, (ct, tumour) = tmp_path_factory.mktemp("apart"), body()
    pet, tumour_lps = displaced(
        simulated_pet(ct, tumour, PET_GRID, np.random.default_rng(0)), TUMOUR, np.random.default_rng(1)
    )
    save_image(pet, "PT", folder / "pet", 0.001, Units="GML", FrameOfReferenceUID="2.25.3", StudyInstanceUID="2.25.4")
    save_image(ct, "CT", folder / "ct")
    return folder, lps_to_ras(tumour_lps)


@pytest.fixture
def apart(scene, archive, series):
    folder, tumour_ras = series
    return archive.load(scene, folder / "pet"), archive.load(scene, folder / "ct"), tumour_ras


@pytest.fixture
def opened(workspace):
    def open_pair(pet, anatomy):
        session = LesionList(workspace).session
        session.set_images(pet, anatomy)
        return session, Preparation(session)

    return open_pair


def run(preparation):
    preparation.advance()
    while preparation.busy:
        preparation.runner.poll(None)
        preparation.advance()


def miss_mm(point_on_pet, pet, anatomy, expected=TUMOUR_RAS):
    return np.linalg.norm(frames.move(point_on_pet, pet, anatomy) - expected)


def shifted(scene, node, shift_mm):
    matrix = np.eye(4)
    matrix[:3, 3] = shift_mm
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def test_different_frames_are_registered_unasked_and_undo_holds(scene, apart, opened, settle, world_center, reopen):
    pet, ct, tumour = apart
    assert pairing.guess_anatomy(pet) is ct
    session, preparation = opened(pet, ct)

    run(preparation)

    assert miss_mm(tumour, pet, ct) < 2
    assert preparation.alignment().title == "Alignment: registered"
    assert "registered rigidly" in preparation.alignment().details
    session.seed(coseg.Spheres(tumour, 5, 22))
    settle(session)
    session.accept()
    (lesion,) = Logic(session.workspace).lesions(pet)
    for segment in lesion.segments:
        assert np.linalg.norm(world_center(segment) - TUMOUR_RAS) < 2
    assert lesion.changes == []

    preparation.undo()
    run(preparation)

    assert nodes_of(scene, "vtkMRMLTransformNode") == []
    assert np.linalg.norm(world_center(lesion.pet) - tumour) < 2
    assert "has moved against" in lesion.warnings[0]
    session.seed(coseg.Click(tumour))
    assert "are not registered" in session.problem
    again = reopen()
    assert not again.alignments.is_due(*map(again.scene.GetFirstNodeByName, ("PT", "CT")))


def test_the_console_registers_too_and_takes_points_as_they_were_shown(logic, apart, world_center, caplog):
    pet, ct, tumour = apart

    logic.segment(pet, ct, coseg.Spheres(tumour, 5, 22))

    assert np.linalg.norm(world_center(logic.lesions(pet)[0].anatomy) - TUMOUR_RAS) < 2
    assert "registered rigidly" in caplog.text


def test_cancel_applies_nothing_and_the_images_can_be_taken_as_loaded(logic, scene, apart, opened):
    pet, ct, tumour = apart
    logic.suv(pet)
    _session, preparation = opened(pet, ct)
    preparation.advance()
    preparation.runner.poll()

    preparation.runner.cancel()
    run(preparation)

    assert nodes_of(scene, "vtkMRMLTransformNode") == []
    assert preparation.alignment().problem.startswith("Cancelled.")
    preparation.register("none")
    run(preparation)
    assert preparation.alignment().title == "Alignment: as loaded"
    assert (preparation.alignment().problem, miss_mm(tumour, pet, ct, tumour)) == ("", 0)


def test_a_failure_is_reported_and_not_applied(scene, archive, apart, opened, tmp_path):
    noise = Volume(np.random.default_rng(0).gamma(2, size=PET_GRID.shape), PET_GRID).to_image()
    pet = archive.load(scene, save_image(noise, "PT", tmp_path, 0.001, FrameOfReferenceUID="2.25.9"))
    _session, preparation = opened(pet, apart[1])

    run(preparation)

    assert "Registration failed, and was not applied" in preparation.alignment().problem
    assert nodes_of(scene, "vtkMRMLTransformNode") == []


def test_a_result_for_images_that_were_moved_meanwhile_is_not_applied(logic, scene, apart, opened):
    pet, ct, _tumour = apart
    logic.suv(pet)
    _session, preparation = opened(pet, ct)
    preparation.advance()
    own = shifted(scene, pet, (1, 2, 3))

    run(preparation)

    assert pet.GetParentTransformNode() is own
    assert "changed during the registration" in preparation.alignment().problem


@pytest.mark.parametrize("moved", [0, 1], ids=["PET", "CT"])
def test_the_users_own_transform_is_respected(logic, workspace, scene, apart, moved):
    pet, ct, tumour = apart
    own = shifted(scene, apart[moved], (3, 0, -4))

    logic.prepare(pet, ct)
    assert nodes_of(scene, "vtkMRMLTransformNode") == [own]

    logic.register(pet, ct)
    assert miss_mm(tumour, pet, ct) < 2
    logic.undo_registration(pet)
    assert apart[moved].GetParentTransformNode() is own

    apart[moved].HardenTransform()
    assert workspace.alignments.state(pet, ct) is State.BY_USER


def test_a_registration_is_set_aside_while_the_pets_own_ct_is_in_use(logic, scene, archive, apart, tmp_path):
    pet, other, tumour = apart
    own_ct = archive.load(
        scene, save_image(body()[0], "CT", tmp_path, FrameOfReferenceUID="2.25.3", StudyInstanceUID="2.25.4")
    )
    transform = logic.register(pet, other)
    assert pairing.guess_anatomy(pet) is own_ct

    logic.prepare(pet, own_ct)
    assert miss_mm(tumour, pet, own_ct, tumour) == 0

    logic.prepare(pet, other)
    assert pet.GetParentTransformNode() is transform


def test_a_tilted_ct_is_registered_and_contoured_where_it_is_shown(logic, scene, apart, world_center):
    pet, _ct, tumour = apart
    straight = Volume.of(body()[0])
    steps = straight.grid.steps + np.outer((0, 0.6, 0), (1, 0, 0))
    grid = Grid(straight.grid.shape, straight.grid.origin - (0, 24, 0), steps)
    places = straight.grid.to_index(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)))
    values = ndimage.map_coordinates(straight.array, np.moveaxis(places, -1, 0), order=1, mode="nearest")
    ct = add_volume(scene, "tilted", Volume(values, grid))

    logic.register(pet, ct)
    logic.segment(pet, ct, coseg.Spheres(TUMOUR_RAS, 5, 22))

    assert miss_mm(tumour, pet, None) < 2
    assert np.linalg.norm(world_center(logic.lesions(pet)[0].anatomy) - TUMOUR_RAS) < 2
    np.testing.assert_allclose(frames.move_lps(volumes.grid_of(ct).corners(), ct, None), grid.corners(), atol=1e-6)
    assert "registered rigidly" in logic.alignment(pet, ct)


def test_a_warp_in_slicer_is_the_librarys_also_after_reopening(logic, scene, reopen):
    ct, tumour = body(lung=False)
    straight = Volume.of(simulated_pet(ct, tumour, PET_GRID, np.random.default_rng(0)))
    bent = np.concatenate([straight.array[:20], np.roll(straight.array[20:], 2, axis=2)])
    pet_image, _tumour = displaced(Volume(bent, PET_GRID).to_image(), TUMOUR, np.random.default_rng(1))
    pet, anatomy = add_volume(scene, "pet", Volume.of(pet_image)), add_volume(scene, "ct", Volume.of(ct))
    points = volumes.grid_of(pet).to_lps(np.argwhere(bent > 0.2)[::50])
    expected = move_points(register(pet_image, ct, "locally-affine").transform, points)

    warp = logic.register(pet, anatomy, "locally-affine")

    assert np.abs(frames.move_lps(points, warp, anatomy) - expected).max() > 3
    reopened = reopen().scene
    for node in (pet, reopened.GetFirstNodeByName("pet")):
        assert np.abs(frames.move_lps(points, node, None) - expected).max() < 0.5
    logic.undo_registration(pet)
    assert nodes_of(scene, "vtkMRMLTransformNode") == []


def test_one_lesion_is_aligned_on_top_of_the_users_transform(scene, opened, settle):
    on_pet = TUMOUR + np.array([2, -3, 13])
    pet = add_volume(scene, "pet", Volume.of(simulated_pet(*body(on_pet), PET_GRID, np.random.default_rng(0))))
    ct, own = add_volume(scene, "ct", Volume.of(body()[0])), shifted(scene, pet, (1, 0, 0))
    session, preparation = opened(pet, ct)
    assert "Click the lesion first" in preparation.why_not_align_lesion()
    session.seed(coseg.Click(lps_to_ras(on_pet)))
    settle(session)

    preparation.align_lesion()
    run(preparation)
    settle(session)

    assert miss_mm(lps_to_ras(on_pet), pet, ct) < 2
    assert miss_mm((50, 0, -30), pet, ct, (51, 0, -30)) < 0.01
    mask = Volume.of(session.lesion.anatomy_mask)
    assert np.linalg.norm(mask.grid.to_lps(np.argwhere(mask.array)).mean(axis=0) - TUMOUR) < 2
    preparation.undo()
    assert pet.GetParentTransformNode() is own


@pytest.mark.parametrize("difference", [{"PatientID": "MRN0815"}, {"PatientBirthDate": "19700101"}])
def test_different_patients_are_refused(logic, scene, archive, load_pet, scan, tmp_path, difference):
    pet = load_pet()
    ct = archive.load(scene, save_image(scan.ct, "CT", tmp_path / "ct", StudyInstanceUID="2.25.7", **difference))
    if "PatientID" in difference:
        archive.files.clear()

    for attempt in (lambda: logic.segment(pet, ct, scan.spheres), lambda: logic.register(pet, ct)):
        with pytest.raises(coseg.InputError, match="different patients") as refusal:
            attempt()
        assert "MRN" not in str(refusal.value)
