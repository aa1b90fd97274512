"""Cohorts, in real processes and on a real Dask cluster."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
import SimpleITK as sitk
from distributed import LocalCluster

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main

HEADER = "id,pet,anatomy,r,a,s,inner,outer\n"
ROWS = [
    "click,pet.nrrd,ct.nrrd,104,-19,6,,",
    "spheres,pet.nrrd,ct.nrrd,104,-19,6,7,34",
    "two,pet.nrrd,,104,-19,6,,",
    "two,pet.nrrd,,-68,28,-25,,",
    *(f"more{n},pet.nrrd,ct.nrrd,104,-19,6,7,{30 + n}" for n in range(5)),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory, phantom):
    folder = tmp_path_factory.mktemp("cohort")
    sitk.WriteImage(phantom.pet, folder / "pet.nrrd")
    sitk.WriteImage(phantom.ct, folder / "ct.nrrd")
    (folder / "cohort.csv").write_text(HEADER + "\n".join(ROWS))
    return folder


@pytest.fixture(scope="module")
def straight_through(home):
    assert main(["batch", str(home / "cohort.csv"), "--out", str(home / "whole")]) == 0
    return contents(home / "whole")


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def summary(folder):
    return list(csv.DictReader((folder / "summary.csv").read_text(encoding="utf-8").splitlines()))


def table(home, name, *rows):
    (home / name).write_text(HEADER + "\n".join(rows), encoding="utf-8")
    return home / name


def start(home, out):
    command = [sys.executable, "-m", "PETCTCoSegLib", "batch", home / "cohort.csv", "--out", out, "--jobs", "2"]
    # A suite that runs in the background ignores Ctrl+C, and its children would too.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal)
    assert process.stderr.readline().startswith("[1/8] ")
    return process


def test_each_case_is_what_segment_gives(home, straight_through, tmp_path):
    images = ["--pet", str(home / "pet.nrrd"), "--anatomy", str(home / "ct.nrrd")]
    assert main(["segment", *images, "--spheres", "104", "-19", "6", "7", "34", "--out", str(tmp_path)]) == 0
    for name in ("lesions.csv", "patient.csv", "anatomy_mask.nii.gz"):
        assert (tmp_path / name).read_bytes() == (home / "whole/spheres" / name).read_bytes()
    rows = summary(home / "whole")
    assert [(row["id"], row["label"], row["lesion_count"]) for row in rows[1:4]] == [
        ("spheres", "1", "1"),
        ("two", "1", "2"),
        ("two", "2", "2"),
    ]
    (alone,) = csv.DictReader((tmp_path / "lesions.csv").read_text().splitlines())
    assert alone.items() <= rows[1].items()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_batch_resumes_to_the_same_outputs(home, straight_through, tmp_path, how):
    process = start(home, tmp_path)
    workers = process.children()
    while not list(tmp_path.glob(".petctcoseg-*")):  # until a case is half written
        time.sleep(0.002)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=60)[1].split("resource_tracker")[0] and process.returncode
    deadline = time.monotonic() + 30
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/case.json")}
    assert 0 < len(finished) < 8
    assert main(["batch", str(home / "cohort.csv"), "--out", str(tmp_path)]) == 0
    assert contents(tmp_path) == straight_through
    assert {path: path.stat().st_mtime_ns for path in finished} == finished


def test_a_dead_worker_costs_no_case(home, straight_through, tmp_path):
    process = start(home, tmp_path)
    next(child for child in process.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    process.communicate(timeout=120)
    assert process.returncode == 0 and contents(tmp_path) == straight_through


def test_a_dask_cluster_gives_the_same_outputs(home, straight_through, tmp_path):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        command = ["batch", str(home / "cohort.csv"), "--out", str(tmp_path), "--scheduler", cluster.scheduler_address]
        assert main(command) == 0
        with cluster.get_client() as client:
            assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert contents(tmp_path) == straight_through


def test_bad_cases_are_named_and_write_nothing(home, tmp_path, capsys):
    out, outside = tmp_path / "a" / "out", tmp_path / "outside"
    out.mkdir(parents=True)
    outside.mkdir()
    (out / "link").symlink_to(outside)
    (home / "cut.nrrd").write_bytes((home / "pet.nrrd").read_bytes()[:2000])
    ids = [
        "..",
        ".",
        "../up",
        f"{outside}/x",
        "a\\..\\b",
        "C:x",
        "link",
        "summary.csv",
        "x" * 300,
        "a\x1b[2J",
        "=GOOD<B>",
    ]
    rows = [f"{name},pet.nrrd,,104,-19,6,," for name in ("=good<b>", *ids)]
    rows += ["missing,none.nrrd,,1,2,3,,", "cut,cut.nrrd,,1,2,3,,", "air,pet.nrrd,,900,0,0,,", ",pet.nrrd,,1,2,3,,"]
    assert main(["batch", str(table(home, "bad.csv", *rows)), "--out", str(out)]) == 1
    errors = capsys.readouterr().err
    assert (
        all(repr(name) in errors.splitlines()[-1] for name in (*ids, "missing", "cut", "air")) and "\x1b" not in errors
    )
    assert sorted(path.name for path in out.iterdir()) == ["=good<b>", "link", "summary.csv"]
    assert [*out.parent.iterdir(), *outside.iterdir()] == [out]
    first, *others = summary(out)
    assert (first["id"], first["status"]) == ("'=good<b>", "done")
    assert len(others) == 15 and all(row["status"] == "failed" and row["notes"] for row in others)
    assert "=good&lt;b&gt;" in (out / "=good<b>" / "report.html").read_text()


def test_changed_input_is_neither_skipped_nor_overwritten_unasked(home, tmp_path):
    (home / "own.nrrd").write_bytes((home / "pet.nrrd").read_bytes())
    assert coseg.run_batch(table(home, "one.csv", "x,own.nrrd,,104,-19,6,,"), tmp_path).done == ("x",)
    before, (row,) = contents(tmp_path / "x"), summary(tmp_path)
    assert "other input" in coseg.run_batch(home / "one.csv", tmp_path, method="threshold").failed["x"]
    os.utime(home / "own.nrrd", (0, 0))
    assert "other input" in coseg.run_batch(home / "one.csv", tmp_path).failed["x"]
    assert contents(tmp_path / "x") == before
    assert summary(tmp_path)[0] | {"notes": ""} == row | {"status": "outdated", "notes": ""}
    assert coseg.run_batch(home / "one.csv", tmp_path, method="threshold", overwrite=True).done == ("x",)
    assert contents(tmp_path / "x") != before
    with pytest.raises(coseg.InputError, match="of other cases"):
        coseg.run_batch(home / "cohort.csv", tmp_path)
    with pytest.raises(coseg.InputError, match="Rename it"):
        coseg.run_batch(table(home, "summary.csv", ROWS[0]), home, overwrite=True)


def test_two_batches_at_once_both_finish(home, straight_through, tmp_path):
    command = [sys.executable, "-m", "PETCTCoSegLib", "batch", home / "cohort.csv", "--out", tmp_path, "--jobs", "1"]
    assert [process.wait(300) for process in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert contents(tmp_path) == straight_through


@pytest.mark.parametrize("text", ["[]", "{}", "{", '{"digest": 1}'])
def test_a_damaged_record_fails_its_case_alone(home, tmp_path, text):
    (tmp_path / "x").mkdir()
    (tmp_path / "x/case.json").write_text(text)
    assert "case.json" in coseg.run_batch(table(home, "x.csv", "x,pet.nrrd,,104,-19,6,,"), tmp_path).failed["x"]


def test_a_row_without_a_point_is_a_search_of_the_whole_body(data, home, tmp_path):
    batch = coseg.run_batch(table(home, "body.csv", f"body,{data / 'dicom/whole-body-001.zip'},,,,,,"), tmp_path)
    assert batch.failed == {} and (tmp_path / "body/mip.png").exists()
    found, first = json.loads((tmp_path / "body/detection.json").read_text()), summary(tmp_path)[0]
    assert float(first["tmtv_ml"]) == pytest.approx(found["total_volume_ml"], rel=1e-5)
    assert found["lesion_count"] > 0 and first["pet_units"] == "SUVbw"
