import os
import tempfile
import unittest
from pathlib import Path

import qt
import slicer
from driver import TUMOUR_RAS, DesktopTest, answering, choose, click_item, in_slice, load_phantom, press, wait_until

import PETCTCoSegLib as coseg
from PETCTCoSegLib.gui.whole_body_page import WholeBodyPage
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene.samples import add_volume

DATA = Path(os.environ.get("PETCTCOSEG_DATA", Path(__file__).parents[3] / "shared" / "data"))
REAL_SCAN = DATA / "dicom" / "whole-body-001.zip"


class WholeBody(DesktopTest):
    def open_page(self):
        self.open_panel()
        wait_until(lambda: self.panel.views.ui.layout_button.enabled)
        press(self.panel.views.ui.layout_button)
        (page,) = [page for page in self.panel.pages if isinstance(page, WholeBodyPage)]
        self.panel.tabs.setCurrentWidget(page.widget)
        self.addCleanup(page.ui.detector_box.setCurrentIndex, 0)
        self.ui, self.body = page.ui, page.body
        wait_until(lambda: self.ui.find_button.enabled)

    def _finish(self):
        super()._finish()
        if hasattr(self, "panel"):
            self.panel.tabs.setCurrentIndex(0)

    def search(self, answer=qt.QMessageBox.Ok):
        with answering(answer) as asked:
            press(self.ui.find_button)
            wait_until(lambda: self.body.runner.progress is None)
        return asked

    def select(self, table, row=0):
        click_item(table, table.visualItemRect(table.item(row, 0)))

    @unittest.skipUnless(REAL_SCAN.exists(), "no real scans")
    def test_a_real_scan_is_searched_reviewed_and_reopened(self):
        pet = add_volume(slicer.mrmlScene, "PET", Volume.of(coseg.load(REAL_SCAN, anatomy_series="none").pet))
        self.logic.set_pet_units(pet, "SUVbw")
        self.open_page()
        self.search()
        self.assertIn("FDG, from the uptake pattern", self.ui.news_label.text)
        total = self.ui.total_label.text
        self.assertGreater(self.body.total_ml(), 250)

        self.select(self.ui.lesion_table)
        press(self.ui.remove_button)
        self.assertLess(self.body.total_ml(), 20)
        self.assertNotEqual(self.ui.total_label.text, total)
        with tempfile.TemporaryDirectory() as folder:
            self.assertTrue(slicer.util.saveScene(f"{folder}/scene.mrb"))
            slicer.mrmlScene.Clear(0)
            slicer.util.loadScene(f"{folder}/scene.mrb")
        wait_until(lambda: self.ui.set_aside_table.rowCount > 5)
        self.select(self.ui.set_aside_table)
        press(self.ui.restore_button)
        self.assertEqual(self.ui.total_label.text, total)
        self.select(self.ui.set_aside_table)

    def test_a_click_adds_a_lesion_which_can_be_undone_or_refined(self):
        load_phantom()
        self.open_page()
        for undone in (True, False):
            press(self.ui.add_button)
            with answering(qt.QMessageBox.Ok):
                in_slice(TUMOUR_RAS)
                wait_until(lambda: self.ui.lesion_table.rowCount == 1)
            if undone:
                press(self.ui.undo_button)
                self.assertEqual((self.ui.lesion_table.rowCount, self.session.recipe.prompt), (0, None))
        self.select(self.ui.lesion_table)
        press(self.ui.refine_button)
        self.settle()
        self.assertEqual(self.page.controls.ui.accept_button.text, "Replace")
        self.assertTrue(self.page.controls.ui.accept_button.isVisible())

    def test_a_second_search_shows_every_lesion_and_a_new_suv_marks_them(self):
        pet, _ct = load_phantom()
        self.open_page()
        choose(self.ui.detector_box, "SUV ≥ 4 and ≥ 3 mL")
        for _search in range(2):
            self.search()
        table, lesions = self.ui.lesion_table, self.logic.lesions(pet)
        self.assertEqual((table.rowCount, len(lesions)), (2, 2))
        for segment in (segment for lesion in lesions for segment in lesion.segments):
            self.assertTrue(segment.node.GetDisplayNode().GetSegmentVisibility(segment.id), segment.name)
        self.assertNotIn("SUV has changed", table.item(1, 0).toolTip())

        self.logic.set_pet_units(pet, "SUL")

        wait_until(lambda: "SUV has changed" in table.item(1, 0).toolTip(), 5)
        self.assertFalse(table.item(1, 0).icon().isNull())

    def test_models_ask_before_they_are_downloaded_or_loaded(self):
        load_phantom()
        self.open_page()
        self.ui.python_edit.currentPath = self.ui.python_edit.currentPath or "python3"
        with tempfile.TemporaryDirectory() as folder:
            self.ui.fdg_edit.currentPath = folder
            for detector, question in (
                ("nnU-Net: my own models", "is code"),
                ("nnU-Net: LION (published)", "Download"),
            ):
                choose(self.ui.detector_box, detector)
                (asked,) = self.search(qt.QMessageBox.Cancel)
                self.assertIn(question, asked)
                self.assertEqual(self.ui.warning_label.text, "Cancelled.")
