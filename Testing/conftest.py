import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    folder = Path(os.environ.get("PETCTCOSEG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real scans in {folder}; set PETCTCOSEG_DATA")
    return folder


@pytest.fixture(scope="session")
def cases(data):
    return {case["id"]: case for case in json.loads((data / "cases.json").read_text())}
