import re
import zipfile

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.exporting import export, export_structures
from PETCTCoSegLib.image.grid import Grid, Volume, label_map
from PETCTCoSegLib.image.margins import with_margin
from PETCTCoSegLib.image.phantom import centered_grid
from PETCTCoSegLib.image.structure import Structure
from PETCTCoSegLib.io.dicom import contours
from PETCTCoSegLib.io.dicom.reading import open_series
from PETCTCoSegLib.lesion.result import Lesion
from PETCTCoSegLib.loading import load, load_structures
from Testing.io.peers import dice, run
from Testing.io.scanner import Geometry, enhanced, save, slices

SHAPE = (9, 31, 37)
GEOMETRIES = {
    "supine": Geometry(),
    "prone": Geometry((-1, 0, 0, 0, -1, 0)),
    "feet first": Geometry((-1, 0, 0, 0, 1, 0)),
    "decubitus": Geometry((0, 1, 0, -1, 0, 0)),
    "oblique": Geometry((0.96, 0.28, 0, -0.2688, 0.9216, 0.28), origin=(-123.456789, -201.987654, -1502.345678)),
    "unequal spacing": Geometry(pixel_mm=(0.7, 1.3), slice_mm=3.27),
}
IRREGULAR = {"tilted": Geometry(tilt_degrees=20), "uneven": Geometry(depths_mm=(0, 1, 2, 3, 4, 7, 10, 13, 16))}


def awkward_mask():
    """No symmetry; holes, an island in a hole, single voxels, voxels that touch at a corner, and the image's rim."""
    mask = np.zeros(SHAPE, bool)
    mask[1:5, 3:20, 4:17] = True
    mask[2:4, 6:13, 6:13] = mask[2, 15, 9] = mask[3, 15:18, 8:15] = False
    mask[2, 9, 9] = mask[7, 25, 30] = mask[3, 20, 17] = mask[3, 21, 18] = True
    mask[6, 27:, :3] = True
    return mask


def ct(folder, geometry=None, pack=list, **changes):
    return save(pack(slices(np.zeros(SHAPE), geometry=geometry, **changes)), folder / "ct")


def structure(mask, series, name="GTV1", **options):
    return Structure(name, Volume(mask, open_series(series).grid).to_image(), **options)


def read_back(path, series):
    grid = open_series(series).grid
    return {one.name: label_map([one.mask], grid).array > 0 for one in load_structures(path, series)}


def centroid(image):
    volume = Volume.of(image)
    return volume.grid.to_lps(np.argwhere(volume.array).mean(axis=0))


def errors_in(path):
    report = run("dciodvfy", path, check=False)
    assert re.search("^(RTStructureSet|Segmentation)$", report, re.MULTILINE)
    return [line for line in report.splitlines() if line.startswith("Error")]


@pytest.mark.parametrize("holes", ["nested", "keyhole"])
@pytest.mark.parametrize("name", GEOMETRIES)
def test_plastimatch_reads_the_rtstruct_back(tmp_path, name, holes):
    series, mask = ct(tmp_path, GEOMETRIES[name]), awkward_mask()
    export_structures([structure(mask, series)], series, tmp_path, formats="rtstruct", holes=holes)
    # The grid to draw on comes from ITK's reader, so that nothing of ours is on that side.
    sitk.WriteImage(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series))), tmp_path / "ct.nrrd")
    run(
        *("plastimatch", "convert", "--input", tmp_path / "rtstruct.dcm", "--fixed", tmp_path / "ct.nrrd"),
        *("--output-prefix", tmp_path / "read", "--prefix-format", "nrrd"),
        *(["--xor-contours"] if holes == "nested" else []),
    )
    assert dice(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "read" / "GTV1.nrrd")), mask) == 1


@pytest.mark.parametrize("name", GEOMETRIES | IRREGULAR)
def test_both_formats_hold_the_voxels_of_the_original_slices(tmp_path, name):
    geometry = (GEOMETRIES | IRREGULAR)[name]
    datasets = slices(np.zeros(SHAPE), geometry=geometry)
    series = save(datasets, tmp_path / "ct")
    points = geometry.points(SHAPE)
    # A ball on a fine grid of its own, which has nothing in common with the series.
    center, fine = points[4, 14, 20], centered_grid(14, 0.1)
    fine = Grid(fine.shape, fine.origin + center, fine.steps)
    export_structures([Structure("GTV1", Volume(fine.ball(center, 6.2), fine).to_image())], series, tmp_path)
    distance = np.linalg.norm(points - center, axis=-1)
    uids = [dataset.SOPInstanceUID for dataset in datasets]
    seg = hd.seg.segread(tmp_path / "seg.dcm")
    pixels = seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)[..., 0]
    assert pixels[distance < 6.1].all()
    assert not pixels[distance > 6.3].any()
    for contour in pydicom.dcmread(tmp_path / "rtstruct.dcm").ROIContourSequence[0].ContourSequence:
        index = uids.index(contour.ContourImageSequence[0].ReferencedSOPInstanceUID)
        corners = np.reshape(contour.ContourData, (-1, 3))
        normal = np.cross(*np.reshape(geometry.orientation, (2, 3)))
        assert np.abs((corners - points[index, 0, 0]) @ normal).max() < 1e-4
        assert (corners.max(axis=0) + corners.min(axis=0)) / 2 == pytest.approx(
            points[index][pixels[index] > 0].mean(axis=0), abs=0.5
        )
    from_seg, from_rtstruct = (read_back(tmp_path / file, series)["GTV1"] for file in ("seg.dcm", "rtstruct.dcm"))
    assert dice(from_seg, from_rtstruct) > 0.99
    assert from_seg.sum() * open_series(series).grid.voxel_mm3 == pytest.approx(4 / 3 * np.pi * 6.2**3, rel=0.08)


@given(
    masks=arrays(bool, (2, 3, 7, 9), fill=st.nothing()), name=st.sampled_from(list(GEOMETRIES)), keyhole=st.booleans()
)
def test_any_masks_survive_the_round_trip(tmp_path_factory, masks, name, keyhole):
    folder = tmp_path_factory.mktemp("trip")
    masks[:, 1, 3, 4] = True
    series = save(slices(np.zeros(masks.shape[1:]), geometry=GEOMETRIES[name]), folder / "ct")
    structures = [structure(mask, series, label) for mask, label in zip(masks, "ab", strict=True)]
    for file in export_structures(structures, series, folder, holes="keyhole" if keyhole else "nested").files:
        np.testing.assert_array_equal(list(read_back(file, series).values()), masks)


@pytest.mark.parametrize("keyhole", [False, True])
def test_noise_is_traced_and_filled_exactly(keyhole):
    for density in (0.3, 0.6, 0.9):
        plane = np.random.default_rng(2).random((60, 70)) < density
        np.testing.assert_array_equal(contours.fill(contours.trace(plane, keyhole), plane.shape), plane)


@pytest.mark.parametrize("pack", [list, lambda datasets: [enhanced(datasets)]])
@pytest.mark.parametrize(("name", "patient"), [("GTV1", "Roe^Jane"), ("GTV Läsion", "Müller^Ö"), ("腫瘍", "Müller^Ö")])
def test_dciodvfy_finds_no_error_and_names_and_colours_survive(tmp_path, pack, name, patient):
    series = ct(tmp_path, GEOMETRIES["oblique"], pack, SpecificCharacterSet="ISO_IR 100", PatientName=patient)
    one = structure(awkward_mask(), series, name, color=(10, 200, 90))
    for file in export_structures([one], series, tmp_path, margin_mm=2).files:
        assert errors_in(file) == []
        assert pydicom.dcmread(file).PatientName == patient
        found = load_structures(file, series)[0]
        assert (found.name, found.color) == (name, (10, 200, 90))


def test_the_rtstruct_refers_to_the_series_in_a_form_that_planning_systems_take(tmp_path):
    datasets = slices(np.zeros(SHAPE), geometry=GEOMETRIES["oblique"])
    series = save(datasets, tmp_path / "ct")
    export_structures([structure(awkward_mask(), series)], series, tmp_path)
    rtstruct = pydicom.dcmread(tmp_path / "rtstruct.dcm")
    frame = rtstruct.ReferencedFrameOfReferenceSequence[0]
    referred = frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence[0]
    assert rtstruct.file_meta.TransferSyntaxUID == pydicom.uid.ImplicitVRLittleEndian
    assert (rtstruct.PatientID, rtstruct.StudyInstanceUID, frame.FrameOfReferenceUID) == ("MRN4711", "2.25.1", "2.25.2")
    assert referred.SeriesInstanceUID == datasets[0].SeriesInstanceUID
    assert [i.ReferencedSOPInstanceUID for i in referred.ContourImageSequence] == [d.SOPInstanceUID for d in datasets]
    assert rtstruct.RTROIObservationsSequence[0].RTROIInterpretedType == "GTV"
    for contour in rtstruct.ROIContourSequence[0].ContourSequence:
        assert len(contour.ContourData) == 3 * contour.NumberOfContourPoints >= 9
        assert max(len(str(value)) for value in contour.ContourData) <= 16


def test_a_pet_contour_crosses_fields_of_view_and_the_registration(tmp_path):
    pet = slices(np.ones((6, 20, 20)), "PT", Geometry(pixel_mm=(4, 4), origin=(-41, -52, 98.5), slice_mm=4))
    save(pet, ct(tmp_path))
    field = sitk.Image([2, 2, 2], sitk.sitkVectorFloat64) + 3
    field.SetOrigin([-500] * 3)
    field.SetSpacing([1000] * 3)
    for number, transform in enumerate(
        [sitk.TranslationTransform(3, (3, -2, 2)), sitk.DisplacementFieldTransform(field)]
    ):
        study = load(tmp_path / "ct", register=transform)
        pet_mask = (study.pet > 0)[9:12, 8:10, 1:3]
        lesion = Lesion(pet_mask, (study.anatomy > -1)[5:9, 5:9, 3:5])
        result = export(study, lesion, tmp_path / str(number), margin_mm=2)
        assert result.warnings == ()
        for file in result.files:
            found = {one.name: one.mask for one in load_structures(file, study)}
            assert list(found) == ["GTV1_CT1", "GTV1_PT1", "CTV1_CT1", "CTV1_PT1"]
            assert centroid(found["GTV1_CT1"]) == pytest.approx(centroid(lesion.anatomy_mask))
            assert centroid(found["GTV1_PT1"]) == pytest.approx(transform.TransformPoint(centroid(pet_mask)), abs=0.51)
            assert found["GTV1_PT1"].GetSize() == (12, 8, 4)
            assert found["CTV1_PT1"].GetSize() == (16, 12, 6)


def test_a_structure_clipped_at_the_end_of_the_ct_says_so(tmp_path):
    series = ct(tmp_path)
    grid = open_series(series).grid.crop((slice(6, 10), slice(5, 9), slice(5, 9)))
    beyond = Structure("GTV1", Volume(np.ones(grid.shape, bool), grid).to_image())
    assert export_structures([beyond], series, tmp_path / "a").warnings == (
        "GTV1 is clipped: 25.0% of it lies outside CT series 1.",
    )
    warnings = export_structures(
        [Structure("GTV1", beyond.mask[:, :, :3])], series, tmp_path / "b", margin_mm=2
    ).warnings
    assert "GTV1 reaches the first or last slice" in warnings[0]
    assert "CTV1 is clipped" in warnings[1]


def test_a_part_that_falls_between_slices_is_reported(tmp_path):
    series = ct(tmp_path)
    mask = np.zeros((16, 20, 20), bool)
    mask[2:10, :10, :10] = mask[14, 15, 15] = True
    fine = Grid(mask.shape, np.array([-10.0, -20, 102.2]), np.diag([1, 1, 0.5])[:, ::-1])
    result = export_structures([Structure("GTV1", Volume(mask, fine).to_image())], series, tmp_path)
    assert "2 separate parts, but 1" in result.warnings[0]


def test_nothing_is_written_when_a_structure_cannot_be(tmp_path):
    series = ct(tmp_path)
    good = structure(awkward_mask(), series)
    away = Structure("GTV2", good.mask, to_series=sitk.TranslationTransform(3, (0, 0, 500)))
    for structures, message in (
        ([good, away], "GTV2 covers no pixel"),
        ([good, Structure("GTV2", good.mask * 0)], "GTV2 is empty"),
        ([good, Structure("gtv1", good.mask)], "Two structures are named"),
        ([], "nothing to export"),
    ):
        with pytest.raises(InputError, match=message):
            export_structures(structures, series, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    export_structures([good], series, tmp_path / "out")
    with pytest.raises(InputError, match="already holds"):
        export_structures([good], series, tmp_path / "out")


def test_overwriting_one_format_says_that_the_other_is_older(tmp_path):
    series = ct(tmp_path)
    structures = [structure(awkward_mask(), series)]
    export_structures(structures, series, tmp_path)
    result = export_structures(structures, series, tmp_path, formats="rtstruct", overwrite=True)
    assert result.warnings == ("seg.dcm is from an earlier export, and was left.",)


def test_images_that_are_not_dicom_have_nothing_to_refer_to(tmp_path):
    study = load(sitk.Image([4, 4, 4], sitk.sitkFloat32) + 1)
    with pytest.raises(InputError, match="not loaded from DICOM"):
        export(study, Lesion(study.pet > 0, None), tmp_path)


@pytest.mark.parametrize("margin_mm", [3, 5, 10])
def test_a_margin_moves_each_face_by_its_millimetres(margin_mm):
    grid = centered_grid((10, 10, 10), (0.5, 1, 3.27))
    grown = Volume.of(with_margin(Volume(np.ones(grid.shape, bool), grid).to_image(), margin_mm)).trimmed()
    assert np.all(np.abs(np.subtract(grown.grid.shape, grid.shape) / 2 - margin_mm / grid.spacing) <= 0.5)
    assert not grown.array[0, 0, 0]


def test_a_ball_grows_to_a_ball():
    grid = centered_grid(44, (1, 1, 2))
    grown = Volume.of(with_margin(Volume(grid.ball((0, 0, 0), 20), grid).to_image(), 7))
    assert np.cbrt(grown.array.sum() * grid.voxel_mm3 * 3 / 4 / np.pi) == pytest.approx(27, abs=0.5)
    with pytest.raises(InputError, match="margin"):
        with_margin(grown.to_image(), -1)


def test_a_real_rtstruct_equals_its_nifti_and_exports_cleanly(data, cases, tmp_path):
    with zipfile.ZipFile(data / "dicom" / "sarcoma-003.zip") as archive:
        path = archive.extract(next(name for name in archive.namelist() if "CT/mask/RS" in name), tmp_path)
        source = archive.extract(next(name for name in archive.namelist() if re.search("CT/image/.", name)), tmp_path)
    study = load(data / "dicom" / "sarcoma-003.zip")
    [found] = load_structures(path, study)
    grid = Grid.of(study.anatomy)
    truth = label_map([sitk.ReadImage(data / cases["STS_003"]["anatomy_truth"])], grid).array
    assert dice(label_map([found.mask], grid).array, truth) > 0.999
    # This study's own ID is a character too long, and an export has to repeat it.
    inherited = run("dciodvfy", source, check=False).splitlines()
    for file in export_structures([found], study.anatomy_slices, tmp_path, margin_mm=5).files:
        assert [error for error in errors_in(file) if error not in inherited] == []


def test_a_planning_systems_rtstruct_is_read_as_plastimatch_reads_it(data, tmp_path):
    with zipfile.ZipFile(data / "dicom" / "planning-rtstruct.zip") as archive:
        path = archive.extract(next(name for name in archive.namelist() if name.endswith("rtss.dcm")), tmp_path)
    grid = Grid((98, 200, 250), np.array([-240.3, -450.3, -122.44]), np.diag([2, 2, 3.0])[:, ::-1])
    image = Volume(np.zeros(grid.shape, np.int16), grid).to_image()
    sitk.WriteImage(image, tmp_path / "ct.nrrd")
    run(
        "plastimatch",
        "convert",
        "--input",
        path,
        "--fixed",
        tmp_path / "ct.nrrd",
        "--xor-contours",
        "--output-prefix",
        tmp_path / "read",
    )
    found = {one.name: label_map([one.mask], grid).array for one in load_structures(path, image)}
    assert len(found) == 9
    for name in ("BODY", "Heart", "Lt Lung", "Tumor Bed"):
        assert dice(found[name], sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "read" / f"{name}.mha"))) > 0.999, (
            name
        )


def test_contours_are_read_onto_an_oblique_grid_and_refused_in_another_frame(tmp_path):
    series = ct(tmp_path)
    grid = open_series(series).grid
    center = grid.to_lps((4, 15, 18))
    ball = structure(grid.ball(center, 7), series)
    other = ct(
        tmp_path / "other",
        Geometry(GEOMETRIES["oblique"].orientation, origin=(-15, -32, 95)),
        FrameOfReferenceUID="2.25.3",
    )
    for file in export_structures([ball], series, tmp_path).files:
        with pytest.raises(InputError, match="another frame of reference"):
            load_structures(file, other)
        oblique = open_series(other).grid
        [found] = load_structures(file, Volume(np.zeros(oblique.shape, np.int16), oblique).to_image())
        assert dice(label_map([found.mask], oblique).array, oblique.ball(center, 7)) > 0.9


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_of_seg_that_highdicom_writes_is_read(tmp_path, kind):
    blanks = dict.fromkeys(["AccessionNumber", "StudyID", "StudyTime"], "")
    datasets = slices(np.zeros(SHAPE), geometry=GEOMETRIES["prone"], **blanks)
    code = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    description = hd.seg.SegmentDescription(1, "theirs", code, code, "MANUAL")
    seg = hd.seg.Segmentation(datasets, awkward_mask(), kind, [description], "2.25.7", 1, "2.25.8", 1, *"abcd")
    seg.save_as(tmp_path / "seg.dcm")
    np.testing.assert_array_equal(
        read_back(tmp_path / "seg.dcm", save(datasets, tmp_path / "ct"))["theirs"], awkward_mask()
    )


def test_truncated_exports_are_refused(tmp_path):
    series = ct(tmp_path)
    for file in export_structures([structure(awkward_mask(), series)], series, tmp_path).files:
        whole = file.read_bytes()
        for length in range(0, len(whole) - 150, 211):
            file.write_bytes(whole[:length])
            with pytest.raises(InputError):
                load_structures(file, series)
