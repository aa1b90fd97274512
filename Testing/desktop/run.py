"""Run the desktop suite in a Slicer executable. It installs PyMaxflow there, as a user would, if that is missing."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODULE = HERE.parents[1] / "PETCTCoSeg"


def run_in_slicer(slicer: str, script: Path, order: dict, module: Path) -> tuple[dict | None, int]:
    """The script finds its order in the environment. Returns the report that it wrote, and Slicer's exit status."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        # Not --testing: that would answer every dialog by itself.
        command = [slicer, "--no-splash", "--disable-settings", "--ignore-slicerrc"]
        command += ["--python-script", script, "--additional-module-paths", module.resolve()]
        variables = os.environ | {"PETCTCOSEG_SUITE": json.dumps(order | {"report": str(report)})}
        status = subprocess.run(command, env=variables, timeout=1800).returncode
        return json.loads(report.read_text()) if report.exists() else None, status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slicer", help="the Slicer executable")
    parser.add_argument("-k", default="", metavar="TEXT", help="run only the tests whose names hold this")
    parser.add_argument("--module", type=Path, default=MODULE, help="the module's folder")
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="save the window at the end of each test")
    arguments = parser.parse_args()
    screenshots = arguments.screenshots and str(arguments.screenshots.resolve())
    order = {"folder": str(HERE), "only": arguments.k, "screenshots": screenshots}
    result, status = run_in_slicer(arguments.slicer, HERE / "inside.py", order, arguments.module)
    if result is None:
        print("Slicer ended without running the suite.")
        return 1
    print(result["log"])
    print(f"{result['passed']} passed in {result['application']}; Slicer's exit status was {status}.")
    return 0 if result["passed"] and result["successful"] and status == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
