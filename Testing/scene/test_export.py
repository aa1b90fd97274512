import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, label_map, lps_to_ras, paste, ras_to_lps
from PETCTCoSegLib.scene import contours, masks, transform_nodes, volumes
from PETCTCoSegLib.scene.editor import EFFECT_TAG
from PETCTCoSegLib.scene.export_session import ExportSession
from PETCTCoSegLib.scene.lesion_list import LesionList
from Testing.io.peers import run
from Testing.io.scanner import Geometry, save, save_image, slices


@pytest.fixture
def pet(load_pet):
    return load_pet()


@pytest.fixture
def ct(scene, archive, scan, tmp_path):
    return archive.load(scene, save_image(scan.ct, "CT", tmp_path / "ct"))


@pytest.fixture
def read_back(tmp_path):
    def read(name="seg.dcm"):
        return {each.name: each.mask for each in coseg.load_structures(tmp_path / "out" / name, tmp_path / "ct")}

    return read


def center_ras(mask):
    volume = Volume.of(mask)
    return lps_to_ras(volume.grid.to_lps(np.argwhere(volume.array)).mean(axis=0))


def test_hand_edits_reach_plastimatch_and_the_seg(logic, pet, ct, scan, edit_by_hand, read_back, tmp_path):
    logic.segment(pet, ct, scan.spheres)
    (lesion,) = logic.lesions(pet)
    edit_by_hand(lesion.anatomy)
    shown = paste(masks.read(lesion.anatomy), volumes.grid_of(ct))
    assert shown[2, 2, 2]

    result = logic.export(pet, ct, tmp_path / "out", margin_mm=6)

    found = {name: label_map([mask], volumes.grid_of(ct)).array for name, mask in read_back().items()}
    assert set(found) == {"GTV1_CT1", "GTV1_PT1", "CTV1_CT1", "CTV1_PT1"}
    np.testing.assert_array_equal(found["GTV1_CT1"], shown)
    assert np.cbrt(found["CTV1_PT1"].sum() / found["GTV1_PT1"].sum()) == pytest.approx(20 / 14, abs=0.08)
    assert any("CTV1_CT1 is clipped" in warning for warning in result.warnings)
    sitk.WriteImage(scan.ct, tmp_path / "ct.nrrd")
    run(
        *("plastimatch", "convert", "--input", result.files[0], "--fixed", tmp_path / "ct.nrrd", "--xor-contours"),
        *("--output-prefix", tmp_path / "read", "--prefix-format", "nrrd"),
    )
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "read" / "GTV1_CT1.nrrd")), shown)


@pytest.mark.parametrize("how", ["PET shifted", "PET warped", "CT turned", "CT turned and hardened"])
def test_contours_go_onto_the_pixels_that_they_are_shown_over(
    logic, scene, pet, ct, scan, world_center, voxels, read_back, tmp_path, how
):
    logic.segment(pet, ct, scan.spheres)
    (lesion,) = logic.lesions(pet)
    on_pet, on_ct = world_center(lesion.pet), voxels(lesion.anatomy)
    motion = sitk.Euler3DTransform((0, 0, 0), 0, 0, 0.2 * ("turned" in how), (7, -4, 5))
    if how == "PET warped":
        field = sitk.TransformToDisplacementField(
            motion.GetInverse(), sitk.sitkVectorFloat64, [3] * 3, [-99] * 3, [99] * 3
        )
        transform = transform_nodes.add_warp(scene, "warp", field)
    else:
        transform = transform_nodes.add_linear(scene, "motion", motion)
    (pet if "PET" in how else ct).SetAndObserveTransformNodeID(transform.GetID())
    if "hardened" in how:
        ct.HardenTransform()

    result = logic.export(pet, ct, tmp_path / "out")

    expected = lps_to_ras((motion if "PET" in how else motion.GetInverse()).TransformPoint(ras_to_lps(on_pet)))
    assert np.linalg.norm(center_ras(read_back()["GTV1_PT1"]) - expected) < 0.7
    assert voxels(read_back()["GTV1_CT1"]) == on_ct
    assert "has moved against" in result.warnings[0]


@pytest.mark.parametrize(
    "geometry", [Geometry(tilt_degrees=18.5), Geometry(depths_mm=(0, 2, 4, 6, 9, 12, 15, 20, 25, 30))]
)
def test_a_contour_on_irregular_slices_keeps_its_pixels(logic, scene, archive, pet, add_ball, tmp_path, geometry):
    datasets = slices(np.random.default_rng(0).integers(0, 999, (10, 24, 20)), geometry=geometry)
    ct = archive.load(scene, save(datasets, tmp_path / "ct"))
    grid = volumes.grid_of(ct)
    ball = add_ball(ct, lps_to_ras(grid.to_lps((5, 11, 8))), 7, "Ball", contours.ensure_node(pet, ct))

    logic.export(pet, ct, tmp_path / "out")

    seg, uids = pydicom.dcmread(tmp_path / "out" / "seg.dcm"), [dataset.SOPInstanceUID for dataset in datasets]
    written = np.zeros(grid.shape, bool)
    for plane, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        written[uids.index(groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID)] = plane
    np.testing.assert_array_equal(written, paste(masks.read(ball), grid))


def test_names(logic, pet, ct, scan, add_ball, read_back, tmp_path):
    logic.segment(pet, ct, scan.spheres, name="Lesion 3")
    logic.segment(pet, None, scan.small_spheres, name="GTVn")
    add_ball(ct, (0, 30, 0), 6, "Vessel", logic.segmentation(pet, ct))
    logic.segmentation(pet, ct).GetSegmentation().AddEmptySegment("", "Unused")
    other = add_ball(ct, (0, -30, 0), 6, "Cord")

    assert logic.export(pet, ct, tmp_path / "out").warnings == ("Unused is empty, and was left out.",)
    assert set(read_back("rtstruct.dcm")) == {"GTV3_CT1", "GTV3_PT1", "GTVn_PT1", "Vessel"}

    logic.export(pet, ct, tmp_path / "out", tg263_names=False, more=[(other.node, "Cord")], overwrite=True)
    assert set(read_back("rtstruct.dcm")) == {"Lesion 3 CT", "Lesion 3 PET", "GTVn PET", "Vessel", "Cord"}


def test_what_the_effect_drew_is_exported_but_not_from_another_image(
    logic, load_pet, pet, ct, add_ball, read_back, tmp_path
):
    for image, name in ((ct, "GTVp"), (load_pet(), "Other")):
        add_ball(image, (0, 30, 0), 6, name).vtk.SetTag(EFFECT_TAG, "")

    logic.export(pet, ct, tmp_path / "out")

    assert set(read_back("rtstruct.dcm")) == {"GTVp"}


def test_a_contour_of_an_unregistered_image_is_not_exported(logic, scene, archive, pet, ct, scan, read_back, tmp_path):
    logic.segment(pet, ct, scan.spheres)
    other = archive.load(scene, save_image(scan.ct, "CT", tmp_path / "other", FrameOfReferenceUID="2.25.8"))
    with pytest.raises(coseg.InputError, match="are not registered"):
        logic.export(pet, other, tmp_path / "out")
    logic.register(pet, other, "none")
    logic.segment(pet, other, scan.small_spheres)

    result = logic.export(pet, ct, tmp_path / "out")

    assert set(read_back()) == {"GTV1_CT1", "GTV1_PT1", "GTV2_PT1"}
    assert "Lesion 2 CT was left out" in result.warnings[0]


def test_a_cropped_ct_is_refused(logic, pet, ct, scan, tmp_path):
    logic.segment(pet, None, scan.spheres)
    volume = volumes.volume_of(ct).crop((slice(2, 40), slice(0, 80), slice(0, 90)))
    volumes.set_volume(ct, Volume(volume.array.copy(), volume.grid))

    with pytest.raises(coseg.InputError, match="cropped or resampled"):
        logic.export(pet, ct, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_button_says_why_not_and_never_replaces_an_export(workspace, archive, pet, ct, scan, settle, tmp_path):
    session = LesionList(workspace).session
    button = ExportSession(session)
    assert button.why_not() == "Load or choose a PET first."
    session.set_images(pet, ct)
    assert button.why_not() == "Contour a lesion first."
    session.seed(scan.spheres)
    settle(session)
    assert button.why_not() == "Accept or cancel the preview first."
    session.accept()

    for _export in range(2):
        button.start(tmp_path / "out", 0, True)
        button.runner.poll(None)
    assert len(list(tmp_path.glob("out/*/rtstruct.dcm"))) == 2
    assert str(tmp_path / "out") in button.news

    archive.files.clear()
    button.start(tmp_path / "out", 0, True)
    assert "not in the DICOM database" in button.problem
    ct.RemoveAttribute("DICOM.instanceUIDs")
    assert "was not loaded from DICOM" in button.why_not()
