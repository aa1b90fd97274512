import runpy
from pathlib import Path

import qt
import slicer
from driver import DesktopTest, answering, choose, holds, press, pump, size_ml, wait_until

from PETCTCoSegLib.scene.samples import add_volume

chest = runpy.run_path(str(Path(__file__).parents[1] / "registration" / "chest.py"))["chest"]
MASS_RAS = (115, -20, 20)


class Organ(DesktopTest):
    def setUp(self):
        self.addCleanup(lambda: panel.tabs.setCurrentIndex(0))  # first in, so after the screenshot
        super().setUp()
        self.ct = add_volume(slicer.mrmlScene, "Patient CT", chest().ct)
        healthy = add_volume(slicer.mrmlScene, "Healthy CT", chest(healthy=True).ct)
        slicer.util.setSliceViewerLayers(background=healthy, fit=True)
        slicer.util.selectModule("PETCTCoSeg")
        panel = slicer.util.getModuleWidget("PETCTCoSeg").panel
        (self.page,) = [page for page in panel.pages if page.title == "Organ"]
        panel.tabs.setCurrentWidget(self.page.widget)
        self.ui, self.session = self.page.ui, self.page.session
        pump()

    def pick(self, selector, name):
        choose(selector.findChild("QComboBox"), name)

    def recover(self):
        with answering(qt.QMessageBox.Ok):
            press(self.ui.recover_button)
            wait_until(lambda: self.session.runner.progress is None)

    def test_organ_from_two_cts_and_again_from_its_partial_mask(self):
        self.pick(self.ui.patient_selector, "Patient CT")
        self.assertIn("healthy subject", self.ui.recover_button.toolTip)
        self.pick(self.ui.template_selector, "Healthy CT")
        self.recover()

        first = self.session.result
        self.assertTrue(holds(first.lesions, MASS_RAS) and not holds(first.partial, MASS_RAS))
        self.assertIn(f"{size_ml(first.whole):.0f} mL", self.ui.result_label.text)
        red = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
        self.assertEqual(red.GetBackgroundVolumeID(), self.ct.GetID())

        self.pick(self.ui.patient_selector, first.segmentation.GetName())
        self.assertFalse(self.ui.result_label.visible)
        self.assertTrue(self.ui.patient_segment.visible)
        self.ui.patient_segment.setCurrentSegmentID(first.partial.id)
        pump()
        self.recover()

        self.assertIsNot(self.session.result.segmentation, first.segmentation)
        self.assertAlmostEqual(size_ml(self.session.result.lesions), size_ml(first.lesions), delta=1)

    def test_organ_cancel_and_bad_input_add_nothing(self):
        self.pick(self.ui.patient_selector, "Patient CT")
        self.pick(self.ui.template_selector, "Patient CT")
        self.recover()
        self.assertIn("are the same", self.ui.warning_label.text)

        self.pick(self.ui.template_selector, "Healthy CT")
        with answering(qt.QMessageBox.Ok):
            self.ui.recover_button.click()
        self.page.progress.ui.stop_button.click()  # at once: the job may end before the button has been drawn
        pump(0.3)

        self.assertEqual(self.ui.warning_label.text, "Cancelled.")
        self.assertTrue(self.ui.recover_button.enabled)
        self.assertEqual(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"), [])
