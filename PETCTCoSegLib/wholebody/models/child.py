"""Runs a worker in a process of its own, which can be ended at any moment."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..options import Progress

PYTHON_VARIABLE = "PETCTCOSEG_MODEL_PYTHON"
PACKAGES = {"nnunet": "nnunetv2>=2.8", "classifier": "ultralytics>=8.3"}
"""What each extra installs."""
_POLL_S = 0.1
_REPORT = re.compile(r"@progress ([\d.]+) (.*)\n")


def run_worker(script: str, extra: str, request: dict[str, Any], progress: Progress, **variables: str) -> None:
    """A worker reads its request as JSON, and prints lines of ``@progress share step``."""
    with tempfile.TemporaryDirectory(prefix="petctcoseg-") as folder:
        request_file, log = Path(folder, "request.json"), Path(folder, "log.txt")
        request_file.write_text(json.dumps(request, default=str), encoding="utf-8")
        with log.open("wb") as output, log.open(encoding="utf-8", errors="replace") as reader:
            child = _start(script, request_file, output, variables)
            try:
                state, tail = (0.0, "Starting the model"), ""
                while child.poll() is None:
                    progress(*state)
                    time.sleep(_POLL_S)
                    tail = tail[-500:] + reader.read()
                    state = next(((float(share), step) for share, step in _REPORT.findall(tail)[::-1]), state)
            finally:
                _end(child)
        if child.returncode:
            raise InputError(_failure(log.read_text(encoding="utf-8", errors="replace"), child.returncode, extra))


def _start(script: str, request_file: Path, output: Any, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    python = os.environ.get(PYTHON_VARIABLE)
    # Slicer sets these for its own Python, and they break any other.
    foreign = ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH") if python and "PYTHONHOME" in os.environ else ()
    inherited = {k: v for k, v in os.environ.items() if k not in foreign}
    try:
        return subprocess.Popen(
            [python or sys.executable, "-u", Path(__file__).with_name("workers") / f"{script}.py", request_file],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=request_file.parent,
            env={**inherited, "PYTHONUTF8": "1", **variables},
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(
            f"Cannot start {python or sys.executable}: {error.strerror}. Check {PYTHON_VARIABLE}."
        ) from error


def _end(child: subprocess.Popen[bytes]) -> None:
    """With the processes that it started: launchers and data loaders."""
    if child.poll() is None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True, check=False)
        else:
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _failure(log: str, status: int, extra: str) -> str:
    if re.search(r"No module named '(torch|nnunetv2|ultralytics|numpy)'", log):
        return (
            f"This needs the optional extra '{extra}'. Run: pip install \"{PACKAGES[extra]}\", "
            f"or set {PYTHON_VARIABLE} to a Python that has it."
        )
    if status < 0:
        return f"The model's process was ended by signal {-status}, probably for lack of memory. Free some."
    errors = (
        re.findall(r"^[\w.]*(?:Error|Exception)\b.*", log, re.MULTILINE) or log.strip().splitlines() or ["no output"]
    )
    return f"The model failed ({errors[-1][:400]}). Check its files, or try the CPU as the device."


def require_trust(model: Path, trust: bool) -> None:
    if not trust:
        raise InputError(
            f"A model is code: loading {model} can do anything that you can do on this computer. "
            "If you trust its source, say so: --trust-model, or ModelOptions(trust=True)."
        )
