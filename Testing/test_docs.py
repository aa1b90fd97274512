"""The manual's examples run as they stand."""

import re
import shlex
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.measure.figures import LESION_FIGURES, PATIENT_FIGURES
from Testing.wholebody.bodies import organ_maps, simulate

ROOT = Path(__file__).parents[1]
DEMO_PAGES = ("README.md", "docs/python.md", "docs/command-line.md", "docs/measurements.md", "docs/registration.md")


def run_examples(page):
    """Tables are saved under the names that they are given. Returns what the Python examples define."""
    names, ran = {}, 0
    for language, file_name, text in re.findall(r"```(\w+) ?(.*?)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if language == "csv":
            Path(file_name).write_text(text)
        elif language == "python":
            exec(text, names)
            ran += 1
        elif language == "sh":
            for line in filter(lambda line: line.startswith("petctcoseg "), text.splitlines()):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
                ran += 1
    assert ran
    return names


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", DEMO_PAGES)
def test_examples_in_the_demo_folder(page):
    assert main(["demo", "--out", "."]) == 0
    if lesion := run_examples(page).get("lesion"):
        assert coseg.evaluate(lesion.anatomy_mask, "truth.nii.gz").dice > 0.7


def test_whole_body_examples(data):
    sitk.WriteImage(simulate(organ_maps()[0], "FDG", seed=0, lesions=4).pet.to_image(), "body.nii.gz")
    assert run_examples("docs/whole-body.md")["found"].tracer == "FDG"


def test_dicom_examples(data):
    Path("examination.zip").symlink_to(data / "dicom" / "sarcoma-003.zip")
    with zipfile.ZipFile("examination.zip") as archive:
        archive.extractall("planning-ct", [name for name in archive.namelist() if "ct" in Path(name.lower()).parts])
    assert run_examples("docs/dicom.md")["study"].suv.weight_kg == 71 and Path("planned/rtstruct.dcm").exists()


def test_organ_examples(data):
    for name in ("patient", "healthy"):
        Path(f"{name}.nii.gz").symlink_to(data / "chest-ct" / "ct.nii.gz")
    Path("organs.nii.gz").symlink_to(organ_maps()[0])
    assert run_examples("docs/organs.md")["organ"].volume_ml > 3000


def test_every_figure_is_in_the_manual():
    manual = (ROOT / "docs" / "measurements.md").read_text()
    keys = [key for key in (*LESION_FIGURES, *PATIENT_FIGURES) if not re.search("quarter_[23]|highest_.*_to_", key)]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_every_setting_is_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [option.name for option in fields(coseg.Settings) if f"`{option.name}`" not in manual] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall("^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], (
                    page.name,
                    anchor,
                )
