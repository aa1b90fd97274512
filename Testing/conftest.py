import json
import os

import pytest
from hypothesis import settings

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.phantom import thorax
from Testing.cases import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real scans in {DATA}; set PETCTCOSEG_DATA")
    return DATA


@pytest.fixture(scope="session")
def cases(data):
    return {case["id"]: case for case in json.loads((data / "cases.json").read_text())}


@pytest.fixture(scope="session")
def phantom():
    return thorax()


@pytest.fixture(scope="session")
def thorax_study(phantom):
    return coseg.load(phantom.pet, phantom.ct, "SUVbw")


@pytest.fixture(scope="session")
def thorax_spheres(phantom):
    return coseg.Spheres(phantom.center_ras, phantom.inner_mm, phantom.outer_mm)
