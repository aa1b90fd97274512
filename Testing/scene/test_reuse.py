"""A click must not pay for the scan, or for the other lesions. What is kept to that end must never be stale."""

import numpy as np
import pytest
import slicer
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene import contours, gathering, layers, lesions, masks, volumes
from PETCTCoSegLib.scene.obstacles import Obstacle
from PETCTCoSegLib.scene.preparation import Preparation
from PETCTCoSegLib.scene.recipe import Recipe
from PETCTCoSegLib.scene.whole_body import WholeBody


@pytest.fixture
def both(logic, pet, ct, scan):
    for spheres in (scan.spheres, scan.small_spheres):
        logic.segment(pet, ct, spheres)
    return logic.lesions(pet)


@pytest.fixture
def save(scene, tmp_path):
    def write():
        assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))

    return write


def test_the_study_reads_the_nodes_own_voxels_and_cannot_write_them(workspace, pet, ct):
    study = workspace.studies.loader(pet, ct)()

    for image, node in ((study.pet, pet), (study.anatomy, ct)):
        assert np.shares_memory(Volume.of(image).array, slicer.util.arrayFromVolume(node))
        assert not Volume.of(image).array.flags.writeable and slicer.util.arrayFromVolume(node).flags.writeable


@pytest.mark.parametrize("shape", [(30, 30, 35), (200, 200, 200)])
def test_running_work_keeps_its_voxels_when_the_node_gets_others(workspace, scene, pet, scan, shape):
    lent = Volume.of(workspace.studies.loader(pet, None)().pet).array

    slicer.util.updateVolumeFromArray(pet, np.full(shape, -1, lent.dtype))
    scene.Clear(0)

    np.testing.assert_array_equal(lent, Volume.of(scan.pet).array)


def test_a_missing_voxel_is_filled_for_the_engine_and_not_in_the_node(logic, pet, scan):
    slicer.util.arrayFromVolume(pet)[3, 4, 5] = np.nan
    slicer.util.arrayFromVolumeModified(pet)
    logic.segment(pet, None, scan.spheres)
    assert "1 NaN" in logic.lesions(pet)[0].warnings[-1] and np.isnan(slicer.util.arrayFromVolume(pet)[3, 4, 5])


def test_the_study_is_ready_before_the_first_click_and_a_bad_pair_waits_for_it(workspace, session, pet, ct):
    preparation = Preparation(session)
    for images, loaded in (((pet, ct), 1), ((ct, pet), 0)):
        session.set_images(*images)
        preparation.advance()
        preparation.head_start.runner.poll(None)
        assert workspace.studies.loader(*images).cache_info().currsize == loaded
        assert not session.problem
        preparation.advance()
        assert not preparation.head_start.runner.working


def test_the_engine_is_given_the_same_lesions_until_their_voxels_change(workspace, pet, ct, both, save, edit_by_hand):
    def given_to_engine(lesions):
        return workspace.obstacles.as_lesions([Obstacle.of_lesion(lesion) for lesion in lesions], pet, ct)

    first, second = given_to_engine(both)
    save()
    assert both[0].pet.node.GetSegmentation().GetNumberOfLayers() == 1
    assert given_to_engine(both) == [first, second]
    both[0].delete()
    assert given_to_engine(both[1:]) == [second]

    edit_by_hand(both[1].anatomy)
    (edited,) = given_to_engine(both[1:])
    assert Volume.of(edited.anatomy_mask).array.sum() == Volume.of(second.anatomy_mask).array.sum() + 1


def test_saving_the_scene_does_not_spoil_a_preview(logic, listed, session, pet, ct, scan, settle, save, add_ball):
    logic.segment(pet, ct, scan.small_spheres)
    add_ball(pet, (0, 30, 20), 6, node=logic.segmentation(pet, pet))
    session.seed(scan.spheres)
    settle(session)
    save()
    session.accept()
    assert (session.problem, len(listed.rows())) == ("", 2)


def test_rows_are_made_again_only_for_what_changed(listed, scene, pet, both, edit_by_hand):
    body = WholeBody(listed)
    for rows_of in (listed.rows, body.lesion_rows):
        before = rows_of()
        both[0].rename(f"{both[0].name}!")
        after = rows_of()
        assert after[0].name == f"{before[0].name}!" and after[1] is before[1]

    before = listed.rows()[1].pet_ml, body.total_ml()
    edit_by_hand(both[1].pet)
    assert (listed.rows()[1].pet_ml, body.total_ml()) == pytest.approx(np.add(before, 0.048))
    peak = body.lesion_rows()[0].peak
    slicer.util.updateVolumeFromArray(pet, 2 * slicer.util.arrayFromVolume(pet))
    assert body.lesion_rows()[0].peak == 2 * peak

    shift = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    pet.SetAndObserveTransformNodeID(shift.GetID())
    assert not any(row.warnings for row in (*listed.rows(), *body.lesion_rows()))
    shift.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4) + 5 * np.eye(4, k=3)))
    assert all("PET has moved" in row.warnings[0] for row in (*listed.rows(), *body.lesion_rows()))


def test_a_voxel_in_two_lesions_counts_once(listed, both, edit_by_hand):
    body = WholeBody(listed)
    before_ml = body.total_ml()
    for lesion in both:
        edit_by_hand(lesion.pet)
    assert body.total_ml() == pytest.approx(before_ml + 0.048)


def test_removing_from_a_shared_layer_leaves_the_others_whole_and_no_stray_voxel(both, save, voxels):
    save()
    kept = voxels(both[1].pet)

    both[0].delete()

    layer = both[1].pet.vtk.GetRepresentation(masks.LABELMAP)
    assert voxels(both[1].pet) == kept and not both[0].pet.exists
    assert np.count_nonzero(layer.GetPointData().GetScalars()) == len(kept)
    assert both[1].pet.vtk.GetRepresentation(masks.SURFACE).GetNumberOfPoints()


def test_an_edit_of_a_large_layer_is_seen(scene, add_ball, edit_by_hand, voxels):
    large = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    slicer.util.updateVolumeFromArray(large, np.zeros((150, 140, 130), np.uint8))
    one = add_ball(large, (124, 134, 144), 4)
    edit_by_hand(one)
    other = add_ball(large, (50, 60, 70), 3, node=one.node)
    one.node.GetSegmentation().CollapseBinaryLabelmaps(False)
    layer, count = other.vtk.GetRepresentation(masks.LABELMAP), len(voxels(other))
    assert layer.GetNumberOfPoints() > 2e6

    slicer.util.arrayFromSegmentInternalBinaryLabelmap(other.node, other.id)[0, 0, 9] = other.vtk.GetLabelValue()
    layer.Modified()
    assert len(voxels(other)) == count + 1

    kept = voxels(one)
    contours.remove(other)
    assert voxels(one) == kept and np.count_nonzero(layer.GetPointData().GetScalars()) == len(kept)


@pytest.mark.parametrize("count", [20, 280])
def test_many_lesions_share_few_layers_and_keep_every_voxel(logic, pet, add_ball, voxels, reopen, count):
    rng, grid, expected = np.random.default_rng(count), volumes.grid_of(pet), {}
    mine = add_ball(pet, (0, 0, 0), 20, "Mine", contours.ensure_node(pet, pet))
    empty = mine.node.GetSegmentation().AddEmptySegment()
    mine.node.CreateClosedSurfaceRepresentation()
    painted = voxels(mine)
    for corner in rng.permutation(np.argwhere(np.ones((10, 10, 11))))[:count] * 3:
        shape = rng.random((3, 3, 3)) < 0.6
        mask = Volume(shape, grid.crop(tuple(slice(start, start + 3) for start in corner))).to_image()
        stored = lesions.store(pet, None, Recipe(coseg.Click((0, 0, 0))), coseg.Lesion(mask, None))
        expected[stored.name] = voxels(mask)
    overlapping = sum(bool(each & painted) for each in expected.values())
    assert 1 < mine.node.GetSegmentation().GetNumberOfLayers() <= gathering.MOST_LAYERS + overlapping < count
    assert voxels(mine) == painted and masks.read(masks.Segment(mine.node, empty)) is None
    logic.lesion(pet, "Lesion 2").delete()
    del expected["Lesion 2"]

    for node in (pet, reopen().scene.GetFirstNodeByName("pet")):
        found = lesions.lesions_of(node)
        assert {lesion.name: voxels(lesion.pet) for lesion in found} == expected
        assert all(not lesion.edited and lesion.pet.vtk.GetRepresentation(masks.SURFACE) for lesion in found)
        assert masks.same_place(masks.reference_grid(found[0].pet.node), grid)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.tuples(*[st.integers(1, 12)] * 3), st.integers(1, 400), st.floats(0, 0.2), st.integers(0, 99))
def test_boxes_are_scipys(shape, slab_voxels, share, seed):
    rng = np.random.default_rng(seed)
    labels = (rng.integers(1, 9, shape) * (rng.random(shape) < share)).astype(np.uint8)
    expected = {label: box for label, box in enumerate(ndimage.find_objects(labels), start=1) if box}
    assert layers.find_boxes(labels, slab_voxels) == expected
