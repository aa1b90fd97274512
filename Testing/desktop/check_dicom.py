"""From Slicer's own DICOM database to RTSTRUCT and SEG."""

import json
import os
import runpy
import shutil
import subprocess
import tempfile
import unittest
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qt
import SimpleITK as sitk
import slicer
from DICOMLib import DICOMUtils
from driver import DesktopTest, answering, choose, holds, key, load_phantom, press, pump, type_text, wait_until
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, label_map, lps_to_ras, paste, ras_to_lps
from PETCTCoSegLib.image.phantom import thorax
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.scene import display, frames, masks, volumes

TESTING = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("PETCTCOSEG_DATA", TESTING.parents[1] / "shared" / "data"))
needs_data = unittest.skipUnless(DATA.is_dir(), "no real scans; set PETCTCOSEG_DATA")


@contextmanager
def choosing_folder(folder):
    def answer():
        dialog = qt.QApplication.activeModalWidget()
        if dialog is not None and dialog.inherits("QFileDialog"):
            dialog.findChild("QLineEdit", "fileNameEdit").text = str(folder)
            dialog.accept()

    qt.QApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
    timer = qt.QTimer()
    timer.connect("timeout()", answer)
    timer.start(50)
    try:
        yield
    finally:
        timer.stop()
        slicer.util.mainWindow().activateWindow()


def center_of(mask):
    return lps_to_ras(mask.grid.to_lps(np.argwhere(mask.array)).mean(axis=0))


class Dicom(DesktopTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.database = self.enterContext(DICOMUtils.TemporaryDICOMDatabase(str(self.folder / "database")))
        super().setUp()

    def unpack(self, name):
        with zipfile.ZipFile(DATA / "dicom" / f"{name}.zip") as archive:
            archive.extractall(self.folder / "files")
        return self.folder / "files"

    def load(self, *folders):
        """Returns a node for each folder, once the panel has nothing left to prepare."""
        self.open_panel()
        self.preparing, self.export, nodes = self.panel.preparing, self.page.export, []
        self.preparing.ui.units_section.collapsed = self.preparing.ui.alignment_section.collapsed = True
        slicer.util.selectModule("Data")
        for folder in folders:
            before = self.series_uids()
            DICOMUtils.importDicom(str(folder), self.database)
            loaded = DICOMUtils.loadSeriesByUID(list(self.series_uids() - before))
            nodes += filter(volumes.is_scan, map(slicer.mrmlScene.GetNodeByID, loaded))
        self.open_panel()
        self.prepared()
        return nodes

    def series_uids(self):
        studies = [study for patient in self.database.patients() for study in self.database.studiesForPatient(patient)]
        return {series for study in studies for series in self.database.seriesForStudy(study)}

    def prepared(self):
        for _step in ("SUV", "registration"):
            wait_until(lambda: not self.preparing.preparation.busy)
        self.settle()

    def enter(self, name, text):
        self.preparing.ui.units_section.collapsed = False
        press(self.preparing.fields[name])
        type_text(text)
        self.prepared()

    def exported(self):
        with choosing_folder(self.folder), answering(qt.QMessageBox.Ok):  # the question about scikit-image
            press(self.export.ui.export_button)
            wait_until(lambda: self.export.ui.news_label.text or self.export.ui.problem_label.text)
        (folder,) = self.folder.glob("contours-*")
        self.assertIn(folder.name, self.export.ui.news_label.text)
        return folder

    def assert_exported_as_shown(self, folder, series, image, name, segment):
        grid = volumes.grid_of(image)
        shown = paste(masks.carry(masks.read(segment), segment.node, image, grid), grid)
        found = {each.name: each.mask for each in coseg.load_structures(folder / "seg.dcm", series)}
        read = [label_map([found[name]], grid).array]
        if shutil.which("plastimatch"):
            sitk.WriteImage(volumes.volume_of(image).to_image(), folder / "image.nrrd")
            command = ["plastimatch", "convert", "--input", "rtstruct.dcm", "--fixed", "image.nrrd", "--xor-contours"]
            subprocess.run([*command, "--output-prefix", "read"], cwd=folder, check=True, capture_output=True)
            read.append(sitk.GetArrayFromImage(sitk.ReadImage(folder / "read" / f"{name}.mha")))
        for array in read:
            # A pixel may differ only if its centre lies on a face of the segment's voxels, and so in both.
            differing = frames.move_lps(grid.to_lps(np.argwhere((array > 0) != shown)), image, segment.node)
            from_face = np.abs(masks.read(segment).grid.to_index(differing) % 1 - 0.5).min(axis=1)
            self.assertLess(from_face.max(initial=0), 1e-3)
            print(f"{name} read back at Dice {dice(Volume(array > 0, grid), Volume(shown, grid)):.4f}")

    def assert_equals_the_library(self, pet, folder):
        study = coseg.load(folder)
        np.testing.assert_array_equal(volumes.volume_of(pet).array, sitk.GetArrayFromImage(study.pet))
        np.testing.assert_allclose(volumes.grid_of(pet).corners(), Volume.of(study.pet).grid.corners(), atol=1e-3)
        self.assertEqual(volumes.pet_units(pet), study.pet_units)

    @needs_data
    def test_dicom_sarcoma_from_the_database_to_the_planning_system(self):
        files = self.unpack("sarcoma-003")
        (case,) = [each for each in json.loads((DATA / "cases.json").read_text()) if each["id"] == "STS_003"]
        pet, ct, _mr = self.load(*(files / name / "image" for name in ("PET", "CT", "MR_T1")))
        self.assertEqual((self.session.pet, self.session.anatomy), (pet, ct))
        self.assert_equals_the_library(pet, files / "PET")
        self.assertIn("Contour a lesion first.", self.export.ui.export_button.toolTip)
        press(self.panel.views.ui.layout_button)
        self.seed(case["click_ras"])
        key(qt.Qt.Key_Return)
        press(self.export.ui.margin_box)
        type_text("5")

        folder = self.exported()

        (lesion,) = self.logic.lesions(pet)
        self.assert_exported_as_shown(folder, files / "CT", ct, "GTV1_CT1", lesion.anatomy)
        self.assert_exported_as_shown(folder, files / "CT", ct, "GTV1_PT1", lesion.pet)
        self.assertEqual(len(coseg.load_structures(folder / "rtstruct.dcm", files / "CT")), 4)

    @needs_data
    def test_dicom_whole_body_pet_is_registered_to_its_mr_and_survives_reopening(self):
        files = self.unpack("whole-body-001")
        pet, mr = self.load(files / "FDG_PET" / "image", files / "MR_T2" / "image")
        self.assert_equals_the_library(pet, files / "FDG_PET")
        self.assertAlmostEqual(float(volumes.volume_of(pet).array.max()), 66.52, 2)
        self.assertEqual(self.panel.views.ui.top_box.text, "0 to 6.00 SUVbw")
        self.assertTrue(self.preparing.ui.alignment_details.isVisible())
        self.assertIn("registered rigidly", self.preparing.ui.alignment_details.text)
        on_pet, on_mr = (
            Volume.of(coseg.load_structures(files / name / "mask" / "1-1.dcm", files / name / "image")[0].mask)
            for name in ("FDG_PET", "MR_T2")
        )
        self.assertGreater(dice(masks.carry(on_pet, pet, mr, volumes.grid_of(mr)), on_mr), 0.8)
        self.seed(frames.move(center_of(on_mr), mr, None))
        key(qt.Qt.Key_Return)

        names, before = (pet.GetName(), mr.GetName()), volumes.volume_of(pet).array.copy()
        slicer.util.saveScene(str(self.folder / "scene.mrb"))
        slicer.mrmlScene.Clear(0)
        slicer.util.loadScene(str(self.folder / "scene.mrb"))
        self.prepared()

        pet, mr = map(slicer.mrmlScene.GetFirstNodeByName, names)
        np.testing.assert_array_equal(volumes.volume_of(pet).array, before)
        self.assertEqual(self.preparing.ui.units_section.text, "Units: SUVbw")
        self.assertEqual(len(slicer.util.getNodes("PET registration*")), 1)
        folder, (lesion,) = self.exported(), self.logic.lesions(pet)
        self.assert_exported_as_shown(folder, files / "MR_T2", mr, "GTV1_MR1", lesion.anatomy)
        self.assert_exported_as_shown(folder, files / "MR_T2", mr, "GTV1_PT1", lesion.pet)

    @needs_data
    def test_dicom_monochrome1_is_not_inverted(self):
        files = self.unpack("nema-monochrome1")
        (pet,) = self.load(files)
        self.assert_equals_the_library(pet, files)

    def save_phantom(self, **pet_changes):
        scanner, phantom = runpy.run_path(str(TESTING / "io" / "scanner.py")), thorax()
        pet = phantom.pet / scanner["SUV_PER_BQ_ML"]
        return (
            scanner["save_image"](pet, "PT", self.folder / "pet", 2, **pet_changes),
            scanner["save_image"](phantom.ct, "CT", self.folder / "ct"),
        )

    def test_dicom_weight_is_asked_for_and_everything_follows(self):
        pet, _ct = self.load(*self.save_phantom(PatientWeight=None))
        ui, top_box = self.preparing.ui, self.panel.views.ui.top_box
        press(self.panel.views.ui.layout_button)
        self.assertEqual(ui.units_section.text, "Units: Bq/mL, no SUV")
        self.assertTrue(ui.units_problem.isVisible())
        self.assertIn("Enter the weight.", ui.units_problem.text)
        self.assertTrue(top_box.text.endswith("Bq/mL"))
        self.session.adjust(method="threshold", settings=coseg.Settings(threshold="suv", suv=4))

        self.enter("weight_kg", "70")
        self.assertEqual((display.window_of(pet), top_box.text), ((0, 6), "0 to 6.00 SUVbw"))
        np.testing.assert_allclose(volumes.volume_of(pet).array, Volume.of(thorax().pet).array, atol=1e-3)
        self.seed()
        at_300_mbq = self.ui.summary_label.text

        self.enter("dose_mbq", "200")
        np.testing.assert_allclose(volumes.volume_of(pet).array, 1.5 * Volume.of(thorax().pet).array, atol=1e-3)
        self.assertIn("mL", self.ui.summary_label.text)
        self.assertNotEqual(self.ui.summary_label.text, at_300_mbq)
        self.assertEqual(self.logic.lesions(pet), [])
        self.session.cancel()
        self.session.adjust(method="graphcut", settings=coseg.Settings())

    def test_dicom_registration_is_undone_cancelled_and_declined(self):
        pet, _ct = self.load(*self.save_phantom(FrameOfReferenceUID="2.25.3"))
        ui = self.preparing.ui
        self.assertIn("registered rigidly", ui.alignment_details.text)

        press(ui.undo_button)
        self.seed()
        self.assertIsNone(pet.GetParentTransformNode())
        self.assertIn("are not registered", self.ui.warning_label.text)

        choose(ui.method_box, "Locally affine")
        press(ui.register_button)
        wait_until(self.preparing.progress.ui.form.isVisible)
        press(self.preparing.progress.ui.stop_button)
        self.assertIsNone(pet.GetParentTransformNode())
        self.assertIn("Cancelled.", ui.alignment_problem.text)

        choose(ui.method_box, "None: as loaded")
        press(ui.register_button)
        self.prepared()
        self.seed()
        choose(ui.method_box, "Around the previewed lesion")
        press(ui.register_button)
        self.prepared()
        self.assertIn("around one lesion", ui.alignment_details.text)
        press(self.ui.accept_button)
        self.assertTrue(holds(self.logic.lesions(pet)[0].anatomy, thorax().center_ras))
        choose(ui.method_box, "Rigid")

    def test_dicom_contour_on_a_tilted_ct_is_exported_where_the_tumour_is(self):
        scanner, phantom = runpy.run_path(str(TESTING / "io" / "scanner.py")), thorax()
        upright, shape = Volume.of(phantom.ct), (36, 120, 120)
        first_lps = ras_to_lps(phantom.center_ras) - np.array((90, 105, 45))
        geometry = scanner["Geometry"](pixel_mm=(1.5, 1.5), origin=tuple(first_lps), slice_mm=2.5, tilt_degrees=18.5)
        places = np.moveaxis(upright.grid.to_index(geometry.points(shape)), -1, 0)
        stored = ndimage.map_coordinates(upright.array, places, order=1, mode="nearest")
        tilted = scanner["save"](scanner["slices"](stored, geometry=geometry), self.folder / "tilted")
        pet, ct = self.load(self.save_phantom()[0], tilted)
        corners = volumes.grid_of(ct).corners()
        self.assertEqual(self.preparing.ui.alignment_section.text, "Alignment: as loaded")
        press(self.panel.views.ui.layout_button)
        self.seed()
        key(qt.Qt.Key_Return)

        found = coseg.load_structures(self.exported() / "rtstruct.dcm", tilted)

        np.testing.assert_allclose(frames.move_lps(volumes.grid_of(ct).corners(), ct, None), corners, atol=1e-3)
        (lesion,) = self.logic.lesions(pet)
        for structure, segment in zip(found, lesion.segments, strict=True):
            shown = frames.move(center_of(masks.read(segment)), segment.node, None)
            np.testing.assert_allclose(center_of(Volume.of(structure.mask)), shown, atol=0.4)
            np.testing.assert_allclose(shown, phantom.center_ras, atol=4)

    def test_dicom_export_of_plain_files_says_why_not(self):
        load_phantom()
        self.open_panel()
        pump()
        self.assertFalse(self.page.export.ui.export_button.enabled)
        self.assertIn("was not loaded from DICOM", self.page.export.ui.export_button.toolTip)
