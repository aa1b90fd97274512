import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from trame_slicer.views import DirectViewFactory, ViewLayoutDefinition, ViewProps, ViewType

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, ras_to_lps
from PETCTCoSegLib.image.phantom import thorax
from PETCTCoSegLib.scene import display, follow_up, frames, volumes
from PETCTCoSegLib.scene.follow_up import FollowUp, Request
from PETCTCoSegLib.scene.reports import ReportSession, Subject
from PETCTCoSegLib.scene.samples import add_phantom, add_volume
from PETCTCoSegLib.scene.side_by_side import SideBySide
from PETCTCoSegLib.scene.side_by_side_layout import PAIRS
from Testing.scene.test_transforms import add_linear, rigid

TUMOUR_RAS, NEW_RAS, SHIFT_RAS = np.array((104.0, -19, 6)), np.array((-75.0, -30, 30)), np.array((14.0, -9, 20))


@pytest.fixture(scope="module")
def scans():
    """At follow-up the patient lies elsewhere, the tumour has half its uptake, and there is a new one."""
    before, after = Volume.of(thorax().pet), Volume.of(thorax(1).pet)
    values = np.where(after.grid.ball(ras_to_lps(TUMOUR_RAS), 32), after.array / 2, after.array)
    values += 6 * np.exp(-((after.grid.distance_to(ras_to_lps(NEW_RAS)) / 9) ** 2))
    return before, Volume(values, Grid(after.grid.shape, after.grid.origin + ras_to_lps(SHIFT_RAS), after.grid.steps))


@pytest.fixture
def pets(logic, scene, scans):
    nodes = [add_volume(scene, name, scan) for name, scan in zip(("PET one", "PET two"), scans, strict=True)]
    for node, point in zip(nodes, (TUMOUR_RAS, TUMOUR_RAS + SHIFT_RAS), strict=True):
        volumes.set_pet_units(node, "SUVbw")
        logic.set_patient(node, coseg.SuvInputs(weight_kg=70, height_cm=175, sex="M"))
        logic.segment(node, None, coseg.Spheres(point, 7, 34))
    return nodes


@pytest.fixture
def session(logic, pets):
    made = FollowUp(logic.measuring)
    made.choose(Request(*pets, "rigid"))
    return made


def finish(session):
    session.start()
    session.runner.poll(None)
    return session.current()


def test_a_response_is_found_under_any_transform_and_nothing_is_moved(logic, scene, pets, tmp_path):
    transform = add_linear(scene, rigid())
    pets[1].SetAndObserveTransformNodeID(transform.GetID())
    count = scene.GetNumberOfNodes()

    found = logic.compare(*pets)

    (change,) = found.changes
    assert (change.status, found.percist.category) == ("matched", "PMR")
    assert found.percent("sul_peak", change) == pytest.approx(-50, abs=4)
    center = [found.follow_up.figures[0][f"center_{axis}_mm"] for axis in "ras"]
    assert center == pytest.approx(frames.move(TUMOUR_RAS + SHIFT_RAS, pets[1], None), abs=4)
    assert (scene.GetNumberOfNodes(), pets[1].GetParentTransformNode()) == (count, transform)
    assert "Partial metabolic response" in logic.save_report(found, tmp_path)[0].read_text(encoding="utf-8")


def test_a_result_holds_only_until_the_scene_changes(logic, scene, pets, session):
    first = finish(session)
    pets[0].GetDisplayNode().SetWindowLevel(3, 2)
    logic.segmentation(pets[0], pets[0]).GetDisplayNode().SetOpacity(0.5)
    assert session.current() is first

    logic.segment(pets[1], None, coseg.Click(NEW_RAS + SHIFT_RAS))
    assert (session.current(), session.aligned()) == (None, first)
    second = finish(session)
    assert second.comparison.registration is first.comparison.registration
    assert [change.status for change in second.comparison.changes] == ["matched", "new"]
    assert second.comparison.percist.category == "PMD"
    assert np.array(second.places(second.comparison.changes[1])) == pytest.approx(
        np.array([NEW_RAS, NEW_RAS + SHIFT_RAS]), abs=4
    )

    session.choose(Request(*pets, "rigid", ("FDG", "PSMA")))
    assert session.current() is None
    assert finish(session).comparison.two_tracers

    session.start()
    slicer.util.arrayFromVolumeModified(pets[1])  # while it runs
    session.runner.poll(None)
    assert (session.current(), session.aligned()) == (None, None)
    scene.RemoveNode(pets[0])
    assert (session.was_compared, session.why_not_start()) == (False, "Choose the baseline PET and the follow-up PET.")


def test_other_patients_and_swapped_dates_are_refused(logic, load_pet, archive):
    later, earlier = load_pet(StudyInstanceUID="2.25.7", StudyDate="20250302"), load_pet()
    stranger = load_pet(PatientID="MRN9", StudyInstanceUID="2.25.8")
    assert follow_up.guess(logic.measuring, later) == (earlier, later)
    assert follow_up.guess(logic.measuring, stranger) == (None, None)
    for pair, reason in (((later, earlier), "Swap"), ((later, later), "same volume"), ((earlier, None), "Choose")):
        with pytest.raises(coseg.InputError, match=reason):
            logic.compare(*pair)
    for _with_and_without_files in range(2):
        with pytest.raises(coseg.InputError, match="different patients"):
            logic.compare(earlier, stranger)
        archive.files.clear()


def test_a_cancelled_report_leaves_no_file(logic, pets, tmp_path):
    reports = ReportSession()
    reports.start(lambda: Subject(logic.quantify(pets[0])), str(tmp_path / "cancelled"), False, False)
    reports.runner.poll(0.01)
    reports.runner.cancel()
    assert (reports.problem, reports.page) == ("No report was saved. Cancelled.", None)

    reports.start(lambda: Subject(logic.quantify(pets[0])), str(tmp_path / "saved"), False, False)
    reports.runner.poll(None)
    assert reports.page.is_file()
    assert [folder.name for folder in tmp_path.iterdir()] == ["saved"]


def test_linked_views_show_the_same_tissue_and_each_scans_own_contours(app, logic, scene, pets, session):
    app.view_manager.register_factory(DirectViewFactory())
    made = [
        app.view_manager.create_view(ViewLayoutDefinition(tag, ViewType.SLICE_VIEW, ViewProps(orientation=plane)))
        for plane, tags in PAIRS.items()
        for tag in tags
    ]
    for view in made:
        view.set_render_blocked(True)
    left, right = (view.get_view_node() for view in made[:2])
    pets[1].SetAndObserveTransformNodeID(add_linear(scene, rigid()).GetID())
    contours = [logic.segmentation(pet, pet).GetDisplayNode() for pet in pets]
    views = SideBySide(scene, app.app_logic, logic.measuring.references)

    def corner(view):
        return display.world_point(view, np.multiply(view.GetDimensions()[:2], 0.7))

    views.show(finish(session))
    for view in (left, right):
        before = corner(left)
        view.SetSliceOffset(view.GetSliceOffset() + 15)
        assert np.linalg.norm(corner(left) - before) == pytest.approx(15, abs=0.5)
        assert frames.move(corner(right), None, pets[1]) == pytest.approx(corner(left) + SHIFT_RAS, abs=3)
    shown = [[bool(each.IsDisplayableInView(view.GetID())) for view in (left, right)] for each in contours]
    assert shown == [[True, False], [False, True]]

    views.clear()
    assert [each.GetNumberOfViewNodeIDs() for each in contours] == [0, 0]
    for view in made:
        view.finalize()


def test_the_manuals_examples_run(logic, scene, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "measurements-slicer.md").read_text(encoding="utf-8")
    add_phantom(scene), add_phantom(scene)
    monkeypatch.chdir(tmp_path)
    # These wheels have no application to look modules and nodes up in. The desktop suite runs all of the examples.
    names = {
        "slicer": SimpleNamespace(
            util=SimpleNamespace(getModuleLogic=lambda _: logic, getNode=scene.GetFirstNodeByName)
        )
    }
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        if "SegmentStatistics" not in example:
            exec(example, names)

    assert names["table"].GetNumberOfRows() == 1
    assert names["change"].percist.indicated == "SMD"
    assert len(list(tmp_path.glob("*/report.html"))) == 2
