import errno
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.io import staging
from PETCTCoSegLib.io.staging import STAGE_PREFIX, clear_abandoned, staged_folder

FAMILY = ("a", "b", "c")
OLD, NEW, OWN = {"a": "old", "c": "old"}, {"a": "new", "b": "new"}, {"notes": "the user's"}
INTERRUPTED = """
import errno, itertools, os, signal, sys
from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.io.staging import staged_folder

folder, step, how, steps = sys.argv[1], int(sys.argv[2]), sys.argv[3], itertools.count()

def interrupt(event, _):
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") and next(steps) == step:
        if how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise KeyboardInterrupt if how == "cancel" else OSError(errno.EIO, "Input/output error")

sys.addaudithook(interrupt)
try:
    with staged_folder(folder, True, "abc") as stage:
        for name in "ab":
            (stage / name).write_text("new")
except InputError:
    sys.exit(2)
except KeyboardInterrupt:
    sys.exit(3)
sys.exit(0 if next(steps) > step else 9)
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def content(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if not file.name.startswith(STAGE_PREFIX)}


def interrupted_at_each_step(parent, how, before=None):
    """The folder and the exit status after each run, until one ends before its step has come."""
    for step in itertools.count():
        folder = write(parent / str(step), {}) / "result"
        if before:
            write(folder, before)
        status = subprocess.run([sys.executable, "-c", INTERRUPTED, folder, str(step), how], check=False).returncode
        if status == 9:
            assert step > 3
            return
        yield folder, status


def test_a_new_folder_is_absent_or_whole_after_a_kill_at_any_step(tmp_path):
    existed = set()
    for folder, status in interrupted_at_each_step(tmp_path, "kill"):
        assert status == -signal.SIGKILL
        assert not folder.exists() or content(folder) == NEW
        existed.add(folder.exists())
        clear_abandoned(folder.parent)
        assert not list(folder.parent.glob(f"{STAGE_PREFIX}*/*/*"))
    assert existed == {False, True}


def test_a_killed_overwrite_never_mixes_results_and_the_next_run_finds_a_whole_one(tmp_path):
    found = []
    for folder, _ in interrupted_at_each_step(tmp_path, "kill", OLD | OWN):
        assert not {"old", "new"} <= set(content(folder).values())
        with pytest.raises(InputError, match="already holds"), staged_folder(folder, family=FAMILY):
            pass
        found.append(content(folder))
    assert found == [OLD | OWN] * found.count(OLD | OWN) + [NEW | OWN] * found.count(NEW | OWN)
    assert found[0] != found[-1]


@pytest.mark.parametrize(("how", "failed"), [("error", 2), ("cancel", 3)])
def test_an_overwrite_that_fails_at_any_step_keeps_a_whole_result(tmp_path, how, failed):
    outcomes = [(status, content(folder)) for folder, status in interrupted_at_each_step(tmp_path, how, OLD | OWN)]
    # A cancel may come once the new result is in place. An error that is reported has left the earlier one.
    allowed = [(failed, OLD | OWN), (0, NEW | OWN), (3, NEW | OWN)]
    assert all(outcome in allowed for outcome in outcomes)
    assert outcomes.count(allowed[0]) > 5


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("overwrite", [False, True])
def test_runs_into_one_folder_do_not_mix(tmp_path, exists, overwrite):
    def run(folder, barrier, text):
        try:
            with staged_folder(folder, overwrite, FAMILY) as stage:
                write(stage, dict.fromkeys(FAMILY, text))
                barrier.wait(60)
        except InputError as error:
            assert "already holds" in str(error)
            return None
        return text

    for attempt in range(4):
        folder = write(tmp_path / str(attempt), {}) if exists else tmp_path / str(attempt)
        with ThreadPoolExecutor(3) as pool:
            done = set(pool.map(run, [folder] * 3, [Barrier(3)] * 3, "xyz")) - {None}
        assert len(done) == (3 if overwrite else 1)
        assert content(folder) in [dict.fromkeys(FAMILY, text) for text in done]
    assert not list(tmp_path.rglob(f"{STAGE_PREFIX}*"))


def test_a_stage_in_use_is_not_cleared(tmp_path):
    with staged_folder(tmp_path / "result") as stage:
        write(stage, NEW)
        clear_abandoned(tmp_path)
    assert content(tmp_path / "result") == NEW


def test_an_exchange_left_by_another_computer_is_named_and_not_touched(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_PATIENCE_S", 0)
    left = write(tmp_path / f"{STAGE_PREFIX}elsewhere", {"journal": "a", "lock": "1"})
    write(left / "earlier", OLD)
    with pytest.raises(InputError, match="elsewhere/earlier"), staged_folder(tmp_path) as stage:
        write(stage, NEW)
    assert (content(tmp_path), content(left / "earlier")) == ({}, OLD)


def test_data_reach_the_disk_before_their_name_appears(tmp_path, monkeypatch):
    flushed, fsync = set(), os.fsync

    def watch(descriptor):
        if not (tmp_path / "result").exists():
            flushed.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    with staged_folder(tmp_path / "result") as stage:
        write(stage / "deeper", NEW)
    assert {path.stat().st_ino for path in tmp_path.rglob("*")} == flushed


def test_a_new_folder_has_the_usual_permissions(tmp_path):
    with staged_folder(tmp_path / "result") as stage:
        write(stage, NEW)
    assert (tmp_path / "result").stat().st_mode == write(tmp_path / "usual", {}).stat().st_mode


def test_a_folder_under_the_name_of_a_result_is_not_overwritten(tmp_path):
    write(write(tmp_path, OLD) / "b", OWN)
    with pytest.raises(InputError, match="is a folder"), staged_folder(tmp_path, True, FAMILY) as stage:
        write(stage, NEW)
    assert (content(tmp_path / "b"), (tmp_path / "a").read_text()) == (OWN, "old")


def test_an_error_in_a_stage_within_a_stage_names_the_users_folder(tmp_path):
    with pytest.raises(InputError) as error, staged_folder(tmp_path / "result") as stage, staged_folder(stage):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert f"{Path(tmp_path, 'result')}: No space left" in str(error.value)
    assert list(tmp_path.iterdir()) == []
