import gc
import tempfile
from pathlib import Path

import numpy as np
import qt
import slicer
from driver import (
    FUSED,
    TUMOUR_RAS,
    DesktopTest,
    answering,
    choose,
    click_item,
    holds,
    in_slice,
    key,
    load_phantom,
    logged,
    mip_view,
    on_mip,
    press,
    pump,
    size_ml,
    type_text,
    wait_until,
)

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, volume_ml
from PETCTCoSegLib.image.phantom import thorax
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.scene import layout, masks

INSIDE_RAS, BESIDE_RAS, AIR_RAS = (104, -33, 6), (104, 6, 6), (160, 110, 6)


class Panel(DesktopTest):
    def setUp(self):
        super().setUp()
        self.pet, self.ct = load_phantom()
        self.open_panel()
        press(self.panel.views.ui.layout_button)

    def accept_tumour(self):
        self.seed()
        key(qt.Qt.Key_Return)
        lesion = self.logic.lesions(self.pet)[0]
        for segment in lesion.segments:
            self.assertTrue(segment.node.GetDisplayNode().GetSegmentVisibility(segment.id), segment.name)
        return lesion

    def preview_ml(self):
        self.settle()
        return volume_ml(Volume.of(self.session.lesion.anatomy_mask))

    def open_advanced(self):
        press(self.page.options.ui.advanced_button)
        return self.page.options

    def test_a_first_contour_takes_three_actions(self):
        selectors = self.panel.images.ui
        self.assertEqual(
            [selectors.pet_selector.currentNode(), selectors.anatomy_selector.currentNode()], [self.pet, self.ct]
        )
        self.assertIn("Click a lesion first.", self.ui.accept_button.toolTip)

        lesion = self.accept_tumour()

        phantom = thorax()
        np.testing.assert_allclose(lesion.recipe.prompt.ras, TUMOUR_RAS, atol=1.5)
        expected = coseg.segment(coseg.load(phantom.pet, phantom.ct, "SUVbw"), lesion.recipe.prompt)
        self.assertEqual(dice(masks.read(lesion.anatomy), Volume.of(expected.anatomy_mask)), 1)
        self.assertGreater(dice(masks.read(lesion.anatomy), Volume.of(phantom.truth)), 0.8)
        self.assertEqual(self.table.lesion_table.item(0, 0).text(), "Lesion 1")
        self.assertAlmostEqual(float(self.table.lesion_table.item(0, 1).text()), size_ml(lesion.pet), delta=0.05)

    def test_the_mip_rotates_and_a_click_on_it_finds_the_tumour(self):
        camera = mip_view().cameraNode().GetCamera()
        wait_until(lambda: abs(camera.GetDirectionOfProjection()[0]) > 0.15)

        on_mip(TUMOUR_RAS)

        self.assertFalse(self.panel.views.ui.rotate_button.checked)
        point = np.array(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode").GetCrosshairRAS())
        self.assertTrue(Volume.of(thorax().truth).at(point * (-1, -1, 1)))
        for name in layout.SLICES:
            view = slicer.app.layoutManager().sliceWidget(name).mrmlSliceNode()
            _right, _up, normal, origin = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3].T
            self.assertAlmostEqual((point - origin) @ normal, 0, places=2, msg=name)

    def test_scrolling_one_axial_view_scrolls_all_three(self):
        widgets = [slicer.app.layoutManager().sliceWidget(name) for name in (FUSED, layout.PET, layout.ANATOMY)]
        before = widgets[0].mrmlSliceNode().GetSliceOffset()
        widgets[0].sliceView().VTKWidget().setFocus()
        key(qt.Qt.Key_Up)
        offsets = [widget.mrmlSliceNode().GetSliceOffset() for widget in widgets]
        np.testing.assert_allclose(offsets, before + 2.5, atol=1.3)
        self.assertEqual(len(set(offsets)), 1)

    def test_corrections_looseness_undo_and_cancel(self):
        self.seed()
        plain_ml = self.preview_ml()
        self.ui.looseness_slider.setFocus()
        key(qt.Qt.Key_End)
        self.assertGreater(self.preview_ml(), 1.1 * plain_ml)
        key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
        self.assertEqual((self.preview_ml(), self.ui.looseness_slider.value), (plain_ml, 0))

        self.seed(BESIDE_RAS, keys=qt.Qt.ShiftModifier)
        press(self.ui.exclude_button)
        self.seed(INSIDE_RAS)
        key(qt.Qt.Key_Escape)
        self.assertFalse(self.ui.accept_button.enabled)
        press(self.ui.undo_button)
        self.settle()
        press(self.ui.accept_button)

        for segment in self.logic.lesions(self.pet)[0].segments:
            self.assertEqual((holds(segment, BESIDE_RAS), holds(segment, INSIDE_RAS)), (True, False))

    def test_choosing_no_anatomy_keeps_the_place_and_contours_on_pet_alone(self):
        self.seed()
        choose(self.panel.images.ui.anatomy_selector.findChild("QComboBox"), "None (PET alone)")
        self.settle()

        self.assertAlmostEqual(slicer.app.layoutManager().sliceWidget(FUSED).mrmlSliceNode().GetSliceOffset(), 6)
        press(self.ui.accept_button)
        self.assertEqual([segment.name for segment in self.logic.lesions(self.pet)[0].segments], ["Lesion 1 PET"])

    def test_a_click_on_air_shows_a_reason(self):
        self.seed(AIR_RAS)
        self.assertTrue(self.ui.warning_label.visible and self.ui.warning_label.text)
        self.assertFalse(self.ui.accept_button.enabled)

    def test_spheres_are_dragged_and_typed(self):
        press(self.ui.spheres_button)
        self.seed()
        in_slice((104, 25, 6), (104, 11, 6))
        self.assertAlmostEqual(self.ui.outer_box.value, 30, delta=1.5)
        self.ui.inner_box.setFocus()
        type_text("8")
        self.settle()

        self.assertEqual(self.session.recipe.prompt.inner_mm, 8)
        self.assertEqual(self.logic.lesions(self.pet), [], "Enter in a field must not accept")
        self.assertGreater(dice(Volume.of(self.session.lesion.anatomy_mask), Volume.of(thorax().truth)), 0.8)

    def test_the_contour_follows_a_dragged_sphere(self):
        press(self.ui.spheres_button)
        self.seed()
        before, sizes_ml, drawn_at = self.session.recipe.prompt, [], []
        window = mip_view().renderWindow()
        self.addCleanup(
            window.RemoveObserver, window.AddObserver("EndEvent", lambda *_: drawn_at.append(len(sizes_ml)))
        )

        def look():
            self.settle()
            sizes_ml.append(size_ml(masks.Segment(self.page.controls.preview.pet_segmentation, "preview")))

        with logged() as lines:
            in_slice((104, 3, 6), (104, -11, 6), after_each_move=look)
            self.settle()

        self.assertEqual(lines, [])
        self.assertGreater(sizes_ml[0], 2 * sizes_ml[-1])
        wait_until(lambda: 3 in drawn_at, 10)
        self.assertFalse({1, 2} & set(drawn_at), "The MIP must wait for the end of the drag")
        phantom = thorax()
        expected = coseg.segment(coseg.load(phantom.pet, phantom.ct, "SUVbw"), self.session.recipe.prompt)
        self.assertEqual(dice(Volume.of(self.session.lesion.anatomy_mask), Volume.of(expected.anatomy_mask)), 1)
        key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
        self.assertEqual(self.session.recipe.prompt, before)

    def test_esc_ends_a_drag_for_good(self):
        press(self.ui.spheres_button)
        moves = iter([lambda: key(qt.Qt.Key_Escape), pump, pump])
        with answering(qt.QMessageBox.Ok):
            in_slice(TUMOUR_RAS, (104, 11, 6), after_each_move=lambda: next(moves)())
        self.assertIsNone(self.session.recipe.prompt)

    def test_each_method_and_its_settings(self):
        self.seed()
        options = self.open_advanced()
        sizes_ml = {self.preview_ml()}
        for title in ("Random walk", "Likelihood", "Threshold"):
            choose(options.ui.method_box, title)
            sizes_ml.add(self.preview_ml())
            self.assertIn(title, self.ui.summary_label.text)
        self.assertEqual(len(sizes_ml), 4)

        self.assertEqual([name for name, editor in options.editors.items() if editor.visible], ["threshold", "percent"])
        at_40_ml = self.preview_ml()
        options.editors["percent"].setFocus()
        type_text("70")
        self.assertLess(self.preview_ml(), 0.8 * at_40_ml)
        choose(options.editors["threshold"], "Fixed SUV")
        choose(options.ui.units_box, "Unknown")
        self.settle()
        self.assertIn("SUV", self.ui.warning_label.text)
        self.assertFalse(self.ui.accept_button.enabled)
        choose(options.ui.method_box, "Graph cut")

    def test_uncertainty_is_shown_for_the_random_walk(self):
        self.seed()
        choose(self.open_advanced().ui.method_box, "Random walk")
        self.settle()
        press(self.ui.uncertainty_box)

        shown = slicer.app.layoutManager().sliceWidget(layout.ANATOMY).sliceLogic().GetForegroundLayer().GetVolumeNode()
        expected = Volume.of(self.session.lesion.probability).array
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(shown), expected)

    def test_a_ticked_segment_is_avoided(self):
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Organs")
        node.SetReferenceImageGeometryParameterFromVolumeNode(self.ct)
        grid = masks.reference_grid(node)
        ball = grid.ball(np.multiply(INSIDE_RAS, (-1, -1, 1)), 5).astype(np.uint8)
        slicer.util.updateSegmentBinaryLabelmapFromArray(ball, node, node.GetSegmentation().AddEmptySegment(), self.ct)
        listed = self.open_advanced().ui.avoid_list
        click_item(listed, listed.visualItemRect(listed.item(0)))

        lesion = self.accept_tumour()

        self.assertEqual((holds(lesion.anatomy, INSIDE_RAS), holds(lesion.anatomy, TUMOUR_RAS)), (False, True))

    def test_the_list_jumps_renames_and_deletes(self):
        lesion = self.accept_tumour()
        view = slicer.app.layoutManager().sliceWidget(FUSED).mrmlSliceNode()
        view.SetSliceOffset(-50)
        self.select_row(0)
        self.assertAlmostEqual(view.GetSliceOffset(), 6, delta=4)

        press(self.table.rename_button)
        type_text("<b>GTVp</b>")
        self.assertEqual([segment.name for segment in lesion.segments], ["<b>GTVp</b> PET", "<b>GTVp</b> CT"])
        press(self.table.delete_button)
        self.assertEqual((self.table.lesion_table.rowCount, self.logic.lesions(self.pet)), (0, []))
        key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
        self.assertEqual(self.table.lesion_table.item(0, 0).text(), "<b>GTVp</b>")

    def test_redo_asks_before_discarding_hand_edits(self):
        segment = self.accept_tumour().anatomy
        array = slicer.util.arrayFromSegmentBinaryLabelmap(segment.node, segment.id, self.ct)
        array[5:9, 5:9, 5:9] = 1
        slicer.util.updateSegmentBinaryLabelmapFromArray(array, segment.node, segment.id, self.ct)
        self.select_row(0)
        press(self.table.redo_button)
        self.settle()

        for button, still_edited in ((qt.QMessageBox.Cancel, True), (qt.QMessageBox.Discard, False)):
            with answering(button) as asked:
                press(self.ui.accept_button)
            self.assertEqual(asked, ["Lesion 1 was edited by hand. Those edits would be lost."])
            self.assertEqual([lesion.edited for lesion in self.logic.lesions(self.pet)], [still_edited])

    def test_a_saved_scene_reopens_and_is_refined(self):
        saved_ml = size_ml(self.accept_tumour().anatomy)
        with tempfile.TemporaryDirectory() as folder:
            self.assertTrue(slicer.util.saveScene(str(Path(folder, "scene.mrb"))))
            slicer.mrmlScene.Clear(0)
            pump()
            self.assertEqual(self.table.lesion_table.rowCount, 0)
            slicer.util.loadScene(str(Path(folder, "scene.mrb")))
        pump(0.3)
        fusion = slicer.app.layoutManager().sliceWidget(FUSED).sliceLogic().GetForegroundLayer().GetVolumeNode()
        self.assertIs(fusion.GetImageData(), self.session.pet.GetImageData())

        self.select_row(0)
        press(self.table.redo_button)
        self.assertAlmostEqual(self.preview_ml(), saved_ml)
        self.seed(INSIDE_RAS, keys=qt.Qt.ControlModifier)
        key(qt.Qt.Key_Return)

        (lesion,) = self.logic.lesions(self.session.pet)
        self.assertEqual((holds(lesion.anatomy, INSIDE_RAS), holds(lesion.anatomy, TUMOUR_RAS)), (False, True))

    def test_closing_the_scene_in_mid_run_leaves_a_usable_panel(self):
        self.accept_tumour()
        self.select_row(0)
        self.table.redo_button.click()  # not press(), which would let the work finish
        self.assertTrue(self.session.busy)
        slicer.mrmlScene.Clear(0)
        self.settle()
        self.assertIn("Load or choose a PET first.", self.ui.click_button.toolTip)
        self.assertEqual(slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode"), 0)

        self.pet, self.ct = load_phantom()
        self.open_panel()
        press(self.panel.views.ui.layout_button)
        self.assertTrue(holds(self.accept_tumour().pet, TUMOUR_RAS))

    def test_closing_the_scene_frees_the_scans(self):
        self.accept_tumour()
        for page in self.panel.pages[::-1]:
            self.panel.tabs.setCurrentWidget(page.widget)
            pump(0.5)
        freed = []
        for name in ("pet", "ct"):
            self.__dict__.pop(name).AddObserver("DeleteEvent", lambda *_arguments, name=name: freed.append(name))

        slicer.mrmlScene.Clear(0)
        pump(0.5)
        gc.collect()

        self.assertEqual(sorted(freed), ["ct", "pet"])

    def test_other_modules_keep_the_mouse_and_the_keys(self):
        self.seed()
        prompt = self.session.recipe.prompt
        slicer.util.selectModule("Data")
        in_slice(INSIDE_RAS)
        key(qt.Qt.Key_Return)
        self.assertEqual((self.session.recipe.prompt, self.logic.lesions(self.pet)), (prompt, []))

    def test_long_work_shows_progress_and_can_be_cancelled(self):
        reasons, row = [], self.page.controls.progress.ui

        def endless(progress):
            while True:
                progress.report(0.5, "Counting")

        self.session.runner.start("Starting", endless, self.fail, reasons.append)
        wait_until(lambda: row.form.visible)
        self.assertEqual((row.progress_label.text, row.progress_bar.value), ("Counting", 50))
        press(row.stop_button)
        self.assertEqual((reasons, row.form.visible), (["Cancelled."], False))
