"""The manual's examples run as they stand."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.fixture
def in_demo_folder(tmp_path, monkeypatch):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(in_demo_folder, page):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert coseg.evaluate(names["lesion"].anatomy_mask, "truth.nii.gz").dice > 0.7


def test_shell_examples(in_demo_folder):
    for line in "".join(blocks("docs/command-line.md", "sh")).splitlines():
        assert main(shlex.split(line)[1:]) == 0, line


def test_every_setting_is_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [option.name for option in fields(coseg.Settings) if f"`{option.name}`" not in manual] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
