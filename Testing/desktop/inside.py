"""What run.py has Slicer execute."""

import io
import json
import os
import unittest
from pathlib import Path

import qt
import slicer


def run_suite():
    order = json.loads(os.environ["PETCTCOSEG_SUITE"])
    try:
        loader, log = unittest.TestLoader(), io.StringIO()
        loader.testNamePatterns = [f"*{order['only']}*"]
        # Not test_*.py, which pytest would collect.
        result = unittest.TextTestRunner(log, verbosity=2).run(loader.discover(order["folder"], "check_*.py"))
        report = {
            "passed": result.testsRun - len(result.skipped) - len(result.failures) - len(result.errors),
            "successful": result.wasSuccessful(),
            "log": log.getvalue(),
            "application": f"Slicer {slicer.app.applicationVersion}, Qt {qt.qVersion()}",
        }
        Path(order["report"]).write_text(json.dumps(report))
    finally:
        slicer.mrmlScene.Clear(0)
        slicer.util.exit(0)


qt.QTimer.singleShot(1000, run_suite)
