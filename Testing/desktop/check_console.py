import qt
import slicer
from driver import TUMOUR_RAS, DesktopTest, answering, holds, load_phantom

import PETCTCoSegLib as coseg
from PETCTCoSegLib.gui.application import require_package


class Console(DesktopTest):
    def test_the_logic_takes_nodes_and_returns_the_segmentation(self):
        pet, ct = load_phantom()

        with answering(qt.QMessageBox.Ok):
            node = self.logic.segment(pet, ct, coseg.Click(TUMOUR_RAS), name="GTVp")

        self.assertEqual(node.GetSegmentation().GetNthSegment(0).GetName(), "GTVp PET")
        for segment in self.logic.lesion(pet, "GTVp").segments:
            self.assertTrue(holds(segment, TUMOUR_RAS))
            entry = slicer.vtkSlicerTerminologyEntry()
            terminologies = slicer.util.getModuleLogic("Terminologies")
            self.assertTrue(terminologies.DeserializeTerminologyEntry(segment.vtk.GetTerminology(), entry))
            self.assertEqual(entry.GetTypeObject().GetCodeMeaning(), "Neoplasm")

    def test_a_missing_package_is_asked_for_once_and_may_be_declined(self):
        with answering(qt.QMessageBox.Cancel) as asked, self.assertRaisesRegex(coseg.InputError, "was not installed"):
            require_package("PyMaxflow>=9999")
        self.assertEqual(len(asked), 1)
