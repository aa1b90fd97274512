import io
import logging
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import uid
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.image.grid import Grid, Volume, label_map
from PETCTCoSegLib.io import limits
from PETCTCoSegLib.io.dicom.pixels import read_volume
from PETCTCoSegLib.io.dicom.reading import open_series
from PETCTCoSegLib.loading import load
from Testing.io.peers import dice, run
from Testing.io.scanner import SUV_PER_BQ_ML, Geometry, enhanced, save, slices

STORED = np.random.default_rng(0).integers(-1000, 3000, (6, 34, 40))
UPTAKE = np.abs(STORED)


def read(source):
    return Volume.of(read_volume(open_series(source)))


def zipped(folder):
    return shutil.make_archive(str(folder), "zip", folder)


@pytest.fixture
def examination(tmp_path):
    """As it comes from an archive: nested, with an uncorrected PET, a scout, an MR and other files."""
    root = tmp_path / "exam"
    save(slices(UPTAKE // 2, "PT", CorrectedImage=["DECY"], SeriesNumber=2), root / "a")
    save(slices(UPTAKE, "PT", SeriesNumber=3), root / "b" / "Ünï cöde")
    ct = slices(STORED, SeriesNumber=4)
    save(ct[:2], root)
    save(ct, root / "b")
    save(slices(STORED[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), root)
    save(slices(UPTAKE, "MR", SeriesNumber=5, SeriesDescription="T2"), root / "a")
    (root / "notes.txt").write_text("not an image")
    (root / "odd.bin").write_bytes(b"\x08\x00\x01\x00" + b"\xff" * 40)
    (root / "empty").touch()
    return root


@pytest.mark.parametrize("form", [str, zipped, lambda root: [path for path in root.rglob("*") if path.is_file()]])
def test_one_folder_gives_the_corrected_pet_and_the_ct(examination, form):
    study = load(form(examination))
    assert (study.pet_units, study.anatomy_kind, study.registration, study.notes) == ("SUVbw", "CT", None, ())
    np.testing.assert_allclose(Volume.of(study.pet).array, UPTAKE * SUV_PER_BQ_ML, rtol=1e-6)
    np.testing.assert_array_equal(Volume.of(study.anatomy).array, STORED)


def test_series_can_be_chosen(examination):
    assert load(examination, anatomy_series="t2").anatomy_kind == "MR"
    assert load(examination, anatomy_series="none").anatomy is None
    assert "attenuation" in load(examination, pet_series=2).suv.problem
    save(slices(UPTAKE, "PT", SeriesNumber=6, SeriesDescription="PSF"), examination)
    with pytest.raises(InputError, match=r"Several series.*pet_series.*PET series 6 'PSF' \(6 slices\)"):
        load(examination)
    with pytest.raises(InputError, match="No series matches 9"):
        load(examination, pet_series=9)


def test_swapped_and_empty_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="no DICOM PET"):
        load(tmp_path)
    pet, ct = save(slices(UPTAKE, "PT"), tmp_path / "pet"), save(slices(STORED), tmp_path / "ct")
    with pytest.raises(InputError, match="Give the PET first"):
        load(ct, pet)
    with pytest.raises(InputError, match="no DICOM series of CT or MR"):
        load(pet, pet)


@pytest.mark.parametrize(
    "other", [{"PatientID": "MRN0815"}, {"PatientBirthDate": "19700101"}, {"PatientID": "", "PatientName": "Doe^John"}]
)
def test_different_patients_are_refused_without_naming_them(tmp_path, other):
    with pytest.raises(InputError, match="different patients") as error:
        load(save(slices(UPTAKE, "PT") + slices(STORED, **other), tmp_path))
    assert not any(word in str(error.value) for word in ("MRN", "Roe", "Doe", "1961", "1970"))


@pytest.mark.parametrize(
    "orientation", [(1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, -1, 0), (-1, 0, 0, 0, 1, 0), (0, 0.6, 0.8, 1, 0, 0)]
)
@pytest.mark.parametrize("pack", [list, lambda datasets: [enhanced(datasets)]])
def test_every_pixel_lands_where_its_header_says(tmp_path, orientation, pack):
    geometry = Geometry(orientation, pixel_mm=(0.7, 1.3))
    volume = read(save(pack(slices(STORED, geometry=geometry, RescaleIntercept=-1024)), tmp_path))
    np.testing.assert_array_equal(volume.array, STORED - 1024)
    image = volume.to_image()
    assert image.TransformIndexToPhysicalPoint((39, 20, 5)) == pytest.approx(geometry.points(STORED.shape)[5, 20, 39])


def test_values_beyond_16_bits_do_not_wrap(tmp_path):
    stored = (UPTAKE * np.arange(1, 22, 4)[:, None, None]).astype(np.uint16)
    np.testing.assert_array_equal(read(save(slices(stored, "MR"), tmp_path)).array, stored)


@pytest.mark.parametrize(
    "command",
    [
        ["dcmcjpeg", "+e1"],
        ["dcmcjpeg", "+el"],
        ["dcmcjpls"],
        ["dcmcrle"],
        ["dcmconv", "+tb"],
        ["dcmconv", "+td"],
        ["dcmconv", "+ti", "-F"],
    ],
)
@pytest.mark.parametrize("pack", [list, lambda datasets: [enhanced(datasets)]])
def test_transfer_syntaxes_written_by_dcmtk(tmp_path, command, pack):
    datasets = slices(STORED[:3], RescaleSlope=0.5, RescaleIntercept=-7)
    for dataset in datasets:
        dataset.PhotometricInterpretation = "MONOCHROME1"
    (tmp_path / "packed").mkdir()
    for file in save(pack(datasets), tmp_path / "plain").iterdir():
        run(*command, file, tmp_path / "packed" / file.name)
    np.testing.assert_array_equal(read(zipped(tmp_path / "packed")).array, STORED[:3] * 0.5 - 7)


def test_padding_after_a_slices_pixels_is_passed_over(tmp_path):
    datasets = slices(STORED)
    for dataset in datasets:
        dataset.PixelData += bytes(512)
    np.testing.assert_array_equal(read(save(datasets, tmp_path)).array, STORED)


@pytest.mark.parametrize("name", ["J2K_pixelrep_mismatch", "JPEG-lossy", "JPGExtended", "MR_small_bigendian"])
def test_odd_files_that_come_with_pydicom_are_decoded(tmp_path, name):
    path = pydicom.data.get_testdata_file(f"{name}.dcm", download=False)
    datasets, source = slices(STORED[:2]), pydicom.dcmread(path)
    for dataset in datasets:
        dataset.update(source.group_dataset(0x0028)[0x00280010:0x00280104])
        dataset.PixelSpacing, dataset.file_meta.TransferSyntaxUID = [1, 1], source.file_meta.TransferSyntaxUID
        dataset.add(source["PixelData"])
    intercept = source.get("RescaleIntercept", 0)
    expected = source.pixel_array + intercept if "J2K" in name else sitk.GetArrayFromImage(sitk.ReadImage(path))[0]
    np.testing.assert_array_equal(read(save(datasets, tmp_path)).array[1] + intercept, expected)


def test_jpeg_2000(tmp_path):
    datasets = slices(UPTAKE.astype(np.uint16))
    for dataset in datasets:
        stream = io.BytesIO()
        Image.fromarray(dataset.pixel_array).save(stream, "JPEG2000", no_jp2=True)
        dataset.PixelData = pydicom.encaps.encapsulate([stream.getvalue()])
        dataset["PixelData"].VR = "OB"
        dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    np.testing.assert_array_equal(read(save(datasets, tmp_path)).array, UPTAKE)


@pytest.mark.parametrize(
    "geometry",
    [
        Geometry(tilt_degrees=25),
        Geometry(depths_mm=(0, 1, 2, 5, 8, 11)),
        Geometry(depths_mm=(0, 2, 4, 7, 10, 13), tilt_degrees=-12),
    ],
)
def test_tilted_and_uneven_slices_keep_a_ramp_in_place(tmp_path, geometry):
    gradient = np.array([30, 50, 70])
    datasets = slices(np.rint(geometry.points(STORED.shape) @ gradient), geometry=geometry)
    study = load(save(slices(UPTAKE, "PT") + datasets, tmp_path))
    inner = Volume.of(study.anatomy).crop((slice(0, study.anatomy.GetDepth()), slice(8, 30), slice(0, 40)))
    points = inner.grid.to_lps(np.moveaxis(np.indices(inner.grid.shape), 0, -1))
    np.testing.assert_allclose(inner.array, points @ gradient, atol=1.01)
    assert "resampled" in study.notes[0]


def test_each_slice_of_the_real_tilted_ct_lands_within_a_tenth_of_a_millimetre(data):
    path = data / "dicom" / "tilted-ct.zip"
    volume = read(path)
    with zipfile.ZipFile(path) as archive:
        originals = [pydicom.dcmread(archive.open(name)) for name in archive.namelist() if "LICENSE" not in name]
    assert len(originals) == volume.grid.shape[0] == 16
    for original in originals:
        along_row, down_rows = np.reshape(original.ImageOrientationPatient, (2, 3))
        row, column = np.array(ndimage.center_of_mass(original.pixel_array)) * original.PixelSpacing
        expected = original.ImagePositionPatient + row * down_rows + column * along_row
        plane = volume.grid.nearest(expected)[0]
        found = volume.grid.to_lps((plane, *ndimage.center_of_mass(volume.array[plane] + 1024)))
        assert np.linalg.norm(found - expected) < 0.1


@pytest.mark.parametrize("lost", [[1], [2, 3], [4]])
def test_a_ct_with_missing_slices_is_refused(tmp_path, lost):
    with pytest.raises(InputError, match="missing slices"):
        read(save([dataset for i, dataset in enumerate(slices(STORED)) if i not in lost], tmp_path))


def test_a_pet_without_its_last_slices_says_so(tmp_path):
    assert "4 of the 6 slices" in load(save(slices(UPTAKE, "PT", NumberOfSlices=6)[:4], tmp_path)).notes[0]


def test_a_ct_without_an_end_says_so_where_its_headers_tell(tmp_path):
    def notes(name, datasets):
        return load(save(slices(UPTAKE, "PT") + datasets, tmp_path / name)).notes

    counted, numbered = slices(STORED, ImagesInAcquisition=6), slices(STORED)
    assert notes("whole", counted) == ()
    assert "4 of the 6 slices" in notes("end", counted[:4])[0]
    assert "numbered from 3" in notes("start", numbered[2:])[0]
    counted[0].ImageType = ["DERIVED", "SECONDARY", "LOCALIZER"]
    assert notes("with a scout", counted) == ()


def test_files_of_one_name_in_a_zip_all_count(tmp_path):
    with zipfile.ZipFile(tmp_path / "flat.zip", "w") as archive, pytest.warns(UserWarning, match="Duplicate name"):
        for file in save(slices(STORED), tmp_path / "ct").iterdir():
            archive.write(file, "IM0001")
    np.testing.assert_array_equal(read(tmp_path / "flat.zip").array, STORED)


@pytest.mark.parametrize(("stored", "signed"), [(UPTAKE, 0), (STORED // 2, 1)])
def test_an_overlay_in_the_spare_bits_is_left_out(tmp_path, stored, signed):
    datasets = slices((stored & 0x0FFF | 0x4000).astype(np.uint16))
    for dataset in datasets:
        dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 12, 11, signed
    np.testing.assert_array_equal(read(save(datasets, tmp_path)).array, stored)


def test_one_id_from_two_hospitals_needs_one_name_too(tmp_path):
    pet = slices(UPTAKE, "PT", IssuerOfPatientID="North", SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Ö")
    south = {"IssuerOfPatientID": "South", "SpecificCharacterSet": "ISO_IR 192"}
    assert load(save(pet + slices(STORED, PatientName="MÜLLER^Ö^^", **south), tmp_path / "same")).anatomy_kind == "CT"
    with pytest.raises(InputError, match="different patients"):
        load(save(pet + slices(STORED, **south), tmp_path / "other"))


def test_the_monochrome1_pet_equals_its_nifti(data):
    ours = Volume.of(load(data / "dicom" / "nema-monochrome1.zip").pet).upright()
    theirs = Volume.of(load(data / "nema" / "pet.nii.gz").pet).upright()
    np.testing.assert_allclose(ours.array, theirs.array, rtol=1e-6)
    np.testing.assert_allclose(ours.grid.corners(), theirs.grid.corners(), atol=1e-3)


def test_a_sarcoma_gives_the_same_contours_from_dicom_and_nifti(data, cases):
    case = cases["STS_003"]
    studies = load(data / "dicom" / "sarcoma-003.zip"), load(data / case["pet"], data / case["ct"], "SUVbw")
    prompt = coseg.Spheres(case["center_ras"], case["inner_mm"], case["outer_mm"])
    lesions = [coseg.segment(study, prompt) for study in studies]
    for name in ("pet", "anatomy"):
        grid = Grid.of(getattr(studies[0], name))
        masks = [label_map([getattr(lesion, f"{name}_mask")], grid).array for lesion in lesions]
        assert dice(*masks) >= 0.98, name


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("ImagePositionPatient", None),
        ("ImagePositionPatient", [0, 0]),
        ("ImagePositionPatient", [60, -30, 104]),
        ("ImageOrientationPatient", [0] * 6),
        ("PixelSpacing", [1, 2]),
        ("RescaleSlope", None),
        ("RescaleSlope", -1),
        ("RescaleSlope", 0),
        ("Rows", 17),
        ("BitsAllocated", 8),
        ("SeriesInstanceUID", None),
        ("FrameOfReferenceUID", "2.25.3"),
        ("PixelData", b"\0\0"),
    ],
)
def test_one_damaged_slice_is_refused(tmp_path, keyword, value):
    datasets = slices(UPTAKE, "PT")
    setattr(datasets[2], keyword, value)
    with pytest.raises(InputError, match=r"again|by itself"):
        load(save(datasets, tmp_path))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    file = next(
        file for file in save(slices(UPTAKE, "PT"), tmp_path).iterdir() if pydicom.dcmread(file).InstanceNumber == 6
    )
    whole = file.read_bytes()
    for length in [*range(132, 1100, 13), len(whole) - 2]:
        file.write_bytes(whole[:length])
        with pytest.raises(InputError):
            load(tmp_path)


def test_random_damage_never_ends_in_a_traceback_or_names_the_patient(tmp_path, caplog):
    rng = np.random.default_rng(1)
    files = sorted(save(slices(UPTAKE[:3, :4, :4], "PT"), tmp_path).iterdir())
    wholes = [file.read_bytes() for file in files]
    messages = []
    with caplog.at_level(logging.INFO):
        for _ in range(300):
            at, value = rng.integers(132, min(map(len, wholes)), 2), rng.integers(0, 256, 2)
            for file, whole in zip(files, wholes, strict=True):
                damaged = np.frombuffer(whole, np.uint8).copy()
                damaged[at] = value
                file.write_bytes(damaged.tobytes())
            try:
                study = load(tmp_path)
                messages += study.notes
                assert np.isfinite(Volume.of(study.pet).array).all()
            except InputError as error:
                messages.append(str(error))
    assert len(messages) > 100
    assert not any(word in "".join(messages) + caplog.text for word in ("Roe", "Jane", "MRN"))


def test_a_truncated_zip_is_refused(examination, tmp_path):
    path = tmp_path / "cut.zip"
    path.write_bytes(Path(zipped(examination)).read_bytes()[:-200])
    with pytest.raises(InputError, match="zip is truncated"):
        load(path)


def test_a_huge_series_is_refused_from_its_headers(tmp_path):
    datasets = slices(UPTAKE, "PT")
    for dataset in datasets:
        dataset.Rows = dataset.Columns = 65_535
    with pytest.raises(InputError, match="25,769,017,350 voxels"):
        load(save(datasets, tmp_path))


@pytest.mark.parametrize(("limit", "message"), [("MAX_FILES", "more than 10 files"), ("MAX_ARCHIVE_BYTES", "unpacks")])
def test_limits_on_archives(examination, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(InputError, match=message):
        load(zipped(examination))


def test_nifti_needs_no_dicom_library(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(UPTAKE.astype(np.float32)), tmp_path / "pet.nii")
    code = (
        "import sys; from PETCTCoSegLib import loading, exporting; exporting.can_export(loading.load(sys.argv[1]));"
        "print({'pydicom', 'highdicom', 'skimage'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "pet.nii"], text=True).strip() == "set()"
