import qt
import slicer
from driver import TUMOUR_RAS, DesktopTest, choose, holds, key, load_phantom, press, pump, size_ml

from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.scene import masks

EDGE_RAS = (104, -34, 6)


class Effect(DesktopTest):
    def setUp(self):
        super().setUp()
        self.pet, self.ct = load_phantom()
        slicer.util.selectModule("SegmentEditor")
        self.editor = slicer.util.getModuleWidget("SegmentEditor").editor
        self.editor.setSourceVolumeNode(self.ct)
        press(slicer.util.findChild(self.editor, "AddSegmentButton"))
        (self.segment,) = masks.segments_of(self.editor.segmentationNode())
        press(slicer.util.findChild(self.editor, "PETCTCoSeg"))
        page = self.editor.activeEffect().self().page
        self.use(page, page.session)

    def test_a_click_fills_the_selected_segment_and_the_editor_undoes_it(self):
        self.seed(name="Red")
        preview = Volume.of(self.session.lesion.anatomy_mask)
        self.assertEqual(size_ml(self.segment), 0)

        key(qt.Qt.Key_Return)
        self.assertEqual(dice(masks.read(self.segment), preview), 1)

        key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
        self.assertEqual(size_ml(self.segment), 0)

    def test_the_editors_intensity_mask_is_honoured(self):
        self.editor.mrmlSegmentEditorNode().SetSourceVolumeIntensityMaskRange(35, 3000)
        self.editor.mrmlSegmentEditorNode().SetSourceVolumeIntensityMask(True)
        choose(self.page.ui.contour_box, "Contour on PET")
        self.seed(name="Red")
        press(self.ui.accept_button)

        inside = slicer.util.arrayFromSegmentBinaryLabelmap(self.segment.node, self.segment.id, self.ct) > 0
        self.assertEqual(slicer.util.arrayFromVolume(self.ct)[inside].min(), 35)

    def test_corrections_work_in_the_effect(self):
        self.seed(name="Red")
        self.assertTrue(Volume.of(self.session.lesion.anatomy_mask).at((-104, 34, 6)))
        self.seed(EDGE_RAS, name="Red", keys=qt.Qt.ControlModifier)
        press(self.ui.accept_button)
        self.assertEqual((holds(self.segment, EDGE_RAS), holds(self.segment, TUMOUR_RAS)), (False, True))

    def test_leaving_the_effect_removes_its_preview(self):
        self.seed(name="Red")
        self.assertEqual(slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode"), 3)
        key(qt.Qt.Key_Escape)
        pump()
        self.assertIsNone(self.editor.activeEffect())
        self.assertEqual(slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode"), 1)
