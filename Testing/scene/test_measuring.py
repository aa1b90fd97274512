import csv
import json
import math

import numpy as np
import pytest
import slicer
import vtk
from vtk.util import numpy_support

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, ras_to_lps
from PETCTCoSegLib.image.phantom import centered_grid
from PETCTCoSegLib.measure.acquisition import Acquisition
from PETCTCoSegLib.measure.lesion import measured
from PETCTCoSegLib.scene import frames, lesions, masks, set_aside, stored_names, volumes
from PETCTCoSegLib.scene.logic import Logic
from PETCTCoSegLib.scene.recipe import Recipe
from PETCTCoSegLib.scene.samples import add_volume
from PETCTCoSegLib.scene.segment_figures import figures_of
from Testing.io.scanner import item
from Testing.scene.test_transforms import add_linear, add_warp, rigid

LIVER_RAS, AORTA_RAS = (-25.0, -22.0, 18.0), (10.0, 30.0, -10.0)
JAMES_F_70_175 = (1.07 * 70 - 148 * (70 / 175) ** 2) / 70


def column(table, name):
    array = table.GetTable().GetColumnByName(name)
    return None if array is None else [array.GetValue(row) for row in range(table.GetNumberOfRows())]


def header(table, name):
    return table.GetColumnTitle(name), table.GetColumnUnitLabel(name)


def node_of(workspace, name):
    return workspace.scene.GetFirstNodeByName(name)


@pytest.fixture
def blocks(scene):
    """Uptake of 2 with two blocks, of 8 and of 5, that are 60 mm apart: 27 and 8 mL in voxels of 2.5 mm."""
    grid = centered_grid((150, 120, 100), 2.5)
    values, boxes = np.full(grid.shape, 2, np.float32), [np.s_[4:16, 4:16, 4:16], np.s_[6:14, 6:14, 30:38]]
    for box, level in zip(boxes, (8, 5), strict=True):
        values[box] = level
    pet = add_volume(scene, "Roe Jane PET", Volume(values, grid))
    volumes.set_pet_units(pet, "SUVbw")
    for box in boxes:
        mask = Volume(values[box] > 0, grid.crop(box))
        click = coseg.Click(ras_to_lps(mask.grid.corners().mean(axis=0)))
        lesions.store(pet, None, Recipe(click), coseg.Lesion(mask.to_image(), None, ("Look again.",)))
    return pet


@pytest.fixture
def following(logic):
    """Does what the application's timer does, and fails to if no change was announced."""
    due = []
    logic.tables.outdated.connect(lambda: due.append(True))

    def pause():
        if due:
            due.clear()
            logic.tables.refresh()

    return pause


def test_the_tables_hold_the_analytic_values_with_their_units(logic, blocks):
    logic.set_reference(blocks, "liver", (-30, -30, 20))
    logic.set_patient(blocks, coseg.SuvInputs(weight_kg=70, height_cm=175, sex="F"))

    table, totals = logic.table(blocks), logic.totals_table(blocks)

    assert column(table, "name") == ["Lesion 1", "Lesion 2"]
    for name, expected in {
        "pet_volume_ml": [27, 8],
        "pet_peak": [8, 5],
        "tlg": [216, 40],
        "sul_max": np.multiply([8, 5], JAMES_F_70_175),
        "max_to_liver_max": [4, 2.5],
    }.items():
        assert column(table, name) == pytest.approx(expected), name
    assert [column(totals, name)[0] for name in ("lesion_count", "tmtv_ml", "total_tlg", "dmax_mm")] == pytest.approx(
        [2, 35, 256, 60]
    )
    assert [header(table, "pet_max"), header(totals, "total_tlg")] == [("SUV max", "g/mL"), ("Total TLG", "g")]
    assert column(table, "warnings") == ["Look again."] * 2
    assert column(table, "mean_hu") is None
    assert logic.table(blocks) is table


def test_the_figures_are_the_librarys(logic, pet, ct, scan):
    for prompt in (scan.spheres, scan.small_spheres):
        logic.segment(pet, ct, prompt)
    logic.set_reference(pet, "liver", LIVER_RAS)
    logic.set_reference(pet, "blood_pool", AORTA_RAS)
    study = coseg.load(scan.pet, scan.ct, "SUVbw")
    each = [coseg.segment(study, prompt) for prompt in (scan.spheres, scan.small_spheres)]
    expected = coseg.quantify(study, each, liver_ras=LIVER_RAS, blood_pool_ras=AORTA_RAS)

    found = logic.quantify(pet)

    for mine, theirs in zip((*found.figures, found.totals), (*expected.figures, expected.totals), strict=True):
        assert mine == pytest.approx(theirs)
    assert found.figures[0]["mean_hu"] == pytest.approx(40, abs=8)
    assert [lesion.made_by for lesion in found.lesions] == [lesion.made_by for lesion in each]


def test_the_table_follows_each_step_and_its_undo(logic, listed, session, settle, pet, scan, following, edit_by_hand):
    table = logic.table(pet)

    def shown():
        following()
        return dict(zip(column(table, "name"), column(table, "pet_volume_ml") or (), strict=True))

    def accept(prompt):
        session.seed(prompt)
        settle(session)
        session.accept()

    accept(scan.spheres)
    first = shown()
    assert first == {"Lesion 1": pytest.approx(4 / 3 * math.pi * 1.4**3, rel=0.3)}
    listed.rename(logic.lesion(pet, "Lesion 1"), "=cmd|' /C calc'!A0")
    assert list(shown()) == ["'=cmd|' /C calc'!A0"]
    session.undo()
    assert shown() == first
    listed.delete(logic.lesion(pet, "Lesion 1"))
    assert shown() == {}
    session.undo()
    assert shown() == first
    listed.redo(logic.lesion(pet, "Lesion 1"))
    session.adjust(settings=coseg.Settings(looseness=0.8))
    settle(session)
    session.accept()
    assert shown()["Lesion 1"] > first["Lesion 1"]
    session.undo()
    assert shown() == first

    segment, history = logic.lesion(pet, "Lesion 1").pet, slicer.vtkSegmentationHistory()
    history.SetSegmentation(segment.node.GetSegmentation())
    history.SaveState()
    edit_by_hand(segment)
    assert shown()["Lesion 1"] == pytest.approx(first["Lesion 1"] + 0.048)
    assert logic.quantify(pet).lesions[0].made_by.endswith("then edited by hand")
    history.RestorePreviousState()
    assert shown() == first


def test_only_the_lesion_that_changed_is_measured_again(logic, blocks, edit_by_hand):
    logic.segmentation(blocks, blocks).GetSegmentation().CollapseBinaryLabelmaps()
    before = logic.quantify(blocks)
    kept = measured(before.study, before.lesions[1])
    assert logic.quantify(blocks) is before

    edit_by_hand(logic.lesion(blocks, "Lesion 1").pet)
    logic.lesion(blocks, "Lesion 2").rename("Node")
    logic.set_reference(blocks, "liver", (-30, -30, 20))
    after = logic.quantify(blocks)

    assert after.lesions[0] is not before.lesions[0]
    assert measured(after.study, after.lesions[1]) is kept
    assert after.names == ("Lesion 1", "Node")


def test_the_table_follows_the_values_and_the_units(logic, scene, blocks, following):
    table = logic.table(blocks)
    logic.set_patient(blocks, coseg.SuvInputs(weight_kg=70, height_cm=175, sex="F"))

    slicer.util.arrayFromVolume(blocks)[:] *= 2
    slicer.util.arrayFromVolumeModified(blocks)
    following()
    assert column(table, "pet_max") == [16, 10]

    logic.set_pet_units(blocks, "unknown")
    following()
    assert header(table, "pet_max") == ("PET max", "PET units")
    assert column(table, "sul_max") is None
    with pytest.raises(coseg.InputError, match="needs a PET in SUV"):
        logic.set_patient(blocks, coseg.SuvInputs(height_cm=160))

    scene.RemoveNode(blocks)
    following()
    assert (table.GetNumberOfColumns(), column(table, "warnings")) == (
        1,
        ["The PET of this table is no longer in the scene."],
    )


def test_a_clone_of_a_table_keeps_its_figures(logic, scene, blocks):
    clone = scene.AddNewNodeByClass("vtkMRMLTableNode")
    clone.CopyContent(logic.table(blocks))

    logic.lesions(blocks)[0].delete()

    assert column(logic.table(blocks), "tlg") == pytest.approx([40])
    assert column(clone, "tlg") == pytest.approx([216, 40])


def test_a_table_is_up_to_date_whenever_it_is_written(logic, blocks, reopen, tmp_path):
    table, file = logic.table(blocks), tmp_path / "lesions.tsv"
    storage = table.GetStorageNode()
    for name in ("First", "Second"):  # the second time, as Slicer's writer, under the name that it has already
        logic.lesions(blocks)[0].rename(name)
        storage.SetFileName(str(file))
        storage.SetURI(None)
        assert storage.WriteData(table)
        rows = list(csv.DictReader(file.read_text().splitlines(), delimiter="\t"))
        assert (rows[0]["name"], float(rows[0]["tlg"]), rows[0]["pet_units"]) == (name, 216, "SUVbw")

    logic.lesions(blocks)[0].delete()
    assert column(node_of(reopen(), "Lesion measurements"), "name") == ["Lesion 2"]


def test_a_reopened_scene_goes_on(logic, blocks, reopen, edit_by_hand):
    logic.set_reference(blocks, "liver", (-30, -30, 20))
    logic.set_patient(blocks, coseg.SuvInputs(weight_kg=70, height_cm=175, sex="F"))
    logic.table(blocks)
    before = logic.quantify(blocks)

    workspace = reopen()
    assert stored_names.needs_upkeep(workspace.scene)
    later, pet, table = Logic(workspace), node_of(workspace, "Roe Jane PET"), node_of(workspace, "Lesion measurements")

    assert later.references(pet) == {"liver": pytest.approx((-30, -30, 20))}
    assert later.quantify(pet).totals == pytest.approx(before.totals)
    assert [lesion.made_by for lesion in later.quantify(pet).lesions] == [lesion.made_by for lesion in before.lesions]
    edit_by_hand(later.lesion(pet, "Lesion 2").pet)
    later.tables.refresh()
    assert column(table, "pet_volume_ml") == pytest.approx([27, 8 + 2.5**3 / 1000])
    assert later.table(pet) is table


@pytest.mark.parametrize("kind", ["scaling", "grid", "hardened"])
def test_a_transform_moves_points_and_leaves_sizes(logic, scene, blocks, following, kind):
    logic.set_reference(blocks, "liver", (-30, -30, 20))
    table, before = logic.table(blocks), logic.quantify(blocks)
    centers = np.transpose([column(table, f"center_{axis}_mm") for axis in "ras"])
    matrix = rigid()
    matrix.Scale(*[1.3 if kind == "scaling" else 1] * 3)
    transform = add_warp(scene) if kind == "grid" else add_linear(scene, matrix)

    blocks.SetAndObserveTransformNodeID(transform.GetID())
    moved = frames.move([*centers, (-30, -30, 20)], blocks, None)
    if kind == "hardened":
        blocks.HardenTransform()
    following()

    assert np.linalg.norm(moved[0] - centers[0]) > 5
    assert np.transpose([column(table, f"center_{axis}_mm") for axis in "ras"]) == pytest.approx(moved[:2], abs=0.05)
    assert logic.references(blocks)["liver"] == pytest.approx(moved[2], abs=0.05)
    assert logic.quantify(blocks).totals == pytest.approx(before.totals, abs=1e-3)


def test_a_changed_alignment_shows_in_the_agreement(logic, scene, pet, ct, scan, following):
    logic.segment(pet, ct, scan.spheres)
    table, shift = logic.table(pet), vtk.vtkTransform()
    volumes_ml = column(table, "pet_volume_ml"), column(table, "anatomy_volume_ml")
    transform = add_linear(scene, shift)
    pet.SetAndObserveTransformNodeID(transform.GetID())
    following()

    shift.Translate(12, 0, 0)
    transform.SetMatrixTransformToParent(shift.GetMatrix())
    following()
    assert column(table, "contour_shift_mm") == pytest.approx([12], abs=1)
    assert "has moved" in column(table, "warnings")[0]
    assert (column(table, "pet_volume_ml"), column(table, "anatomy_volume_ml")) == volumes_ml

    shift.Translate(900, 0, 0)
    transform.SetMatrixTransformToParent(shift.GetMatrix())
    following()
    assert (column(table, "pet_volume_ml"), column(table, "contour_dice")) == (volumes_ml[0], None)
    assert "do not overlap" in column(logic.totals_table(pet), "warnings")[0]


def test_measuring_leaves_the_pet_with_the_image_that_is_in_use(logic, scene, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres)
    other = add_volume(scene, "another ct", Volume.of(scan.ct))
    registration = logic.register(pet, other, "none")

    found = logic.quantify(pet)

    assert pet.GetParentTransformNode() is registration
    assert found.figures[0]["contour_dice"] is None
    assert "is not measured" in found.warnings[0][-1]


def test_uneven_slices_count_with_their_true_thickness(logic, scene, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres)
    even_ml = logic.quantify(pet).figures[0]["anatomy_volume_ml"]
    stretch = add_warp(scene)
    stretch.SetName("ct acquisition transform")
    field = stretch.GetTransformFromParent().GetDisplacementGrid()
    shifts = numpy_support.vtk_to_numpy(field.GetPointData().GetScalars()).reshape(25, 25, 25, 3)
    shifts[:] = np.outer(np.arange(-120, 121, 10.0), (0, 0, -0.2))[:, None, None]
    field.Modified()

    ct.SetAndObserveTransformNodeID(stretch.GetID())

    assert logic.quantify(pet).figures[0]["anatomy_volume_ml"] == pytest.approx(even_ml / 0.8, rel=0.05)


def test_references_are_moved_and_removed(logic, scene, blocks, following):
    totals = logic.totals_table(blocks)
    logic.set_reference(blocks, "blood_pool", (-30, -30, 20))
    for kind, point, reason in (
        ("blood_pool", (900, 0, 0), "outside the PET"),
        ("blood_pool", (0, 0, 48), "reaches beyond"),
        ("spleen", (0, 0, 0), "one of liver"),
        ("liver", (1, 2), "three"),
    ):
        with pytest.raises(coseg.InputError, match=reason):
            logic.set_reference(blocks, kind, point)
    following()
    assert column(totals, "highest_max_to_blood_pool_mean") == pytest.approx([4])
    node, outline = logic.measuring.references.marks_of(blocks)
    assert outline.GetPolyData().GetBounds() == pytest.approx((-35, -25, -35, -25, 10, 30), abs=0.1)

    for point, note in (((50, 35, -25), "reaches into Lesion 1"), ((900, 0, 0), "outside the PET")):
        node.SetNthControlPointPositionWorld(0, *point)
        following()
        assert column(totals, "blood_pool_mean") is None
        assert note in column(totals, "warnings")[0]
        assert outline.GetPolyData().GetCenter() == pytest.approx(point, abs=0.1)

    logic.set_reference(blocks, "blood_pool", None)
    following()
    assert (logic.references(blocks), column(totals, "warnings")) == ({}, [""])
    assert not scene.IsNodePresent(outline)


def test_the_headers_give_sul_also_where_the_files_are_gone(logic, load_pet, archive, scan, reopen, following):
    pet = load_pet(
        Manufacturer="Acme", tracer={"RadiopharmaceuticalCodeSequence": [item(CodeMeaning="Fluorodeoxyglucose")]}
    )
    logic.segment(pet, None, scan.spheres)
    table = logic.table(pet)
    suv_max = column(table, "pet_max")[0]
    assert column(table, "sul_max") == pytest.approx([suv_max * JAMES_F_70_175])

    logic.suv(pet, coseg.SuvInputs(weight_kg=35))
    following()
    sul_max = suv_max / 2 * (1.07 - 148 * 35 / 175**2)
    assert column(table, "pet_max") + column(table, "sul_max") == pytest.approx([suv_max / 2, sul_max])

    archive.files.clear()
    workspace = reopen()
    found = Logic(workspace).quantify(node_of(workspace, "PT"))
    assert found.figures[0]["sul_max"] == pytest.approx(sul_max)
    assert (found.study.suv.uptake_min, found.study.suv.dose_mbq) == pytest.approx((60, 300))
    facts = Acquisition.of(found.study)
    assert (facts.tracer, facts.scanner, facts.identity) == ("FDG", "Acme", (("Patient ID", "MRN4711"),))
    assert "Roe" not in pet.GetAttribute("PETCTCoSeg.Scan")


def test_a_stated_height_joins_the_headers_weight(logic, load_pet, scan):
    pet = load_pet(PatientSize=None)
    logic.segment(pet, None, scan.spheres)
    assert logic.quantify(pet).figures[0]["sul_max"] is None
    with pytest.raises(coseg.InputError, match="rests on 70 kg"):
        logic.set_patient(pet, coseg.SuvInputs(weight_kg=90, height_cm=175, sex="F"))

    logic.set_patient(pet, coseg.SuvInputs(height_cm=175, sex="F"))

    figures = logic.quantify(pet).figures[0]
    assert figures["sul_max"] == pytest.approx(figures["pet_max"] * JAMES_F_70_175)


def test_what_a_later_release_stored_is_not_misread(logic, blocks):
    table = logic.table(blocks)
    table.SetAttribute(stored_names.TABLE_RECORD, json.dumps({"format": 2}))
    assert logic.table(blocks) is not table
    blocks.SetAttribute("PETCTCoSeg.Stated", json.dumps({"format": 2}))
    with pytest.raises(coseg.InputError, match="later release"):
        logic.quantify(blocks)


def test_a_report_names_nobody_unless_asked_and_replaces_nothing(logic, load_pet, scan, tmp_path):
    pet, folder = load_pet(), tmp_path / "report"
    pet.SetName("Jane's PET")
    logic.segment(pet, None, scan.spheres)

    page = logic.save_report(pet, folder)[0].read_text(encoding="utf-8")

    assert "--spheres 24 -10 8 6 26" in page
    assert not [word for word in ("Jane", "MRN4711", "1961-12-31") if word in page]
    with pytest.raises(coseg.InputError, match="already holds"):
        logic.save_report(pet, folder, identify=True)
    page = logic.save_report(pet, folder, identify=True, overwrite=True)[0].read_text(encoding="utf-8")
    assert all(word in page for word in ("Roe Jane", "s PET", "MRN4711", "1961-12-31"))
    with pytest.raises(coseg.InputError, match="Give a PET node"):
        logic.save_report("pet", folder)


def test_a_report_tells_the_search_from_a_click(logic, pet, ct):
    logic.detect(pet, ct, tracer="FDG")
    name = logic.lesions(pet)[0].name
    assert logic.quantify(pet).lesions[0].made_by == "found by the whole-body search"

    logic.refine(pet, name, settings=coseg.Settings(looseness=0.8))

    assert logic.quantify(pet).lesions[0].made_by.startswith("--click")
    set_aside.add(pet, Volume(np.ones((2, 2, 2), bool), volumes.grid_of(pet).crop(np.s_[2:4, 14:16, 16:18])), "ureter")
    set_aside.restore(set_aside.spots_of(pet)[-1], logic.workspace.masks)
    assert logic.quantify(pet).lesions[-1].made_by == "set aside by the whole-body search, and restored"


def test_any_segment_is_measured_on_the_pets_voxels(logic, scene, blocks, add_ball):
    fine = add_volume(scene, "ct", Volume(np.zeros((100, 120, 150), np.int16), centered_grid((150, 120, 100), 1)))
    ball = add_ball(fine, (50, 35, -25), 10)

    figures = figures_of(logic.measuring, ball, blocks)

    assert (figures["pet_mean"], figures["pet_volume_ml"]) == pytest.approx((8, 4.19), rel=0.06)
    empty = masks.Segment(ball.node, ball.node.GetSegmentation().AddEmptySegment())
    assert figures_of(logic.measuring, empty, blocks) == {}
