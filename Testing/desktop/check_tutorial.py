"""docs/tutorial.md, step by step. With --screenshots, this also takes its pictures."""

import json
import os
import tempfile
from pathlib import Path

import check_dicom
import qt
import slicer
from driver import (
    TUMOUR_RAS,
    DesktopTest,
    answering,
    holds,
    in_slice,
    key,
    load_phantom,
    logged,
    on_mip,
    press,
    pump,
    size_ml,
    wait_until,
)

import PETCTCoSegLib as coseg

SARCOMA_RIM_RAS, SARCOMA_CORE_RAS = (-65.4, -33.2, -799.6), (-63.5, -4.9, -796.3)


def picture(name):
    """Of the window between its toolbars and its status bar."""
    if folder := json.loads(os.environ["PETCTCOSEG_SUITE"])["screenshots"]:
        window = slicer.util.mainWindow()
        slicer.util.setDataProbeVisible(False)
        pump(1)
        views = window.centralWidget().geometry
        shot = window.grab(qt.QRect(0, views.top(), window.width, views.height()))
        Path(folder).mkdir(parents=True, exist_ok=True)
        shot.scaledToWidth(1280, qt.Qt.SmoothTransformation).save(str(Path(folder, f"{name}.jpg")), "JPG", 88)
        slicer.util.setDataProbeVisible(True)


class Tutorial(DesktopTest):
    def test_the_tutorial_on_the_phantom(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        pet, _ct = load_phantom()
        self.open_panel()
        self.addCleanup(self.panel.tabs.setCurrentIndex, 0)

        press(self.panel.views.ui.layout_button)
        press(self.panel.views.ui.lung_box)
        on_mip(TUMOUR_RAS)
        picture("layout")

        self.seed()
        picture("preview")
        with logged() as lines:
            self.seed((104, 6, 6), keys=qt.Qt.ShiftModifier)
            key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
            self.settle()
            key(qt.Qt.Key_Return)

            self.select_row(0)
            press(self.table.redo_button)
            press(self.ui.spheres_button)
            self.seed()
            in_slice((104, 13, 6), (104, -1, 6))
            self.settle()
            self.assertIn("Widen the outer sphere", self.ui.warning_label.text)
            in_slice((104, -1, 6), (104, 13, 6))
            self.settle()
            self.assertFalse(self.ui.warning_label.visible)
            picture("spheres")
            press(self.ui.accept_button)
        self.assertEqual(lines, [])

        (page,) = [page for page in self.panel.pages if page.title == "Measure"]
        self.panel.tabs.setCurrentWidget(page.widget)
        wait_until(lambda: page.ui.figure_table.rowCount == 1)
        picture("measure")
        with check_dicom.choosing_folder(folder), answering(qt.QMessageBox.Ok):
            press(page.report.ui.save_button)
        wait_until((folder / "report.html").exists)

        saved_ml = size_ml(self.logic.lesion(pet, "Lesion 1").pet)
        self.assertTrue(slicer.util.saveScene(str(folder / "scene.mrb")))
        slicer.mrmlScene.Clear(0)
        slicer.util.loadScene(str(folder / "scene.mrb"))
        pump(0.3)
        (lesion,) = self.logic.lesions(self.session.pet)
        self.assertAlmostEqual(size_ml(lesion.pet), saved_ml)
        self.assertIsInstance(lesion.recipe.prompt, coseg.Spheres)

    @check_dicom.needs_data
    def test_the_tutorial_on_the_sarcoma(self):
        folder = check_dicom.DATA / "sarcoma" / "STS_001"
        _ct, pet = (
            slicer.util.loadVolume(str(folder / f"{kind.lower()}.nii.gz"), {"name": f"Sarcoma {kind}"})
            for kind in ("CT", "PET")
        )
        self.logic.set_pet_units(pet, "SUVbw")
        self.open_panel()
        press(self.panel.views.ui.layout_button)

        press(self.ui.click_button)
        self.seed(SARCOMA_RIM_RAS)
        key(qt.Qt.Key_Return)

        self.assertTrue(holds(self.logic.lesions(pet)[0].pet, SARCOMA_CORE_RAS))
        self.select_row(0)
        picture("sarcoma")
