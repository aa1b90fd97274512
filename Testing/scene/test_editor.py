import numpy as np
import pytest
import slicer

import PETCTCoSegLib as coseg
from PETCTCoSegLib.scene.editor import EditorDestination
from PETCTCoSegLib.scene.masks import Segment, read
from PETCTCoSegLib.scene.session import Session


@pytest.fixture
def editor(app, scene, ct):
    """Slicer's own editor logic, on an empty segment."""
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    logic = slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLScene(scene)
    logic.SetMRMLApplicationLogic(app.app_logic)
    logic.SetSegmentEditorNode(scene.AddNewNodeByClass("vtkMRMLSegmentEditorNode"))
    logic.SetSegmentationNode(node)
    logic.SetSourceVolumeNode(ct)
    logic.SetCurrentSegmentID(node.GetSegmentation().AddEmptySegment())
    return logic


def selected(editor):
    return Segment(editor.GetSegmentationNode(), editor.GetCurrentSegmentID())


@pytest.fixture
def contour(workspace, editor, pet, ct, settle):
    def blank():
        editor.ResetModifierLabelmapToDefault()
        return editor.GetModifierLabelmap()

    def add(labelmap, extent):
        node, segment_id = editor.GetSegmentationNode(), editor.GetCurrentSegmentID()
        editor.ModifySegmentByLabelmap(node, segment_id, labelmap, editor.ModificationModeAdd, extent, True, False)

    def run(prompt, use_pet_contour=False):
        destination = EditorDestination(editor.GetSegmentEditorNode, blank, editor.SaveStateForUndo, add)
        destination.use_pet_contour = use_pet_contour
        session = Session(workspace, destination)
        session.set_images(pet, ct)
        session.seed(prompt)
        settle(session)
        session.accept()
        return session

    return run


def test_contours_are_added_to_the_selected_segment_and_undone_by_the_editor(editor, contour, scan, voxels):
    study = coseg.load(scan.pet, scan.ct)
    big, small = (voxels(coseg.segment(study, prompt).anatomy_mask) for prompt in (scan.spheres, scan.small_spheres))
    contour(scan.spheres)
    contour(scan.small_spheres)
    assert voxels(selected(editor)) == big | small

    editor.Undo()
    assert voxels(selected(editor)) == big


def test_the_pet_contour_is_carried_onto_the_editors_grid(editor, contour, scan, world_center):
    contour(scan.spheres, use_pet_contour=True)

    mask, on_pet = read(selected(editor)), coseg.segment(coseg.load(scan.pet, scan.ct), scan.spheres).pet_mask
    assert np.count_nonzero(mask.array) * mask.grid.voxel_mm3 == pytest.approx(sum(on_pet) * 48, rel=0.05)
    assert world_center(selected(editor)) == pytest.approx(scan.big_ras, abs=1.2)


def test_masking_is_honoured(editor, contour, ct, scan, add_ball, voxels):
    node = editor.GetSegmentationNode()
    organ = add_ball(ct, (36, -10, 8), 8, node=node)
    before = voxels(organ)
    editor.GetSegmentEditorNode().SetMaskMode(node.EditAllowedOutsideAllSegments)

    contour(scan.spheres)

    assert voxels(organ) == before
    assert len(voxels(selected(editor))) > 1500
    assert not voxels(selected(editor)) & before


def test_masking_that_bars_everything_is_reported(editor, contour, scan):
    editor.GetSegmentEditorNode().SetSourceVolumeIntensityMaskRange(2000, 3000)
    editor.GetSegmentEditorNode().SetSourceVolumeIntensityMask(True)
    session = contour(scan.spheres)
    assert "masking bars it" in session.problem
    assert session.lesion is not None


def test_an_earlier_lesion_is_not_overwritten(editor, contour, voxels):
    contour(coseg.Spheres((31, -10, 8), 3, 8))
    first = selected(editor)
    before = voxels(first)
    editor.SetCurrentSegmentID(editor.GetSegmentation().AddEmptySegment())

    contour(coseg.Spheres((16, -10, 8), 4, 30))

    assert voxels(first) == before
    assert voxels(selected(editor))
