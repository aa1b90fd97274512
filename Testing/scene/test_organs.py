import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, lps_to_ras, volume_ml
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.scene import contours, masks, transform_nodes
from PETCTCoSegLib.scene.organ_session import OrganSession
from PETCTCoSegLib.scene.samples import add_volume
from Testing.registration.chest import chest


@pytest.fixture(scope="module")
def patient():
    return chest()


@pytest.fixture
def cts(scene, patient):
    return add_volume(scene, "patient", patient.ct), add_volume(scene, "healthy", chest(healthy=True).ct)


def add_segment(image, mask):
    node = image.GetScene().AddNewNodeByClass("vtkMRMLSegmentationNode", "Mine")
    node.SetReferenceImageGeometryParameterFromVolumeNode(image)
    segment = masks.Segment(node, "lung")
    contours.put(segment, contours.new_segment(node, mask, node), with_surface=False)
    return segment


def test_two_cts_give_segments_and_a_transform_that_follow_the_patient(
    scene, logic, cts, patient, world_center, tmp_path
):
    shift, matrix = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
    matrix[2, 3] = 500
    shift.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    cts[0].SetAndObserveTransformNodeID(shift.GetID())

    organ = logic.recover_organ(*cts)

    assert dice(masks.read(organ.lesions), Volume(patient.lesion, patient.ct.grid)) > 0.85
    assert volume_ml(masks.read(organ.whole)) == pytest.approx(organ.volume_ml)
    assert world_center(organ.lesions) == pytest.approx((108, -16, 518), abs=6)
    to_world = vtk.vtkGeneralTransform()
    organ.transform.GetTransformToWorld(to_world)
    assert to_world.TransformPoint(-78, 0, 108) == pytest.approx((-78, 0, 620), abs=8)  # the left apex

    storage, loaded = slicer.vtkMRMLTransformStorageNode(), scene.AddNewNodeByClass("vtkMRMLTransformNode")
    storage.SetFileName(str(tmp_path / "transform.h5"))
    assert storage.WriteData(organ.transform) and storage.ReadData(loaded)
    saved, kept = (node.GetTransformFromParent().TransformPoint(60, 20, 40) for node in (loaded, organ.transform))
    assert saved == pytest.approx(kept, abs=0.01)


def test_a_composite_moves_points_as_the_librarys_does(scene):
    rng = np.random.default_rng(0)
    field = sitk.GetImageFromArray(rng.normal(0, 2, (6, 7, 8, 3)), isVector=True)
    field.SetSpacing((10, 12, 14))
    field.SetDirection((0, -1, 0, 1, 0, 0, 0, 0, 1))
    points = [field.TransformIndexToPhysicalPoint(index) for index in rng.integers(1, 5, (20, 3)).tolist()]
    affine = sitk.AffineTransform((np.eye(3) + rng.normal(0, 0.2, (3, 3))).ravel().tolist(), (5, -9, 30))
    composite = sitk.CompositeTransform([affine, sitk.DisplacementFieldTransform(field)])

    moved = transform_nodes.add_composite(scene, "warp", composite).GetTransformFromParent()

    for point in points:
        expected = lps_to_ras(composite.TransformPoint(point))
        np.testing.assert_allclose(moved.TransformPoint(lps_to_ras(point)), expected, atol=1e-6)


def test_segments_are_taken_and_left_alone_even_across_species(scene, logic, cts, patient):
    mouse = chest(healthy=True, voxel_mm=0.17)
    partial = add_segment(cts[0], patient.partial.trimmed())
    template = add_segment(add_volume(scene, "mouse", mouse.ct), mouse.lungs)
    before = masks.fingerprint(partial)

    organ = logic.recover_organ((partial.node, "lung"), (template.node, "lung"))

    assert dice(masks.read(organ.whole), patient.lungs) > 0.99
    assert masks.fingerprint(partial) == before and len(masks.segments_of(partial.node)) == 1
    apex = organ.transform.GetTransformToParent().TransformPoint(np.multiply((-78, 0, 108), 0.17 / 4))
    assert apex == pytest.approx((-78, 0, 120), abs=8)


def test_bad_choices_are_refused_and_add_nothing(scene, logic, cts, pet):
    empty = add_segment(cts[0], None)
    count = scene.GetNumberOfNodes()
    for chosen, message in (
        ((empty.node, "lung"), "segment is empty"),
        ((empty.node, "liver"), "For liver, give"),
        (None, "Choose a CT"),
        (pet, "grey image"),
        (cts[1], "are the same"),
    ):
        with pytest.raises(coseg.InputError, match=message):
            logic.recover_organ(chosen, cts[1])
    assert scene.GetNumberOfNodes() == count


def test_a_cancelled_or_orphaned_job_adds_nothing(scene, workspace, cts):
    session = OrganSession(workspace)
    session.start(*cts)
    assert session.why_not_start(*cts)
    session.runner.cancel()
    assert (session.warnings(), session.why_not_start(*cts)) == ("Cancelled.", "")

    session.start(*cts)
    scene.RemoveNode(cts[0])
    session.runner.poll(None)
    assert "deleted meanwhile" in session.warnings() and session.summary() == ""
    assert scene.GetFirstNodeByClass("vtkMRMLSegmentationNode") is None
