import csv
import json
import resource
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.structure import ANATOMY_COLOR
from Testing.phantoms import Balls, holds, overlap_of

RESULTS = {
    "pet_mask.nii.gz",
    "anatomy_mask.nii.gz",
    "lesions.seg.nrrd",
    "lesions.csv",
    "patient.csv",
    "report.html",
    "overlay.png",
}
TWO_LESIONS = ["--click", -20, 5, -25, "--spheres", 20, 0, 25, 4, 18]


def run(*arguments, **options):
    command = [sys.executable, "-m", "PETCTCoSegLib", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def names(folder):
    return {file.name for file in folder.iterdir()}


@pytest.fixture(scope="module")
def balls():
    return Balls(((20, -5, -25), 14, 9, 45), ((-20, 0, 25), 10, 6, 45), hu=-90)


@pytest.fixture(scope="module")
def inputs(balls, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    sitk.WriteImage(balls.pet, folder / "pet.nrrd")
    sitk.WriteImage(sitk.DICOMOrient(balls.ct, "RAS"), folder / "ct.nii.gz")
    return ["--pet", folder / "pet.nrrd", "--anatomy", folder / "ct.nii.gz"]


@pytest.fixture(scope="module")
def results(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results") / "new" / "folder"
    assert run("segment", *inputs, *TWO_LESIONS, "--pet-units", "suvbw", "--out", folder).returncode == 0
    return folder


def test_masks_lie_on_the_full_grids_with_one_label_for_each_lesion(balls, inputs, results):
    assert names(results) == RESULTS
    for name, source, least in (("pet_mask", inputs[1], 0.75), ("anatomy_mask", inputs[3], 0.9)):
        labels = sitk.ReadImage(results / f"{name}.nii.gz")
        assert np.allclose(Grid.of(labels).corners(), Grid.of(sitk.ReadImage(source)).corners(), atol=1e-3)
        assert overlap_of(labels == 1, balls.ball((20, -5, -25), 14)) > least
        assert overlap_of(labels == 2, balls.ball((-20, 0, 25), 10)) > least


def test_the_table_holds_what_simpleitk_measures(balls, results):
    uptake = Volume.of(balls.pet).array
    labels = sitk.ReadImage(results / "pet_mask.nii.gz")
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(labels)
    rows = list(csv.DictReader((results / "lesions.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == ["1", "2"]
    for label, row in enumerate(rows, start=1):
        assert row["pet_units"] == "SUVbw"
        assert float(row["pet_max"]) == pytest.approx(uptake[Volume.of(labels).array == label].max(), 1e-5)
        assert float(row["pet_volume_ml"]) == pytest.approx(shapes.GetPhysicalSize(label) / 1000, 1e-5)
        assert float(row["center_r_mm"]) == pytest.approx(-shapes.GetCentroid(label)[0], abs=1e-3)


def test_slicer_reads_the_segmentation_file(results):
    import slicer
    from vtk.util.numpy_support import vtk_to_numpy

    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(results / "lesions.seg.nrrd"))
    assert storage.ReadData(node)
    segmentation = node.GetSegmentation()
    assert sorted(segmentation.GetSegmentIDs()) == ["GTV1_CT1", "GTV1_PT1", "GTV2_CT1", "GTV2_PT1"]
    labelmap = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation("GTV2_CT1", labelmap)
    expected = Volume.of(sitk.ReadImage(results / "anatomy_mask.nii.gz")).array == 2
    assert np.count_nonzero(vtk_to_numpy(labelmap.GetPointData().GetScalars())) == expected.sum()
    assert np.allclose(node.GetSegmentCenterRAS("GTV1_PT1"), (-20, 5, -25), atol=1.5)


def test_the_picture_outlines_each_lesion_in_each_view(results):
    picture = np.asarray(Image.open(results / "overlay.png"))
    for lesion in np.array_split((picture == ANATOMY_COLOR).all(axis=2), 2):
        assert all(view[40:].sum() > 300 for view in np.array_split(lesion, 3, axis=1))


def test_evaluate_prints_the_library_s_figures(results):
    masks = results / "pet_mask.nii.gz", results / "anatomy_mask.nii.gz"
    printed = json.loads(run("evaluate", *masks, "--label", 2, "--reference-label", 2, "--json").stdout)
    assert printed == vars(coseg.evaluate(*masks, 2, 2))
    assert "HD95" in run("evaluate", *masks).stdout


def test_a_correction_belongs_to_the_prompt_before_it(inputs, tmp_path):
    run("segment", *inputs, *TWO_LESIONS[:4], "--include", -20, 5, -6, *TWO_LESIONS[4:], "--out", tmp_path)
    assert holds(sitk.ReadImage(tmp_path / "anatomy_mask.nii.gz") == 1, (-20, 5, -6))


def test_earlier_results_are_replaced_only_on_request_and_then_wholly(inputs, tmp_path):
    (tmp_path / "anatomy_mask.nii.gz").write_text("earlier")
    (tmp_path / "notes.txt").write_text("mine")
    command = ["segment", *inputs[:2], "--hot-spots", 0, 0, 0, 60, "--out", tmp_path]
    assert "already holds anatomy_mask.nii.gz" in run(*command).stderr
    assert (tmp_path / "anatomy_mask.nii.gz").read_text() == "earlier"
    assert run(*command, "--overwrite").stdout.count("units unknown") == 2
    assert names(tmp_path) == RESULTS - {"anatomy_mask.nii.gz"} | {"notes.txt"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--spheres", 0, 0, 0, 9, 5], "inner radius"),
        ([*TWO_LESIONS, "--click", 0, 0, 500], "Lesion 3: The click at RAS (0, 0, 500) is outside"),
        (["--click", 1, 2], "expected 3 arguments"),
        (["--include", 1, 2, 3], "must follow"),
        ([], "at least one"),
        ([*TWO_LESIONS, "--percent", 50], "only to --method threshold"),
        ([*TWO_LESIONS, "--method", "threshold", "--suv", 4], "units are unknown"),
        ([*TWO_LESIONS, "--margin-mm", 5], "not loaded from DICOM"),
    ],
)
def test_bad_input_ends_with_one_line_and_leaves_nothing(inputs, tmp_path, arguments, cause):
    ended = run("segment", *inputs, *arguments, "--out", tmp_path / "out")
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert cause in ended.stderr
    assert names(tmp_path) == set()


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".nrrd"])
def test_a_damaged_file_ends_with_one_line(balls, tmp_path, suffix):
    path = tmp_path / f"pet{suffix}"
    sitk.WriteImage(balls.pet, path)
    path.write_bytes(path.read_bytes()[:9000])
    ended = run("segment", "--pet", path, *TWO_LESIONS, "--out", tmp_path / "out")
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("room_bytes", [100, 3000, 30000])
def test_a_full_disk_leaves_nothing(inputs, tmp_path, room_bytes):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))

    ended = run("segment", *inputs, *TWO_LESIONS, "--out", tmp_path / "out", preexec_fn=fill_disk)
    assert ended.returncode == 2 and "Cannot write" in ended.stderr
    assert names(tmp_path) == set()


def test_dicom_input_gives_exports_that_evaluate_reads_back(data, cases, tmp_path):
    source = ["--pet", data / "dicom" / "sarcoma-003.zip", "--click", *cases["STS_003"]["click_ras"]]
    assert "SUVbw" in run("segment", *source, "--margin-mm", 5, "--out", tmp_path).stdout
    assert names(tmp_path) == RESULTS | {"rtstruct.dcm", "seg.dcm"}
    for export in ("rtstruct.dcm", "seg.dcm"):
        command = ["evaluate", tmp_path / "anatomy_mask.nii.gz", tmp_path / export, "--json"]
        assert "GTV1_CT1, GTV1_PT1, CTV1_CT1" in run(*command).stderr
        assert json.loads(run(*command, "--reference-label", "GTV1_CT1").stdout)["dice"] == 1


def test_a_breathing_mismatch_can_be_aligned_around_a_lesion(phantom, tmp_path):
    pet = sitk.Image(phantom.pet)
    pet.SetOrigin(np.add(pet.GetOrigin(), (0, 0, 10)).tolist())
    sitk.WriteImage(pet, tmp_path / "pet.nrrd")
    sitk.WriteImage(phantom.ct, tmp_path / "ct.nrrd")
    point = np.add(phantom.center_ras, (0, 0, 10))
    command = ["segment", "--pet", "pet.nrrd", "--anatomy", "ct.nrrd", "--click", *point]
    assert "misaligned" in run(*command, "--out", "plain", cwd=tmp_path).stderr
    assert "misaligned" not in run(*command, "--align", *point, 25, "--out", "aligned", cwd=tmp_path).stderr
    assert coseg.evaluate(tmp_path / "aligned" / "anatomy_mask.nii.gz", phantom.truth).dice > 0.92


def test_the_demo_leaves_a_picture_and_can_be_run_again(tmp_path):
    assert [run("demo", cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    folder = tmp_path / "petctcoseg-demo"
    assert names(folder) > RESULTS
    assert coseg.evaluate(folder / "anatomy_mask.nii.gz", folder / "truth.nii.gz").dice > 0.92


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "PETCTCoSegLib", "segment", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--spheres R A S INNER OUTER" in ended.stdout
    assert "argparse" in ended.stderr and "numpy" not in ended.stderr
