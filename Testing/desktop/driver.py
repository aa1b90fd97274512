"""A user at the real window: Qt mouse and key events go to the widgets that a person would reach."""

import faulthandler
import json
import os
import sys
import time
import unittest
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qt
import slicer

from PETCTCoSegLib.scene import layout, masks

NO_KEYS = qt.Qt.NoModifier
FUSED = layout.FUSION["Axial"]
TUMOUR_RAS = (104.0, -19.0, 6.0)


def pump(seconds=0.05):
    end = time.monotonic() + seconds
    slicer.app.processEvents()
    while time.monotonic() < end:
        time.sleep(0.005)
        slicer.app.processEvents()


def wait_until(condition, timeout_s=120):
    end = time.monotonic() + timeout_s
    pump()
    while not condition():
        assert time.monotonic() < end, "waited too long"
        pump(0.01)
    pump()


def mouse(widget, start, end=None, keys=NO_KEYS, after_each_move=lambda: None):
    """Press at one pixel and release at another."""
    assert widget.isVisible(), f"{widget.objectName} is hidden"
    left, none = qt.Qt.LeftButton, qt.Qt.NoButton
    if widget.focusPolicy != qt.Qt.NoFocus:
        widget.setFocus()
    steps = [(qt.QEvent.MouseButtonPress, start, left, left)]
    if end is not None:
        steps += [(qt.QEvent.MouseMove, xy, none, left) for xy in np.linspace(start, end, 4)[1:]]
    for kind, xy, button, held in [*steps, (qt.QEvent.MouseButtonRelease, start if end is None else end, left, none)]:
        point = qt.QPoint(round(xy[0]), round(xy[1]))
        event = qt.QMouseEvent(kind, qt.QPointF(point), qt.QPointF(widget.mapToGlobal(point)), button, held, keys)
        qt.QApplication.sendEvent(widget, event)
        if kind == qt.QEvent.MouseMove:
            after_each_move()
    pump()


def press(button):
    assert button.enabled, f"{button.objectName} is disabled: {button.toolTip}"
    mouse(button, (10, button.height / 2))


def key(code, keys=NO_KEYS, text="", to=None):
    for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        target = to or qt.QApplication.focusWidget() or slicer.util.mainWindow()
        qt.QApplication.sendEvent(target, qt.QKeyEvent(kind, code, keys, text))
    pump()


def type_text(text):
    """Replace what the focused field holds, and press Enter."""
    key(qt.Qt.Key_A, qt.Qt.ControlModifier)
    key(qt.Qt.Key_unknown, text=text)
    key(qt.Qt.Key_Return)


def choose(box, text):
    """Step a drop-down list to an entry with the arrow keys."""
    assert box.isVisible() and box.findText(text) >= 0, text
    steps = box.findText(text) - box.currentIndex
    for _step in range(abs(steps)):
        key(qt.Qt.Key_Down if steps > 0 else qt.Qt.Key_Up, to=box)
    assert box.currentText == text, f"{box.currentText} is chosen, and not {text}"


def click_item(view, rectangle):
    mouse(view.viewport(), (rectangle.left() + 9, rectangle.center().y()))


def _surface(view):
    return view.VTKWidget()


def _to_qt(view, xy):
    """From VTK's device pixels, counted upward."""
    ratio = view.devicePixelRatioF()
    return xy[0] / ratio, _surface(view).height - 1 - xy[1] / ratio


def in_slice(start_ras, end_ras=None, name=FUSED, **how):
    """Scroll a slice view to a point, and click or drag there."""
    widget = slicer.app.layoutManager().sliceWidget(name)
    widget.mrmlSliceNode().JumpSliceByOffsetting(*start_ras)
    pump()
    view, to_ras = widget.sliceView(), slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS())
    points = [_to_qt(view, np.linalg.solve(to_ras, (*ras, 1))) for ras in (start_ras, end_ras) if ras is not None]
    mouse(_surface(view), *points, **how)


def mip_view():
    node = slicer.mrmlScene.GetSingletonNode(layout.MIP, "vtkMRMLViewNode")
    return slicer.app.layoutManager().viewWidget(node).threeDView()


def on_mip(ras):
    view = mip_view()
    renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
    renderer.SetWorldPoint(*ras, 1)
    renderer.WorldToDisplay()
    mouse(_surface(view), _to_qt(view, renderer.GetDisplayPoint()))


@contextmanager
def answering(button):
    """Answer the message boxes that open. Yields the list of their texts."""
    asked = []

    def answer():
        box = qt.QApplication.activeModalWidget()
        if box is not None and box.inherits("QMessageBox"):
            asked.append(box.text)
            box.button(button).click()

    timer = qt.QTimer()
    timer.connect("timeout()", answer)
    timer.start(50)
    try:
        yield asked
    finally:
        timer.stop()
        if asked:  # without a window manager, nothing gives the focus back
            slicer.util.mainWindow().activateWindow()
            pump(0.2)


def load_phantom():
    slicer.util.selectModule("SampleData")
    press(slicer.util.findChild(slicer.util.getModuleWidget("SampleData").parent, "ThoraxPhantomPushButton"))
    return slicer.util.getNode("Phantom PET*"), slicer.util.getNode("Phantom CT*")


def size_ml(segment):
    mask = masks.read(segment)
    return 0 if mask is None else np.count_nonzero(mask.array) * mask.grid.voxel_mm3 / 1000


def holds(segment, ras):
    return bool(masks.read(segment).at(np.multiply(ras, (-1, -1, 1))))


@contextmanager
def logged():
    """Yields a list, which afterwards holds each new line of Slicer's log."""
    log, lines = slicer.app.errorLogModel(), []
    pump()
    first = log.logEntryCount()
    yield lines
    pump()
    lines += [log.logEntryDescription(row) for row in range(first, log.logEntryCount())]


class _ErrorStream:
    def __init__(self, stream):
        self.stream, self.text = stream, ""

    def write(self, text):
        self.text += text
        self.stream.write(text)

    def flush(self):
        self.stream.flush()


class DesktopTest(unittest.TestCase):
    """Starts from an empty scene, and fails on any traceback: Qt prints those of slots and carries on."""

    def setUp(self):
        # A dialog that nobody answers would wait for ever.
        faulthandler.dump_traceback_later(300, file=2, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        self._errors = sys.stderr = _ErrorStream(sys.stderr)
        self.addCleanup(self._finish)
        window = slicer.util.mainWindow()
        window.setGeometry(0, 0, 1600, 1000)
        window.activateWindow()
        slicer.mrmlScene.Clear(0)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.logic = slicer.util.getModuleLogic("PETCTCoSeg")
        pump()

    def _finish(self):
        pump()
        if folder := json.loads(os.environ["PETCTCOSEG_SUITE"])["screenshots"]:
            Path(folder).mkdir(parents=True, exist_ok=True)
            slicer.util.mainWindow().grab().save(str(Path(folder, f"{self._testMethodName}.png")))
        sys.stderr = self._errors.stream
        self.assertNotIn("Traceback", self._errors.text)

    def open_panel(self):
        slicer.util.selectModule("PETCTCoSeg")
        pump()  # it picks the images
        self.panel = slicer.util.getModuleWidget("PETCTCoSeg").panel
        self.use(self.panel.pages[0], self.panel.session)
        self.table = self.page.table.ui

    def use(self, page, session):
        self.page, self.session, self.ui = page, session, page.controls.ui
        page.options.ui.advanced_button.collapsed = True
        self.ui.click_button.click()
        pump()

    def settle(self):
        wait_until(lambda: not self.session.busy)

    def seed(self, ras=TUMOUR_RAS, **how):
        with answering(qt.QMessageBox.Ok):  # the question about PyMaxflow, in a fresh Slicer
            in_slice(ras, **how)
            self.settle()

    def select_row(self, row):
        table = self.table.lesion_table
        click_item(table, table.visualItemRect(table.item(row, 0)))
