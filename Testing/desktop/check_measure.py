"""The pages Measure and Follow-up, the table nodes, and the plugin for Segment Statistics."""

import contextlib
import re
import tempfile
from pathlib import Path

import check_dicom
import numpy as np
import qt
import slicer
from driver import (
    TUMOUR_RAS,
    DesktopTest,
    answering,
    choose,
    click_item,
    in_slice,
    load_phantom,
    press,
    pump,
    size_ml,
    type_text,
    wait_until,
)
from SegmentStatistics import SegmentStatisticsLogic

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, ras_to_lps
from PETCTCoSegLib.image.phantom import thorax
from PETCTCoSegLib.measure.figures import readable
from PETCTCoSegLib.scene import display, layout, side_by_side_layout, volumes
from PETCTCoSegLib.scene.samples import add_volume

HEART_RAS, WALL_RAS, NEW_RAS = (-18.0, 28.0, -25.0), (-70.0, 0.0, -25.0), np.array((-75.0, -30, 30))
SHIFT_RAS = np.array((14.0, -9, 20))
PLUGIN = "PETUptakeSegmentStatisticsPlugin"


def cell(table, name, row=0):
    return table.GetTable().GetColumnByName(name).GetValue(row)


def texts(table, row=0):
    columns = range(table.columnCount)
    return {table.horizontalHeaderItem(at).text().replace("\n", " "): table.item(row, at).text() for at in columns}


class WithLesion(DesktopTest):
    def setUp(self):
        self.addCleanup(lambda: self.panel.tabs.setCurrentIndex(0))  # first in, so after the screenshot
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.pet, self.ct = load_phantom()
        self.open_panel()
        with answering(qt.QMessageBox.Ok):
            self.logic.segment(self.pet, self.ct, coseg.Click(TUMOUR_RAS))
        self.panel.views.show_layout(rotating=False)

    def open_page(self, title):
        (self.page,) = [page for page in self.panel.pages if page.title == title]
        self.panel.tabs.setCurrentWidget(self.page.widget)
        self.ui = self.page.ui
        pump(0.2)

    def save_report(self, answer=qt.QMessageBox.Cancel):
        with check_dicom.choosing_folder(self.folder), answering(answer) as asked:
            press(self.page.report.ui.save_button)
        wait_until(lambda: self.page.report.session.runner.progress is None)
        return (self.folder / "report.html").read_text(encoding="utf-8"), asked


class Measure(WithLesion):
    def test_measure_references_and_sul(self):
        self.open_page("Measure")
        ui, lesion = self.ui, self.logic.lesions(self.pet)[0]
        self.assertIn(readable(size_ml(lesion.pet)), ui.totals_label.text)

        press(ui.liver_button)
        in_slice((-70, 0, 70))
        self.assertIn("reaches beyond", ui.warning_label.text)
        in_slice(WALL_RAS)
        press(ui.blood_pool_button)
        in_slice(HEART_RAS)
        in_slice((0, 60, 0))  # no longer armed: neither a reference nor a contour
        self.assertIsNone(self.session.recipe.prompt)
        np.testing.assert_allclose(self.logic.references(self.pet)["blood_pool"], HEART_RAS, atol=2)
        found = self.logic.quantify(self.pet)
        self.assertAlmostEqual(found.blood_pool.mean, 1.8, delta=0.3)
        self.assertEqual(texts(ui.figure_table)["Max / blood"], readable(found.figures[0]["max_to_blood_pool_max"]))

        ui.height_field.setFocus()
        type_text("1.75")
        self.assertIn("The height must be", ui.warning_label.text)
        type_text("")
        for box, text in ((ui.weight_field, "70"), (ui.height_field, "175")):
            box.setFocus()
            type_text(text)
        choose(ui.sex_box, "Female")
        sul_peak = found.figures[0]["pet_peak"] * (1.07 - 148 * 70 / 175**2)
        self.assertEqual(texts(ui.figure_table)["SUL peak"], readable(sul_peak))

        press(ui.liver_remove)
        self.assertNotIn("Max / liver", texts(ui.figure_table))
        self.logic.set_reference(self.pet, "liver", WALL_RAS)
        click_item(ui.figure_table, ui.figure_table.visualItemRect(ui.figure_table.item(0, 0)))
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        np.testing.assert_allclose(crosshair.GetCrosshairRAS(), TUMOUR_RAS, atol=6)
        display.jump(slicer.mrmlScene, HEART_RAS)

    def test_measure_report_asks_before_it_replaces_and_names_nobody_unasked(self):
        self.pet.SetName("Roe PET")
        self.open_page("Measure")

        page, asked = self.save_report()
        self.assertEqual((asked, "Roe" in page, self.page.report.ui.open_button.visible), ([], False, True))
        press(self.page.report.ui.identify_box)
        page, asked = self.save_report(qt.QMessageBox.Cancel)
        self.assertEqual((len(asked), "Roe" in page), (1, False))
        self.assertIn("Roe PET", self.save_report(qt.QMessageBox.Yes)[0])

        self.logic.lesions(self.pet)[0].rename("GTVp")
        pump()
        self.assertFalse(self.page.report.ui.open_button.visible)

    def test_measure_table_follows_the_segment_editor_and_is_saved_fresh(self):
        self.open_page("Measure")
        press(self.ui.table_button)
        window = self.page.window
        self.addCleanup(window.dialog.close)
        table, segment = window.lesions.mrmlTableNode(), self.logic.lesions(self.pet)[0].pet
        before_ml = cell(table, "pet_volume_ml")
        self.assertEqual(window.lesions.model().headerData(1, qt.Qt.Horizontal), "Metabolic volume [mL]")

        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segment.node)
        editor.setSourceVolumeNode(self.pet)
        editor.setCurrentSegmentID(segment.id)
        editor.setActiveEffectByName("Margin")
        editor.activeEffect().setParameter("MarginSizeMm", 5)
        editor.activeEffect().self().onApply()
        editor.setActiveEffect(None)
        pump(0.5)
        self.assertGreater(size_ml(segment), 1.3 * before_ml)
        self.assertAlmostEqual(cell(table, "pet_volume_ml"), size_ml(segment))
        editor.undo()
        pump(0.5)
        self.assertAlmostEqual(cell(table, "pet_volume_ml"), before_ml)

        for name in ("First", "Second"):  # no event loop runs between the edit and the writing
            self.logic.lesions(self.pet)[0].rename(name)
            slicer.util.saveNode(table, str(self.folder / "lesions.tsv"))
            self.assertIn(name, (self.folder / "lesions.tsv").read_text())

        slicer.util.saveScene(str(self.folder / "scene.mrb"))
        slicer.mrmlScene.Clear(0)
        slicer.util.loadScene(str(self.folder / "scene.mrb"))
        slicer.util.getNode("Lesions on PET*").GetSegmentation().GetNthSegment(0).SetName("Third PET")
        pump(0.5)
        self.assertEqual(cell(slicer.util.getNode("Lesion measurements*"), "name"), "Third")

    def test_measure_plugin_says_suv_only_where_it_is_known(self):
        def compute(volume, **parameters):
            logic, table = SegmentStatisticsLogic(), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode")
            given = {
                "Segmentation": self.logic.segmentation(self.pet, self.pet).GetID(),
                "ScalarVolume": volume.GetID(),
            }
            for name, value in (given | parameters).items():
                logic.getParameterNode().SetParameter(name, value)
            logic.computeStatistics()
            logic.exportToTable(table)
            return table

        transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.diag([1.2, 1.2, 1.2, 1])))
        self.pet.SetAndObserveTransformNodeID(transform.GetID())
        table, figures = compute(self.pet), self.logic.quantify(self.pet).figures[0]
        self.assertEqual(cell(table, "PET max"), cell(table, "Maximum"))
        self.assertAlmostEqual(cell(table, "PET peak"), figures["pet_peak"])
        self.assertAlmostEqual(cell(table, "Metabolic volume"), figures["pet_volume_ml"])
        self.assertEqual((table.GetColumnTitle("PET max"), table.GetColumnUnitLabel("PET max")), ("SUV max", "g/mL"))
        self.assertIn("{SUVbw}g/ml", table.GetColumnProperty("PET max", "DICOM.UnitsCode"))
        self.pet.SetAndObserveTransformNodeID(None)

        self.assertEqual(compute(self.ct).GetColumnIndex("PET max"), -1)
        self.logic.set_pet_units(self.pet, "unknown")
        for table in (compute(self.pet), compute(self.ct, **{f"{PLUGIN}.any_volume": "True"})):
            self.assertEqual(cell(table, "PET max"), cell(table, "Maximum"))
            self.assertEqual(
                (table.GetColumnTitle("PET max"), table.GetColumnUnitLabel("PET max")), ("PET max", "PET units")
            )
            self.assertEqual(table.GetColumnProperty("PET max", "DICOM.UnitsCode"), "")
        slicer.util.selectModule("SegmentStatistics")
        self.assertIn("PET Uptake", slicer.util.getModuleWidget("SegmentStatistics").pluginEnabledCheckboxes)


class FollowUp(WithLesion):
    def setUp(self):
        super().setUp()
        after = Volume.of(thorax(1).pet)
        values = np.where(after.grid.ball(ras_to_lps(TUMOUR_RAS), 32), after.array / 2, after.array)
        values += 6 * np.exp(-((after.grid.distance_to(ras_to_lps(NEW_RAS)) / 9) ** 2))
        grid = Grid(after.grid.shape, after.grid.origin + ras_to_lps(SHIFT_RAS), after.grid.steps)
        self.later = add_volume(slicer.mrmlScene, "Later PET", Volume(values, grid))
        volumes.set_pet_units(self.later, "SUVbw")
        self.logic.segment(self.later, None, coseg.Spheres(TUMOUR_RAS + SHIFT_RAS, 7, 34))
        self.logic.set_reference(self.pet, "blood_pool", HEART_RAS)
        for pet in (self.pet, self.later):
            self.logic.set_patient(pet, coseg.SuvInputs(weight_kg=70, height_cm=175, sex="M"))
        self.open_page("Follow-up")

    def compare(self):
        press(self.ui.compare_button)
        wait_until(lambda: self.page.session.runner.progress is None)
        pump(0.2)

    def assert_centered(self, ras):
        for tags in side_by_side_layout.PAIRS.values():
            views = [slicer.app.layoutManager().sliceWidget(tag).mrmlSliceNode() for tag in tags]
            centers = [display.world_point(view, np.divide(view.GetDimensions()[:2], 2)) for view in views]
            np.testing.assert_allclose(centers, [ras, ras + SHIFT_RAS], atol=4)

    def test_follow_up_is_compared_shown_and_withdrawn(self):
        ui, manager = self.ui, slicer.app.layoutManager()
        self.assertEqual(self.page.session.request.pets, (self.pet, self.later))
        self.compare()
        self.assertIn("(PMR)", ui.response_label.text)
        self.assertEqual(manager.layout, side_by_side_layout.LAYOUT_ID)
        self.assert_centered(TUMOUR_RAS)
        self.assertIn("Partial metabolic response", self.save_report()[0])

        self.logic.segment(self.later, None, coseg.Click(NEW_RAS + SHIFT_RAS))
        pump()
        self.assertFalse(ui.result_box.visible or self.page.report.ui.save_button.enabled)
        self.assertIn("Compare again", ui.warning_label.text)
        self.compare()
        self.assertIn("(PMD)", ui.response_label.text)
        self.assertEqual(texts(ui.change_table, 1)["Finding"], "new")

        click_item(ui.change_table, ui.change_table.visualItemRect(ui.change_table.item(1, 0)))
        self.assert_centered(NEW_RAS)
        self.assertEqual((self.pet.GetTransformNodeID(), self.later.GetTransformNodeID()), (None, None))

    def test_follow_up_views_leave_no_trace(self):
        manager = slicer.app.layoutManager()
        self.compare()
        slicer.util.saveScene(str(self.folder / "scene.mrb"))
        self.open_page("Measure")
        self.assertEqual(manager.layout, layout.LAYOUT_ID)
        displays = [self.logic.segmentation(pet, pet).GetDisplayNode() for pet in (self.pet, self.later)]
        view = manager.sliceWidget(layout.PET).mrmlSliceNode().GetID()
        self.assertEqual([bool(each.IsDisplayableInView(view)) for each in displays], [True, False])
        self.panel.images.choice.choose_pet(self.later)
        pump(0.2)
        self.assertEqual([bool(each.IsDisplayableInView(view)) for each in displays], [False, True])
        slicer.util.selectModule("Data")
        self.assertEqual([each.GetNumberOfViewNodeIDs() for each in displays], [0, 0])
        slicer.util.selectModule("PETCTCoSeg")

        self.open_page("Follow-up")
        self.assertEqual(manager.layout, side_by_side_layout.LAYOUT_ID)
        slicer.mrmlScene.Clear(0)
        slicer.util.loadScene(str(self.folder / "scene.mrb"))
        pump(0.3)
        self.assertNotEqual(manager.layout, side_by_side_layout.LAYOUT_ID)
        self.assertFalse(self.ui.result_box.visible)
        slicer.util.selectModule("Data")
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            self.assertEqual(node.GetDisplayNode().GetNumberOfViewNodeIDs(), 0)

    def test_follow_up_cancel_and_two_tracers(self):
        ui = self.ui
        ui.compare_button.click()
        self.page.progress.ui.stop_button.click()  # at once: the job may end before the button has been drawn
        pump(0.3)
        self.assertEqual((ui.warning_label.text, ui.result_box.visible), ("Cancelled.", False))

        choose(ui.baseline_tracer, "FDG")
        choose(ui.follow_up_tracer, "PSMA")
        choose(ui.register_box, "Rigid")
        self.compare()
        self.assert_centered(TUMOUR_RAS)
        self.assertIn(f"CW-SSIM {self.page.session.current().comparison.cw_ssim:.2f}", ui.response_label.text)
        press(ui.beside_button)
        self.assertEqual(slicer.app.layoutManager().layout, layout.LAYOUT_ID)


class Manual(DesktopTest):
    def test_measure_manuals_examples_run(self):
        manual = (Path(__file__).parents[2] / "docs" / "measurements-slicer.md").read_text(encoding="utf-8")
        for suffix in ("", "_1"):  # Slicer goes on numbering names after a scene is closed
            for kind, scan in (("PET", thorax().pet), ("CT", thorax().ct)):
                add_volume(slicer.mrmlScene, "Scan", Volume.of(scan)).SetName(f"Phantom {kind}{suffix}")
            volumes.set_pet_units(slicer.util.getNode(f"Phantom PET{suffix}"), "SUVbw")
        names = {"slicer": slicer}

        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), answering(qt.QMessageBox.Ok):
            for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
                exec(example, names)

        self.assertAlmostEqual(names["peak"], names["found"].figures[0]["pet_peak"])
