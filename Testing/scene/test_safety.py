"""Whatever befalls a long job, nothing is lost, nothing is left half done, and no patient is named in the log."""

import gc
import logging
import os
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.lesion import several
from PETCTCoSegLib.scene import jobs, masks, volumes
from PETCTCoSegLib.scene.export_session import ExportSession
from PETCTCoSegLib.scene.nodes import nodes_of
from PETCTCoSegLib.scene.organ_session import OrganSession
from PETCTCoSegLib.scene.preparation import Preparation
from PETCTCoSegLib.scene.preview import Preview
from PETCTCoSegLib.scene.samples import add_volume
from PETCTCoSegLib.scene.whole_body import WholeBody
from PETCTCoSegLib.wholebody.models.child import PYTHON_VARIABLE
from Testing.io.scanner import save_image
from Testing.registration.chest import chest

resource = pytest.importorskip("resource")
FOLDER, NAME = "Roe_Jane_MRN4711", "Jane Roe"
IDENTIFIERS = ("Roe", "Jane", "MRN4711", "19611231", "2.25.1", "1.2.826.")


@pytest.fixture
def pet(load_pet, logic):
    node = load_pet(PatientName=NAME)
    node.SetName(f"{NAME} PET")
    logic.prepare(node)
    return node


@pytest.fixture
def ct(scene, archive, scan, tmp_path):
    node = archive.load(scene, save_image(scan.ct, "CT", tmp_path / FOLDER, PatientName=NAME))
    node.SetName(f"{NAME} CT")
    return node


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture(scope="module")
def chests():
    return chest().ct, chest(healthy=True).ct


@pytest.fixture
def start(workspace, scene, listed, session, logic, pet, ct, scan, out, chests):
    """Starts a job in a scene that holds a lesion. Returns its runner, the node it works on, and what it reports."""
    logic.segment(pet, ct, scan.small_spheres)

    def begin(job, **choices):
        if job == "contour":
            session.seed(scan.spheres)
            return session.runner, pet, lambda: session.problem
        if job == "search":
            body = WholeBody(listed)
            body.search(**choices or {"preset": "suv4"})
            return body.runner, pet, lambda: session.problem
        if job == "registration":
            preparation = Preparation(session)
            preparation.register("rigid")
            return preparation.runner, ct, lambda: preparation.alignment().problem
        if job == "export":
            export = ExportSession(session)
            export.start(str(out), 0, True)
            return export.runner, ct, lambda: export.problem
        organ, patient = OrganSession(workspace), add_volume(scene, "patient", chests[0])
        organ.start(patient, add_volume(scene, "healthy", chests[1]))
        return organ.runner, patient, organ.warnings

    return begin


def results_in(scene):
    segments = [segment for node in nodes_of(scene, "vtkMRMLSegmentationNode") for segment in masks.segments_of(node)]
    transforms = nodes_of(scene, "vtkMRMLTransformNode")
    return [(segment, masks.fingerprint(segment)) for segment in segments], transforms


def finish(runner):
    while runner.working:
        runner.poll(None)


@contextmanager
def disk_full_after(size_bytes):
    """A write past this size fails, as one on a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


JOBS = ["contour", "search", "registration", "export", "organ"]


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("event", ["cancel", "quit"])
def test_an_interrupted_job_changes_nothing(scene, start, out, job, event):
    runner, _node, said = start(job)
    before = results_in(scene)
    runner.poll()
    assert runner.progress

    runner.cancel() if event == "cancel" else jobs.end_all()
    assert event == "cancel" or not runner.working
    finish(runner)

    assert (results_in(scene), list(out.iterdir())) == (before, [])
    assert event == "quit" or "Cancelled." in said()


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("event", ["scene closed", "node removed"])
def test_a_job_that_loses_its_image_leaves_no_half_result(scene, start, out, tmp_path, job, event):
    runner, node, _said = start(job)
    before = results_in(scene)
    runner.poll()

    scene.Clear(0) if event == "scene closed" else scene.RemoveNode(node)
    finish(runner)

    assert results_in(scene) == (([], []) if event == "scene closed" else before)
    if job == "export":  # it has read all that it needs, so the contours are not lost with the scene
        (folder,) = out.iterdir()
        for name in ("rtstruct.dcm", "seg.dcm"):
            assert len(coseg.load_structures(folder / name, tmp_path / FOLDER)) == 2


@pytest.mark.parametrize("job", ["search", "registration", "organ"])
def test_a_result_for_an_image_that_moved_meanwhile_is_refused(scene, start, job):
    runner, node, said = start(job)
    before = results_in(scene)
    node.SetOrigin(np.add(node.GetOrigin(), 5))
    finish(runner)
    assert results_in(scene) == before and "changed" in said()


def test_an_export_to_a_full_disk_is_reported_and_leaves_nothing(scene, start, out):
    runner, _node, said = start("export")
    before = results_in(scene)
    with disk_full_after(3000):
        finish(runner)
    assert (results_in(scene), list(out.iterdir())) == (before, [])
    assert "Cannot write" in said()


@pytest.mark.parametrize("job", ["contour", "search", "registration", "organ"])
def test_the_other_jobs_need_no_disk(start, job):
    runner, _node, said = start(job)
    with disk_full_after(0):
        finish(runner)
    assert said() == ""


def test_a_model_on_a_full_disk_is_reported(scene, start, model):
    runner, _node, said = start("search", **model("pass"))
    before = results_in(scene)
    with disk_full_after(0):
        finish(runner)
    assert "too large" in said() and results_in(scene) == before


def test_an_export_replaces_another_only_on_request_and_only_whole(logic, pet, ct, scan, out):
    logic.segment(pet, ct, scan.spheres)
    first = [file.read_bytes() for file in logic.export(pet, ct, out).files]
    with pytest.raises(coseg.InputError, match="already holds"):
        logic.export(pet, ct, out)
    with disk_full_after(3000), pytest.raises(coseg.InputError, match="Cannot write"):
        logic.export(pet, ct, out, overwrite=True)
    assert [file.read_bytes() for file in sorted(out.iterdir())] == first


def test_cancel_comes_too_late_for_work_that_has_committed():
    runner, results, committed, gate = jobs.Runner(), [], threading.Event(), threading.Event()

    def work(progress):
        progress.commit()
        committed.set()
        return gate.wait(10)

    runner.start("", work, results.append, pytest.fail)
    runner.poll()
    assert committed.wait(10)
    runner.cancel()
    gate.set()
    finish(runner)
    assert results == [True]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """The choices for a search whose child process runs some Python in place of a model."""

    def running(code):
        python, weights = tmp_path / "python", tmp_path / "classifier.pt"
        python.write_text(f"#!{sys.executable}\nimport os, time\n{code}\n")
        python.chmod(0o755)
        weights.touch()
        monkeypatch.setenv(PYTHON_VARIABLE, str(python))
        return {"classifier": weights, "options": coseg.ModelOptions(trust=True)}

    return running


def test_a_dead_child_process_is_reported_and_the_earlier_search_stays(scene, start, model):
    finish(start("search")[0])
    before = results_in(scene)
    runner, _node, said = start("search", **model("os.kill(os.getpid(), 9)"))
    finish(runner)
    assert "signal 9" in said() and results_in(scene) == before


@pytest.mark.parametrize("event", ["cancel", "quit", "scene closed"])
def test_no_child_process_outlives_its_job(scene, start, model, event):
    runner, _node, _said = start("search", **model("print('@progress 0.5', os.getpid(), flush=True); time.sleep(60)"))
    while not runner.progress.text.isdigit():
        runner.poll(0.05)
    child = int(runner.progress.text)

    {"cancel": runner.cancel, "quit": jobs.end_all, "scene closed": lambda: scene.Clear(0)}[event]()
    finish(runner)

    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_the_limit_on_lesions_holds_for_each_way_to_add_one(
    scene, logic, listed, session, pet, ct, scan, settle, monkeypatch
):
    body = WholeBody(listed)
    logic.segment(pet, ct, scan.spheres)
    body.remove(logic.lesions(pet)[0])
    logic.segment(pet, ct, scan.small_spheres)
    monkeypatch.setattr(several, "MAX_LESIONS", 1)
    logic.refine(pet, "Lesion 1", settings=coseg.Settings(looseness=0.2))
    before = results_in(scene)

    with pytest.raises(coseg.InputError, match="limit is 1"):
        logic.segment(pet, ct, scan.spheres)
    body.restore(body.set_aside_rows()[0].lesion)
    assert "limit is 1" in session.problem
    session.seed(scan.spheres)
    settle(session)
    session.accept()
    assert "limit is 1" in session.problem and session.lesion is not None
    assert results_in(scene) == before


def test_undoing_a_delete_keeps_to_the_limit(logic, listed, session, pet, ct, scan, monkeypatch):
    monkeypatch.setattr(several, "MAX_LESIONS", 1)
    logic.segment(pet, ct, scan.spheres)
    listed.delete(logic.lesions(pet)[0])
    logic.segment(pet, ct, scan.small_spheres)
    session.undo()
    assert "limit is 1" in session.problem and len(listed.rows()) == 1


def test_a_search_past_the_limit_leaves_the_earlier_one_whole(scene, logic, pet, ct, monkeypatch):
    logic.detect(pet, ct, preset="suv4")
    before = results_in(scene)
    monkeypatch.setattr(several, "MAX_LESIONS", 0)
    with pytest.raises(coseg.InputError, match="limit is 0"):
        logic.detect(pet, ct, preset="suv4")
    assert results_in(scene) == before and logic.lesions(pet)


def test_another_patient_is_refused_by_every_job(
    scene, archive, logic, listed, session, pet, ct, scan, add_ball, out, tmp_path
):
    other = archive.load(scene, save_image(scan.ct, "CT", tmp_path / "other", PatientID="MRN0815"))
    logic.segment(pet, ct, scan.small_spheres)
    for refused in (
        lambda: logic.segment(pet, other, scan.spheres),
        lambda: logic.detect(pet, other),
        lambda: logic.register(pet, other),
        lambda: logic.export(pet, other, out),
    ):
        with pytest.raises(coseg.InputError, match="different patients"):
            refused()
    session.set_images(pet, other)
    session.drag(scan.spheres)
    assert "different patients" in session.problem and not session.busy

    result = logic.export(pet, ct, out, more=[add_ball(other, scan.big_ras, 8, "Theirs")])
    assert "Theirs was left out: it was drawn on another patient's image." in result.warnings
    assert len(coseg.load_structures(out / "seg.dcm", tmp_path / FOLDER)) == 2


def test_closing_the_scene_frees_the_scans(scene, logic, listed, scan):
    nodes, freed = [add_volume(scene, name, Volume.of(getattr(scan, name))) for name in ("pet", "ct")], []
    for voxels in [node.GetImageData().GetPointData().GetScalars() for node in nodes]:
        voxels.AddObserver("DeleteEvent", lambda *_arguments: freed.append(True))
    volumes.set_pet_units(nodes[0], "SUVbw")
    session, body = listed.session, WholeBody(listed)
    Preview(session)
    session.set_images(*nodes)
    body.search(preset="suv4")
    finish(body.runner)
    listed.redo(listed.rows()[0].lesion)
    finish(session.runner)
    assert session.lesion and body.total_ml()

    scene.Clear(0)
    del nodes, voxels
    assert not (listed.rows() or body.lesion_rows())
    gc.collect()
    assert freed == [True, True]


def named_in(text):
    return [each for each in IDENTIFIERS if each in text]


def test_the_log_names_no_patient(logic, pet, ct, scan, out, caplog, capfd):
    """Slicer logs all of Python's messages, down to DEBUG, and all that is printed."""
    with caplog.at_level(logging.DEBUG):
        logic.suv(pet, coseg.SuvInputs(weight_kg=71))
        logic.segment(pet, ct, scan.spheres)
        logic.detect(pet, ct, preset="suv4")
        logic.export(pet, ct, out)
        logging.getLogger("highdicom.other").debug("Another module's message")
    assert named_in(caplog.text + "".join(capfd.readouterr())) == []
    assert "Another module's message" in caplog.text


@pytest.mark.parametrize("damage", ["cut header", "cut pixels", "folder", "gone"])
def test_errors_in_the_console_name_no_patient(logic, archive, pet, ct, scan, out, damage):
    logic.segment(pet, ct, scan.spheres)
    ct.SetOrigin(np.add(ct.GetOrigin(), 5))  # so that the pixels are read too
    uid = ct.GetAttribute("DICOM.instanceUIDs").split()[7]
    file = Path(archive.files[uid])
    archive.files[uid] = str(file := file.rename(file.with_name("Roe.dcm")))
    if damage.startswith("cut"):
        file.write_bytes(file.read_bytes()[: 400 if damage == "cut header" else -400])
    else:
        file.unlink()
    if damage == "folder":
        file.mkdir()

    with pytest.raises(coseg.InputError) as raised:
        logic.export(pet, ct, out)

    assert named_in("".join(traceback.format_exception(raised.value))) == []


def test_an_unexpected_error_shows_in_the_panel_and_not_in_the_log(tmp_path):
    runner, said = jobs.Runner(), []
    runner.start("", lambda _progress: int(FOLDER), pytest.fail, said.append)
    with pytest.raises(RuntimeError, match="ValueError") as raised:
        runner.poll(None)
    assert FOLDER in said[0] and named_in("".join(traceback.format_exception(raised.value))) == []
