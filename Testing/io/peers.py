"""Other people's programs, as independent judges."""

import os
import shutil
import subprocess

import numpy as np
import pytest


def run(program, *arguments, check=True):
    if shutil.which(program) is None:
        reason = f"{program} is not installed; Debian has it in plastimatch, dicom3tools or dcmtk"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    done = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, errors="replace", check=check
    )
    return done.stdout + done.stderr


def dice(a, b):
    return 2 * np.count_nonzero((a > 0) & (b > 0)) / (np.count_nonzero(a) + np.count_nonzero(b))
