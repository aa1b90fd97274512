import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import slicer

import PETCTCoSegLib as coseg
from PETCTCoSegLib.lesion.settings import METHODS
from PETCTCoSegLib.scene import masks, volumes
from PETCTCoSegLib.scene.lesions import EditedError
from PETCTCoSegLib.scene.samples import add_phantom


@pytest.mark.parametrize("method", METHODS)
def test_segments_equal_the_librarys_masks(logic, pet, ct, scan, voxels, method):
    options = {"method": method, "include": [(24, -10, 25)], "settings": coseg.Settings(looseness=0.3)}
    expected = coseg.segment(coseg.load(scan.pet, scan.ct, "SUVbw"), coseg.Click(scan.big_ras), **options)

    node = logic.segment(pet, ct, coseg.Click(scan.big_ras), **options)

    (lesion,) = logic.lesions(pet)
    assert node is lesion.pet.node is logic.segmentation(pet, pet)
    assert lesion.anatomy.node is logic.segmentation(pet, ct)
    assert voxels(lesion.pet) == voxels(expected.pet_mask)
    assert voxels(lesion.anatomy) == voxels(expected.anatomy_mask)
    assert lesion.warnings == expected.warnings


def test_segments_have_names_colours_terminology_and_surfaces(logic, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres)
    logic.segment(pet, ct, scan.small_spheres, name="Node")

    segments = [segment for lesion in logic.lesions(pet) for segment in lesion.segments]
    assert [segment.name for segment in segments] == ["Lesion 1 PET", "Lesion 1 CT", "Node PET", "Node CT"]
    assert len({segment.vtk.GetColor() for segment in segments}) == 4
    for segment, center_ras in zip(segments, [scan.big_ras] * 2 + [scan.small_ras] * 2, strict=True):
        assert "~SCT^108369006^Neoplasm~" in segment.vtk.GetTerminology()
        assert segment.vtk.GetRepresentation(masks.SURFACE).GetCenter() == pytest.approx(center_ras, abs=2.5)


def test_the_manuals_example_runs(logic, scene):
    manual = (Path(__file__).parents[2] / "docs" / "slicer.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    pet, ct = add_phantom(scene)
    # These wheels have no application to look the logic and the nodes up in.
    util = SimpleNamespace(getModuleLogic=lambda _name: logic, getNode=scene.GetFirstNodeByName)
    names = {"slicer": SimpleNamespace(util=util)}

    exec(example, names)

    assert (names["on_pet"], names["on_ct"]) == (logic.segmentation(pet, pet), logic.segmentation(pet, ct))
    assert masks.read(logic.lesion(pet, "GTVp").anatomy).at((-104, -6, 6))


def test_pet_alone_gives_one_segment(logic, pet, scan, voxels):
    logic.segment(pet, None, scan.spheres)

    (lesion,) = logic.lesions(pet)
    assert lesion.anatomy is None
    assert voxels(lesion.pet) == voxels(coseg.segment(coseg.load(scan.pet), scan.spheres).pet_mask)


def test_changed_voxels_are_read_again(logic, pet, scan, world_center):
    logic.segment(pet, None, scan.spheres)
    logic.lesion(pet, "Lesion 1").delete()
    array = slicer.util.arrayFromVolume(pet)
    array[:] = np.roll(array, 2, axis=0)
    slicer.util.arrayFromVolumeModified(pet)

    logic.segment(pet, None, scan.spheres)

    assert world_center(logic.lesion(pet, "Lesion 1").pet) == pytest.approx(np.add(scan.big_ras, (0, 0, 6)), abs=1)


def test_a_new_lesion_keeps_out_of_an_earlier_one(logic, pet, ct, scan, voxels):
    logic.segment(pet, ct, coseg.Spheres((31, -10, 8), 3, 8))
    before = [voxels(segment) for segment in logic.lesions(pet)[0].segments]

    logic.segment(pet, ct, coseg.Spheres((16, -10, 8), 4, 30))

    first, second = logic.lesions(pet)
    assert [voxels(segment) for segment in first.segments] == before
    for taken, segment in zip(before, second.segments, strict=True):
        assert voxels(segment)
        assert not taken & voxels(segment)


def test_a_click_in_an_earlier_lesion_names_it(logic, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres, name="Primary")
    with pytest.raises(coseg.InputError, match="lies in Primary"):
        logic.segment(pet, ct, coseg.Click(scan.big_ras))


def test_any_segment_can_be_avoided(logic, pet, ct, scan, add_ball, voxels):
    vessel = add_ball(ct, (36, -10, 8), 6, "Vessel")
    logic.segment(pet, ct, scan.spheres)
    assert voxels(vessel) & voxels(logic.lesions(pet)[0].anatomy)

    logic.refine(pet, "Lesion 1", avoid=[(vessel.node, "Vessel")])

    assert not voxels(vessel) & voxels(logic.lesions(pet)[0].anatomy)


def test_a_deleted_region_to_avoid_is_reported(logic, scene, pet, ct, scan, add_ball):
    vessel = add_ball(ct, (36, -10, 8), 6, "Vessel")
    logic.segment(pet, ct, scan.spheres, avoid=[(vessel.node, "Vessel")])
    scene.RemoveNode(vessel.node)

    logic.refine(pet, "Lesion 1")

    assert "A region to avoid was deleted, and is ignored." in logic.lesions(pet)[0].warnings


def test_the_users_segment_in_our_node_is_left_alone(logic, pet, ct, scan, add_ball, voxels):
    logic.segment(pet, ct, scan.small_spheres)
    mine = add_ball(ct, scan.big_ras, 10, "Mine", logic.segmentation(pet, ct))
    before = voxels(mine)

    logic.segment(pet, ct, scan.spheres)
    logic.refine(pet, "Lesion 1", settings=coseg.Settings(looseness=0.5))
    logic.lesion(pet, "Lesion 1").delete()

    assert voxels(mine) == before
    assert [lesion.name for lesion in logic.lesions(pet)] == ["Lesion 2"]


def test_hand_edits_are_discarded_only_on_request(logic, pet, ct, scan, edit_by_hand, voxels):
    logic.segment(pet, ct, scan.spheres)
    (lesion,) = logic.lesions(pet)
    original = voxels(lesion.anatomy)
    edit_by_hand(lesion.anatomy)

    with pytest.raises(EditedError, match="edited by hand"):
        logic.refine(pet, "Lesion 1")
    assert len(voxels(lesion.anatomy)) == len(original) + 1

    logic.refine(pet, "Lesion 1", discard_edits=True)
    assert voxels(lesion.anatomy) == original


def test_a_fixed_suv_needs_stated_units(logic, pet, scan):
    options = {"method": "threshold", "settings": coseg.Settings(threshold="suv", suv=4)}
    logic.set_pet_units(pet, "unknown")
    with pytest.raises(coseg.InputError, match="SUV"):
        logic.segment(pet, None, scan.spheres, **options)

    logic.set_pet_units(pet, "SUVbw")
    logic.segment(pet, None, scan.spheres, **options)
    assert pet.GetVoxelValueUnits().GetCodeValue() == "{SUVbw}g/ml"
    assert len(logic.lesions(pet)) == 1


def test_the_probability_is_a_volume_that_is_high_in_the_lesion(logic, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres, method="randomwalk")

    node = logic.probability(pet, "Lesion 1")

    chance = volumes.volume_of(node)
    assert chance.at((-24, 10, 8)) > 0.9
    assert chance.at((-24, 10, 29)) < 0.1


def test_bad_arguments_get_a_reason_and_leave_no_node(logic, scene, pet, ct, scan):
    labels = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    count = scene.GetNumberOfNodes()
    for arguments, reason in (
        ((labels, ct, scan.spheres), "scalar volume"),
        ((pet, "ct", scan.spheres), "scalar volume"),
        ((pet, pet, scan.spheres), "same volume"),
        ((ct, pet, scan.spheres), "swapped"),
        ((pet, ct, scan.big_ras), "Click or Spheres"),
    ):
        with pytest.raises(coseg.InputError, match=reason):
            logic.segment(*arguments)
    assert scene.GetNumberOfNodes() == count


def test_a_replaced_lesion_keeps_its_name_when_a_terminology_is_chosen(logic, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres)
    logic.refine(pet, "Lesion 1")
    for segment in logic.lesions(pet)[0].segments:
        assert not (segment.vtk.GetNameAutoGenerated() or segment.vtk.GetColorAutoGenerated())
