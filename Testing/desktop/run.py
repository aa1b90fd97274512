"""Run the desktop suite in a Slicer executable. It installs PyMaxflow there, as a user would, if that is missing."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slicer", help="the Slicer executable")
    parser.add_argument("-k", default="", metavar="TEXT", help="run only the tests whose names hold this")
    parser.add_argument("--module", type=Path, default=HERE.parents[1] / "PETCTCoSeg", help="the module's folder")
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="save the window at the end of each test")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        screenshots = arguments.screenshots and str(arguments.screenshots.resolve())
        order = {"folder": str(HERE), "report": str(report), "only": arguments.k, "screenshots": screenshots}
        # Not --testing: that would answer every dialog by itself.
        command = [arguments.slicer, "--no-splash", "--disable-settings", "--ignore-slicerrc"]
        command += ["--python-script", HERE / "inside.py", "--additional-module-paths", arguments.module.resolve()]
        status = subprocess.run(command, env=os.environ | {"PETCTCOSEG_SUITE": json.dumps(order)}, timeout=1800)
        if not report.exists():
            print("Slicer ended without running the suite.")
            return 1
        result = json.loads(report.read_text())
    print(result["log"])
    print(f"{result['passed']} passed in {result['application']}; Slicer's exit status was {status.returncode}.")
    return 0 if result["passed"] and result["successful"] and status.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
