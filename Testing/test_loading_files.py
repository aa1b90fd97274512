import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, ras_to_lps
from PETCTCoSegLib.io.files import read_image
from Testing.phantoms import overlap_of

SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".mha"]


def with_values(image, where, value):
    volume = Volume.of(image)
    return Volume(np.where(where, np.float32(value), volume.array), volume.grid).to_image()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".mhd", ".nhdr"])
def test_each_format_keeps_values_and_geometry(tmp_path, phantom, suffix):
    pet = sitk.DICOMOrient(phantom.pet, "SAR")
    path = tmp_path / f"pét scan{suffix}"
    sitk.WriteImage(pet, path)
    study = coseg.load(path)
    assert study.pet_units == "unknown"
    assert np.array_equal(Volume.of(study.pet).array, Volume.of(pet).array)
    assert np.allclose(Grid.of(study.pet).corners(), Grid.of(pet).corners(), atol=1e-3)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.99])
def test_a_truncated_file_is_refused(tmp_path, phantom, suffix, compressed, kept):
    path = tmp_path / f"pet{suffix}"
    sitk.WriteImage(phantom.pet, path, compressed)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(coseg.InputError, match="truncated"):
        coseg.load(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_several_frames_are_refused_and_a_single_one_is_read(tmp_path, phantom, suffix):
    path = tmp_path / f"pet{suffix}"
    sitk.WriteImage(sitk.JoinSeries([phantom.pet] * 3), path)
    with pytest.raises(coseg.InputError, match="4D, with 3 frames"):
        coseg.load(path)
    sitk.WriteImage(sitk.JoinSeries([phantom.pet]), path)
    assert np.allclose(Grid.of(coseg.load(path).pet).corners(), Grid.of(phantom.pet).corners(), atol=1e-3)


def test_what_is_no_volume_is_refused(tmp_path, phantom):
    for source, cause in (
        (tmp_path / "x.nii", "no file"),
        (phantom.pet[:, :, 3], "single slice"),
        (np.ones(3), "ndarray"),
    ):
        with pytest.raises(coseg.InputError, match=cause):
            coseg.load(source)


def test_swapped_images_are_refused(phantom):
    mr = sitk.Cast(phantom.ct, sitk.sitkFloat32) + 1100
    for arguments in ((phantom.ct, phantom.pet), (mr, phantom.pet), (phantom.ct,)):
        with pytest.raises(coseg.InputError, match="swapped"):
            coseg.load(*arguments)


def test_every_real_pair_loads_and_is_refused_when_swapped(data, cases):
    for case in cases.values():
        for kind in {"ct", "mr"} & set(case):
            study = coseg.load(data / case["pet"], data / case[kind])
            assert study.anatomy_kind == kind.upper(), case["id"]
            with pytest.raises(coseg.InputError, match="swapped"):
                coseg.load(study.anatomy, study.pet)


def test_images_that_do_not_overlap_are_refused(phantom):
    ct = sitk.Image(phantom.ct)
    ct.SetOrigin((0, 0, 900))
    with pytest.raises(coseg.InputError, match="do not overlap"):
        coseg.load(phantom.pet, ct)


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_scattered_or_padding_nan_changes_nothing(tmp_path, phantom, thorax_study, thorax_spheres, value, suffix):
    missing = np.random.default_rng(0).random(Grid.of(phantom.pet).shape) < 0.02
    missing[:6] = True
    sitk.WriteImage(with_values(phantom.pet, missing, value), tmp_path / f"pet{suffix}")
    study = coseg.load(tmp_path / f"pet{suffix}", phantom.ct)
    assert f"{missing.sum()} NaN" in study.notes[0]
    clean, lesion = (coseg.segment(one, thorax_spheres) for one in (thorax_study, study))
    assert overlap_of(lesion.pet_mask, clean.pet_mask) > 0.98


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz"])
def test_a_block_of_nan_inside_is_refused(tmp_path, phantom, suffix):
    block = Grid.of(phantom.pet).ball(ras_to_lps(phantom.center_ras), 14)
    sitk.WriteImage(with_values(phantom.pet, block, np.nan), tmp_path / f"pet{suffix}")
    with pytest.raises(coseg.InputError, match="NaN"):
        coseg.load(tmp_path / f"pet{suffix}")


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize(
    ("kind", "slope", "intercept"), [("i2", 0.013, 0), ("u2", 1, -1024), ("f8", np.nan, np.nan), ("u1", 2, 1)]
)
def test_nifti_voxels_are_what_an_independent_reader_finds(tmp_path, order, kind, slope, intercept):
    stored = np.random.default_rng(0).integers(0, 250, (5, 6, 7)).astype(order + kind)
    written = nibabel.Nifti1Image(stored, np.diag([2.0, -3, 4, 1]), nibabel.Nifti1Header(endianness=order), dtype=kind)
    written.header.set_slope_inter(slope, intercept)
    written.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"moves the voxels along"))
    nibabel.save(written, tmp_path / "image.nii.gz")
    image = read_image(tmp_path / "image.nii.gz")
    assert np.allclose(Volume.of(image).array.T, nibabel.load(tmp_path / "image.nii.gz").get_fdata())
    assert np.allclose(image.TransformIndexToPhysicalPoint((1, 1, 1)), (-2, 3, 4))
