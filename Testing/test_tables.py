"""Tables as spreadsheets save them, and as they open them."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from PETCTCoSegLib import InputError
from PETCTCoSegLib.batch.cohort import read_cohort
from PETCTCoSegLib.io.tables import write_table

CLEAN = (
    "id,pet,anatomy,r,a,s,inner,outer\nMüller,a.nii,b.nii,10.5,-19,-1204.25,,\n2,c d.nii,,1,2,3,7.125,34\n3,e,,,,,,\n"
)
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";")
    .replace(".5", ",5")
    .replace(".25", ",25")
    .replace(".1", ",1"),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "quoted decimal commas": CLEAN.replace("10.5", '"10,5"')
    .replace("-1204.25", '"-1204,25"')
    .replace("7.125", '"7,125"'),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "another letter case, and units": CLEAN.replace("id,pet,anatomy,r,a,s,inner", "ID,PET,Anatomy,R (mm),A,S,Inner_mm"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n,,,,,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "a title": "sep=,\nOur cohort\n" + CLEAN,
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "spaces": CLEAN.replace(",", " , "),
    "a typeset minus and thousands": CLEAN.replace("-19", "\u221219").replace("-1204.25", '"-1,204.25"'),
}


def cases_of(text, folder):
    (folder / "cohort.csv").write_bytes(text.encode())
    return read_cohort(folder / "cohort.csv", {}).cases


def test_the_clean_table(tmp_path):
    click, spheres, search = cases_of(CLEAN, tmp_path).values()
    assert (click.id, click.anatomy, click.prompts[0].ras) == ("Müller", tmp_path / "b.nii", (10.5, -19, -1204.25))
    assert (spheres.pet, spheres.anatomy, spheres.prompts[0].inner_mm) == (tmp_path / "c d.nii", None, 7.125)
    assert search.prompts == ()


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_table_reads_as_the_clean_one(tmp_path, how):
    assert cases_of(SAVED[how], tmp_path) == cases_of(CLEAN, tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x;p;1;2;-1.204", "thousands separator"),
        ("x;p;1,5;2.5;1,204", "thousands separator"),
        ("x;p;1;2;1.2.3", "thousands separator"),
        ("x;p;1;2;nan", "must be a number"),
        ("x;p;1;2;1_0", "must be a number"),
        ("x;p;1;2;1 2", "must be a number"),
        ("x;p;1;;3", "Line 2 .* no a"),
        ("x;;1;2;3", "no pet"),
        ("x;p;1;2;3\nx;q;4;5;6", "another pet"),
        ("x;p;;;\nx;p;;;", "repeats"),
    ],
)
def test_a_doubtful_row_is_a_bad_case(tmp_path, rows, message):
    cases = cases_of(f"id;pet;r;a;s\n{rows}\ngood;p;1;2;3", tmp_path)
    with pytest.raises(InputError, match=message):
        raise InputError(cases["x"])
    assert cases["good"].prompts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "first line"),
        ("id,pet\n", "no case"),
        ("id,pet,PET\n1,a,b", "twice"),
        ("id,pet,x,y,z\n1,a,1,2,3", "none called r"),
        ("id,pet,ct\n1,a,b", "none called anatomy"),
        ("id,pet,r,a,s\n1,a,1,5,2,5,3,5", "more cells"),
        ('id,pet\n1,"a', "Cannot read"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        cases_of(text, tmp_path)


@given(st.text(st.sampled_from("=+-@ \t\r\n;,\"'a1\uff1d"), max_size=8))
def test_no_cell_begins_a_formula_wherever_a_spreadsheet_splits_it(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "formula.csv"
    write_table(path, ["number", "name"], [[-1.5, name]])
    for delimiter in ",;\t":
        with path.open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) and not cell.startswith("-1.5") for cell in cells)
    with path.open(newline="", encoding="utf-8") as file:
        number, text = list(csv.reader(file))[1]
    assert (number, text.replace("'", "")) == ("-1.5", name.replace("'", ""))
