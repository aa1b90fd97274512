import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene import frames, volumes
from PETCTCoSegLib.scene.samples import add_volume


def rigid(shift_mm=(300, -200, 500)):
    transform = vtk.vtkTransform()
    transform.Translate(shift_mm)
    transform.RotateWXYZ(25, 1, 2, 3)
    return transform


def add_linear(scene, transform):
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(transform.GetMatrix())
    return node


def add_warp(scene):
    """A bend that moves the big lesion by about 9 mm, and its two ends by different amounts."""
    s, a, r = np.meshgrid(*[np.arange(-120, 121, 10.0)] * 3, indexing="ij")
    shifts = np.stack([6 * np.cos(s / 50), 5 + 0.05 * r, 4 * np.cos(a / 60)], axis=-1)
    field = vtk.vtkImageData()
    field.SetDimensions(25, 25, 25)
    field.SetOrigin(-120, -120, -120)
    field.SetSpacing(10, 10, 10)
    field.GetPointData().SetScalars(numpy_support.numpy_to_vtk(shifts.reshape(-1, 3), deep=True))
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(field)
    node = scene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformFromParent(warp)
    return node


def displace_and_register(volume, transform_node):
    """Spoil a volume with a transform's inverse, then put it under that transform, as a registration would."""
    volume.SetAndObserveTransformNodeID(transform_node.GetID())
    transform_node.Inverse()
    volume.HardenTransform()
    transform_node.Inverse()
    volume.SetAndObserveTransformNodeID(transform_node.GetID())


@pytest.mark.parametrize("moved", ["pet", "ct"])
@pytest.mark.parametrize("kind", ["linear", "grid"])
def test_contours_lie_on_the_lesion_under_a_transform(logic, scene, pet, ct, scan, world_center, moved, kind):
    volume = {"pet": pet, "ct": ct}[moved]
    displace_and_register(volume, add_linear(scene, rigid()) if kind == "linear" else add_warp(scene))
    assert np.linalg.norm(frames.move(scan.big_ras, None, volume) - scan.big_ras) > 7

    logic.segment(pet, ct, scan.spheres)

    (lesion,) = logic.lesions(pet)
    assert world_center(lesion.pet) == pytest.approx(scan.big_ras, abs=1)
    assert world_center(lesion.anatomy) == pytest.approx(scan.big_ras, abs=0.7)


def test_a_shared_transform_changes_no_voxel(logic, scene, pet, ct, scan, voxels):
    node = add_linear(scene, rigid())
    for volume in (pet, ct):
        volume.SetAndObserveTransformNodeID(node.GetID())

    logic.segment(pet, ct, coseg.Spheres(rigid().TransformPoint(scan.big_ras), 6, 26))

    expected = coseg.segment(coseg.load(scan.pet, scan.ct), scan.spheres)
    assert voxels(logic.lesions(pet)[0].anatomy) == voxels(expected.anatomy_mask)


def test_oblique_volumes_give_the_librarys_masks(logic, scene, scan, voxels, world_center):
    turn = sitk.Euler3DTransform((0, 0, 0), 0.3, -0.2, 0.5)
    images = [sitk.TransformGeometry(image, turn) for image in (scan.pet, scan.ct)]
    center_ras = np.multiply(turn.GetInverse().TransformPoint((-24, 10, 8)), (-1, -1, 1))
    pet, ct = (add_volume(scene, name, Volume.of(image)) for name, image in zip(("pet", "ct"), images, strict=True))
    spheres = coseg.Spheres(center_ras, 6, 26)

    logic.segment(pet, ct, spheres)

    (lesion,) = logic.lesions(pet)
    expected = coseg.segment(coseg.load(*images), spheres)
    assert voxels(lesion.pet) == voxels(expected.pet_mask)
    assert voxels(lesion.anatomy) == voxels(expected.anatomy_mask)
    assert world_center(lesion.anatomy) == pytest.approx(center_ras, abs=0.7)


def test_volumes_have_the_geometry_that_slicer_reads_from_a_file(app, scan, tmp_path):
    image = sitk.TransformGeometry(scan.pet, sitk.Euler3DTransform((0, 0, 0), 0.3, -0.2, 0.5, (5, 6, 7)))
    sitk.WriteImage(image, tmp_path / "pet.nrrd")

    read = volumes.volume_of(app.volumes_logic.AddArchetypeVolume(str(tmp_path / "pet.nrrd"), "pet", 0))

    assert np.array_equal(read.array, sitk.GetArrayFromImage(image))
    assert read.grid.to_lps((3, 5, 7)) == pytest.approx(image.TransformIndexToPhysicalPoint((7, 5, 3)))


def test_contours_follow_their_image_through_registration_and_hardening(logic, scene, pet, scan, world_center, voxels):
    logic.segment(pet, None, scan.spheres)
    (lesion,) = logic.lesions(pet)
    count, there = len(voxels(lesion.pet)), rigid().TransformPoint(world_center(lesion.pet))
    node = add_linear(scene, rigid())

    pet.SetAndObserveTransformNodeID(node.GetID())
    assert world_center(lesion.pet) == pytest.approx(there, abs=1e-3)

    pet.HardenTransform()
    scene.RemoveNode(node)
    assert world_center(lesion.pet) == pytest.approx(there, abs=1e-3)
    assert lesion.recipe.prompt.center_ras == pytest.approx(rigid().TransformPoint(scan.big_ras))

    logic.refine(pet, "Lesion 1")
    assert world_center(lesion.pet) == pytest.approx(there, abs=0.5)
    assert len(voxels(lesion.pet)) == pytest.approx(count, rel=0.05)


def test_an_avoided_segment_is_taken_where_it_is_shown(logic, scene, pet, ct, scan, add_ball, voxels):
    shift = vtk.vtkTransform()
    shift.Translate(45, 0, 0)
    ball = add_ball(ct, (-9, -10, 8), 6)
    ball.node.SetAndObserveTransformNodeID(add_linear(scene, shift).GetID())

    logic.segment(pet, ct, scan.spheres, avoid=[ball])

    points = np.array(list(voxels(logic.lesions(pet)[0].anatomy)))
    assert 5.9 < np.linalg.norm(points - (-36, 10, 8), axis=1).min() < 8


def test_images_that_a_transform_pulls_apart_are_refused(logic, scene, pet, ct, scan):
    ct.SetAndObserveTransformNodeID(add_linear(scene, rigid()).GetID())
    with pytest.raises(coseg.InputError, match="do not overlap"):
        logic.segment(pet, ct, scan.spheres)
