import copy
import re
import tempfile
import uuid
from pathlib import Path

import qt
import SimpleITK as sitk
import slicer
from driver import TUMOUR_RAS, DesktopTest, answering, holds, load_phantom

import PETCTCoSegLib as coseg
from PETCTCoSegLib.gui.application import require_package
from PETCTCoSegLib.image.phantom import thorax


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

    def test_the_manuals_example_runs(self):
        manual = (Path(__file__).parents[2] / "docs" / "slicer.md").read_text(encoding="utf-8")
        (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        pet, _ct = load_phantom()

        with answering(qt.QMessageBox.Ok):
            exec(example, {"slicer": slicer})

        self.assertTrue(holds(self.logic.lesion(pet, "GTVp").anatomy, (104, 6, 6)))

    def test_the_sarcoma_sample_loads_a_pair_in_suv(self):
        # Local files stand where the download's addresses are.
        (source,) = [each for each in slicer.modules.sampleDataSources["PETCTCoSeg"] if each.sampleName == "Sarcoma"]
        local, phantom = copy.copy(source), thorax()
        local.fileNames = [f"{uuid.uuid4().hex}.nii.gz" for _uri in source.uris]
        cache = Path(slicer.mrmlScene.GetCacheManager().GetRemoteCacheDirectory())
        with tempfile.TemporaryDirectory() as folder:
            for uri, name in zip(source.uris, local.fileNames, strict=True):
                sitk.WriteImage(phantom.pet if "PET_image" in uri else phantom.ct, Path(folder, name))
                self.addCleanup((cache / name).unlink, missing_ok=True)
            local.uris = [Path(folder, name).as_uri() for name in local.fileNames]
            local.customDownloader(local)

        pet = slicer.util.getNode("Sarcoma PET")
        self.assertEqual((pet.GetSpacing(), pet.GetVoxelValueUnits().GetCodeValue()), ((4, 4, 3), "{SUVbw}g/ml"))
        self.assertIsNone(slicer.util.getNode("Sarcoma CT").GetVoxelValueUnits())

    def test_a_missing_package_is_asked_for_once_and_may_be_declined(self):
        with answering(qt.QMessageBox.Cancel) as asked, self.assertRaisesRegex(coseg.InputError, "was not installed"):
            require_package("PyMaxflow>=9999")
        self.assertEqual(len(asked), 1)
