"""Lesions from given masks, and wrong arguments to the functions that measure them."""

import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.phantom import centered_grid
from Testing.io.scanner import save_image

GRID = centered_grid((80, 80, 80), 2)
LEFT, RIGHT = GRID.ball((20, 0, 0), 10), GRID.ball((-20, 0, 0), 8)


def image(array, grid=GRID):
    return Volume(np.asarray(array, np.int16), grid).to_image()


@pytest.fixture(scope="module")
def study():
    return coseg.load(image(1 + 9 * LEFT + 4 * RIGHT))


@pytest.mark.parametrize(
    ("labels", "only", "names"),
    [((1, 2), None, ["Lesion 1", "Lesion 2"]), ((3, 7), None, ["Label 3", "Label 7"]), ((1, 2), [2], ["Label 2"])],
)
def test_labels_are_not_lost_in_the_numbering(study, labels, only, names):
    found = coseg.quantify(study, coseg.load_lesions(image(labels[0] * LEFT + labels[1] * RIGHT), study, only))
    assert list(found.names) == names and found.figures[-1]["pet_max"] == 5


def test_a_mask_that_the_pet_cuts_gets_a_warning(study):
    wide = centered_grid((120, 120, 120), 2)
    labels = image(wide.ball((0, 0, 38), 10) + 2 * wide.ball((0, 0, 0), 10), wide)
    assert [len(lesion.warnings) for lesion in coseg.load_lesions(labels, study)] == [1, 0]


@pytest.mark.parametrize("name", ["rtstruct.dcm", "seg.dcm"])
def test_structures_on_the_anatomy_are_measured_where_they_lie_on_the_pet(tmp_path, name):
    fine, shift = centered_grid((100, 100, 100), 1), sitk.TranslationTransform(3, (0, 12, 0))
    ct = save_image(image(np.full(fine.shape, -100), fine), "CT", tmp_path / "ct")
    masks = {"Tumour": fine.ball((20, 12, 0), 10), "Body": fine.ball((0, 0, 0), 45)}
    coseg.export_structures([coseg.Structure(key, image(mask, fine)) for key, mask in masks.items()], ct, tmp_path)
    study = coseg.load(image(1 + 9 * LEFT), ct, register=shift)
    with pytest.raises(coseg.InputError, match=r"Name those that are lesions.*Tumour, Body"):
        coseg.load_lesions(tmp_path / name, study)
    with pytest.raises(coseg.InputError, match="has no GTV"):
        coseg.load_lesions(tmp_path / name, study, ["GTV"])
    (lesion,) = coseg.load_lesions(tmp_path / name, study, ["tumour"])
    assert lesion.name == "Tumour" and coseg.evaluate(lesion.pet_mask, image(LEFT)).dice > 0.95


def test_the_reports_command_holds_no_date_and_no_series_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_image(image(1000 + 9000 * LEFT), "PT", tmp_path / "pet", SeriesDescription="Roe body")
    sitk.WriteImage(image(LEFT + 2 * RIGHT), "labels.nrrd")
    words = ["measure", "--pet", "pet", "--pet-series=Roe body", "--anatomy-series", "none", "--lesions", "labels.nrrd"]
    words += ["--injection-time", "1999-03-04 10:00", "--scan-time", "1999-03-04T11:05", "--only", "2", "--out", "MR"]
    assert main(words) == 0
    command = (tmp_path / "MR/report.html").read_text().split("<code>")[1].split("</code>")[0]
    assert command == (
        "petctcoseg measure --pet PET --pet-series PET_SERIES --anatomy-series none --lesions LESIONS "
        "--injection-time 10:00 --scan-time 11:05 --only 2 --out OUT"
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda study, lesion: coseg.quantify(lesion, study),
        lambda study, lesion: coseg.quantify(study, None),
        lambda study, lesion: coseg.quantify(study, lesion).describe("suv"),
        lambda study, lesion: coseg.load_lesions(study, "folder"),
        lambda study, lesion: coseg.evaluate(lesion, lesion.pet_mask),
        lambda study, lesion: coseg.Lesion(LEFT, None),
        lambda study, lesion: coseg.ReportOptions(identify="no"),
        lambda study, lesion: coseg.save(study, lesion, "out", report="Case 1"),
        lambda study, lesion: coseg.save_report(coseg.quantify(study, lesion), "out", report=None),
    ],
)
def test_wrong_arguments_are_input_errors(study, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(coseg.InputError):
        call(study, coseg.Lesion(image(LEFT), None))
    assert not list(tmp_path.iterdir())
