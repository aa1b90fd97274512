"""The package as a user gets it: built, installed and run away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import PETCTCoSegLib as coseg

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_segments_a_real_case(tmp_path, data, cases, route):
    def run(*command, **options):
        return subprocess.run(
            list(map(str, command)), check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True, **options
        )

    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        source = next(tmp_path.glob("*.whl"))
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    installed = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    where = run(sys.executable, "-c", "import PETCTCoSegLib; print(PETCTCoSegLib.__file__)", env=installed).stdout
    assert where.startswith(str(tmp_path))

    case = cases["LUNG_1"]
    images = ["--pet", data / case["pet"], "--anatomy", data / case["ct"]]
    spheres = ["--spheres", *case["center_ras"], case["inner_mm"], case["outer_mm"]]
    run(tmp_path / "site" / "bin" / "petctcoseg", "segment", *images, *spheres, "--out", "out", env=installed)
    assert coseg.evaluate(tmp_path / "out" / "anatomy_mask.nii.gz", data / case["anatomy_truth"]).dice > 0.75
