"""Volume fractions, the consensus of several readers, and volumes over a cohort."""

import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.phantom import centered_grid

GRID = centered_grid((100, 100, 100), 2)


def bar(first, last):
    """Each step of its length is 0.8 mL."""
    mask = np.zeros(GRID.shape, bool)
    mask[first:last, 10:20, 10:20] = True
    return Volume(mask, GRID).to_image()


def readers(grid=GRID):
    centers = ((0, 0, 0), (3, 0, 0), (0, -3, 0), (0, 0, 3), (12, 12, 0))
    return [Volume(grid.ball(center, 20), grid).to_image() for center in centers]


def test_volume_fractions_are_shares_of_the_reference():
    found = coseg.evaluate(bar(12, 25), bar(10, 20))
    assert (found.true_positive_fraction, found.false_positive_fraction) == pytest.approx((0.8, 0.5))
    assert np.isnan(coseg.evaluate(bar(12, 25), bar(0, 0)).true_positive_fraction)


@pytest.mark.parametrize("voxel_mm", [2, 1.25])
def test_consensus_is_that_of_simpleitk_on_a_wide_image_and_finds_the_odd_reader(voxel_mm):
    wide = centered_grid((180, 180, 180), voxel_mm)
    found = coseg.consensus(readers(wide))
    assert coseg.evaluate(found.mask, sitk.STAPLE(readers(wide)) >= 0.5).dice == 1
    assert np.argmin(found.sensitivities) == np.argmin(found.specificities) == 4
    assert coseg.evaluate(found.mask, readers(wide)).dice == 1


def test_consensus_does_not_depend_on_the_field_of_view_or_the_order_of_axes():
    others = [sitk.Flip(sitk.ConstantPad(mask, [9 * n] * 3), [n % 2 == 1] * 3) for n, mask in enumerate(readers())]
    assert coseg.consensus(others).specificities == pytest.approx(coseg.consensus(readers()).specificities)


def test_identical_readers_are_their_own_consensus():
    assert coseg.evaluate(bar(3, 9), [bar(3, 9)] * 3).dice == 1


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([(1, 5), (2, 6)], "three or more"),
        ([(1, 5), (0, 0), (1, 5)], "reader 2"),
        ([(1, 5), (9, 12), (14, 16)], "overlap"),
    ],
)
def test_readers_that_give_no_consensus(spans, message):
    with pytest.raises(coseg.InputError, match=message):
        coseg.consensus([bar(*span) for span in spans])


def test_the_command_joins_several_references(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = [f"{number}.nrrd" for number in range(5)]
    for name, mask in zip(names, readers(), strict=True):
        sitk.WriteImage(mask, name)
    assert main(["evaluate", names[0], *names, "--json", "--out", "joined"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert len(printed["readers"]) == 5
    assert printed["dice"] == coseg.evaluate(names[0], "joined/consensus.nii.gz").dice


def test_regression_and_limits_of_agreement(tmp_path, monkeypatch):
    """Each mask is twice its reference less 4 steps, so they differ by 1, 6 and 11 steps."""
    monkeypatch.chdir(tmp_path)
    for length in (5, 10, 15):
        sitk.WriteImage(bar(0, length), f"true{length}.nrrd")
        sitk.WriteImage(bar(0, 2 * length - 4), f"ours{length}.nrrd")
    rows = "".join(f"={n};ours{n}.nrrd;true{n}.nrrd\n" for n in (5, 10, 15))
    (tmp_path / "cases.csv").write_text(f"ID;Mask;Reference\n{rows}")
    assert main(["evaluate", "cases.csv", "--out", "out"]) == 0
    found = json.loads((tmp_path / "out/volumes.json").read_text())
    expected = {"slope": 2, "intercept_ml": -3.2, "r_squared": 1, "bias_ml": 4.8}
    expected |= {"lower_limit_ml": 4.8 - 1.96 * 4, "upper_limit_ml": 4.8 + 1.96 * 4}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    table = list(csv.DictReader((tmp_path / "out/evaluation.csv").read_text().splitlines()))
    assert [(row["id"], row["false_positive_fraction"]) for row in table[:2]] == [("'=5", "0.2"), ("'=10", "0.6")]
    assert Image.open("out/volumes.png").width > 1000
    assert main(["evaluate", "cases.csv", "--out", "out"]) == 2


def test_a_table_names_every_bad_case_and_unused_column(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(bar(0, 5), "a.nrrd")
    good = "id,mask,reference,referance_2\n" + "".join(f"{n},a.nrrd,a.nrrd,\n" for n in range(3))
    (tmp_path / "cases.csv").write_text(good + "x,none.nrrd,a.nrrd,\ny,~nobody9/a.nrrd,a.nrrd,\n")
    with pytest.raises(coseg.InputError, match=r"Case x: .* Case y: "):
        coseg.evaluate_cohort("cases.csv", "out")
    (tmp_path / "cases.csv").write_text(good)
    assert main(["evaluate", "cases.csv", "--out", "out"]) == 0
    printed = capfd.readouterr()
    assert "not used: referance_2" in printed.err and "nan" not in printed.out
