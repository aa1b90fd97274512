import numpy as np
import pytest
import slicer

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene import contours, masks, recipe, volumes
from PETCTCoSegLib.scene.choice import ImageChoice
from PETCTCoSegLib.scene.lesion_list import LesionList
from PETCTCoSegLib.scene.logic import Logic
from PETCTCoSegLib.scene.preview import Preview
from PETCTCoSegLib.scene.samples import add_volume

# As written by release 0.1. Never edit these: every later release must read them.
FORMAT_1 = (
    '{"format":1,"prompt":{"kind":"spheres","center_ras":[24.0,-10.0,8.0],"inner_mm":6.0,"outer_mm":26.0},'
    '"include":[[24.0,-10.0,25.0]],"exclude":[[34.0,-10.0,8.0]],"method":"threshold","settings":{"looseness":0.5,'
    '"split":true,"costs":"published","graph":"fused","pet_visibility":2.0,"anatomy_visibility":0.5,'
    '"anatomy_only":true,"spatial_prior":false,"threshold":"adaptive","percent":42.0,"suv":4.0},'
    '"avoid":[{"role":"PETCTCoSeg.Avoid1","segment":"a\\u007cb"}],"pet_size":[35,30,30],'
    '"pet_ijk_to_ras":[[-4.0,0.0,0.0,68.0],[0.0,-4.0,0.0,58.0],[0.0,0.0,3.0,-43.5]]}'
)
FORMAT_1_CLICK = FORMAT_1.replace(
    '"kind":"spheres","center_ras":[24.0,-10.0,8.0],"inner_mm":6.0,"outer_mm":26.0', '"kind":"click","ras":[1,2,3]'
)
FORMAT_1_FINGERPRINT = "ec32265e1125fec8"


def test_a_reopened_scene_is_exact_and_can_be_refined(logic, pet, ct, scan, add_ball, voxels, reopen):
    vessel, name = add_ball(ct, (36, -10, 8), 6, "Vessel"), 'Tumör <b>"1"</b> | a:b; 50% \\n'
    options = {"include": [(24, -10, 25)], "settings": coseg.Settings(looseness=0.2)}
    logic.segment(pet, ct, scan.spheres, avoid=[vessel], name=name, **options)
    logic.segment(pet, ct, scan.small_spheres)
    saved = [voxels(segment) for lesion in logic.lesions(pet) for segment in lesion.segments]
    logic.refine(pet, name, exclude=[(24, 1, 8)])
    refined = voxels(logic.lesion(pet, name).anatomy)
    logic.lesion(pet, name).delete()
    logic.segment(pet, ct, scan.spheres, avoid=[vessel], name=name, **options)

    again = Logic(reopen())

    pet = again.workspace.scene.GetFirstNodeByName("pet")
    lesions = [again.lesion(pet, name), again.lesion(pet, "Lesion 2")]
    assert [voxels(segment) for lesion in lesions for segment in lesion.segments] == saved
    assert not any(lesion.edited for lesion in lesions)
    assert [segment.name for segment in lesions[0].recipe.avoid] == ["Vessel"]
    assert volumes.pet_units(pet) == "SUVbw"
    again.refine(pet, name, exclude=[(24, 1, 8)])
    assert voxels(lesions[0].anatomy) == refined != saved[1]
    assert [voxels(segment) for segment in lesions[1].segments] == saved[2:]


def test_hand_edits_are_still_known_after_reopening(logic, pet, ct, scan, edit_by_hand, reopen):
    logic.segment(pet, ct, scan.spheres)
    edit_by_hand(logic.lesions(pet)[0].anatomy)
    workspace = reopen()
    assert Logic(workspace).lesions(workspace.scene.GetFirstNodeByName("pet"))[0].edited


def test_an_unaccepted_preview_comes_back_as_a_preview(session, scan, settle, voxels, reopen):
    Preview(session)
    session.changed.connect(ImageChoice(session).remember)
    session.seed(scan.spheres)
    session.correct((34, -10, 8), include=False)
    settle(session)

    lesions = LesionList(reopen())
    assert not slicer.util.getNodes("Preview*", lesions.session.workspace.scene)
    ImageChoice(lesions.session).recall()
    settle(lesions.session)

    assert lesions.session.recipe == session.recipe
    assert voxels(lesions.session.lesion.anatomy_mask) == voxels(session.lesion.anatomy_mask)
    assert not lesions.rows()


def test_format_1_opens(scene, pet):
    owner, other = (scene.AddNewNodeByClass("vtkMRMLSegmentationNode") for _ in range(2))
    owner.SetNodeReferenceID("PETCTCoSeg.Avoid1", other.GetID())
    settings = coseg.Settings(
        looseness=0.5,
        split=True,
        costs="published",
        graph="fused",
        pet_visibility=2,
        anatomy_visibility=0.5,
        anatomy_only=True,
        spatial_prior=False,
        threshold="adaptive",
        percent=42,
        suv=4,
    )
    assert recipe.from_text(FORMAT_1, pet, owner) == recipe.Recipe(
        coseg.Spheres((24, -10, 8), 6, 26),
        ((24, -10, 25),),
        ((34, -10, 8),),
        "threshold",
        settings,
        (masks.Segment(other, "a|b"),),
    )
    assert recipe.from_text(FORMAT_1_CLICK, pet, owner).prompt == coseg.Click((1, 2, 3))


def test_a_lesion_of_format_1_is_listed_and_known_to_be_unedited(logic, scene, pet):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(pet)
    for role in ("PETCTCoSeg.PET", "PETCTCoSeg.Image"):
        node.SetNodeReferenceID(role, pet.GetID())
    mask = Volume(np.ones((2, 3, 4), bool), volumes.grid_of(pet).crop((slice(5, 7), slice(6, 9), slice(7, 11))))
    segment = contours.new_segment(node, mask, pet)
    segment.SetName("Old PET")
    segment.SetTag("PETCTCoSeg.Recipe", FORMAT_1)
    segment.SetTag("PETCTCoSeg.Warnings", '["Low contrast."]')
    segment.SetTag("PETCTCoSeg.Fingerprint", FORMAT_1_FINGERPRINT)
    node.GetSegmentation().AddSegment(segment)

    (lesion,) = logic.lesions(pet)

    assert (lesion.name, lesion.warnings, lesion.recipe.method) == ("Old", ("Low contrast.",), "threshold")
    assert not lesion.edited


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (FORMAT_1.replace('"format":1', '"format":2'), "later release"),
        (FORMAT_1[:-20], "damaged"),
        (FORMAT_1.replace('"kind":"spheres"', '"kind":"lasso"'), "damaged"),
        (FORMAT_1.replace("[35,30,30]", "[70,60,30]"), "resampled"),
    ],
)
def test_prompts_that_cannot_be_used_get_a_reason(scene, scan, text, reason):
    pet = add_volume(scene, "pet", Volume.of(scan.pet))
    with pytest.raises(coseg.InputError, match=reason):
        recipe.from_text(text, pet, pet)
