"""A window with a PET's two table nodes, which leaves the views as they are."""

import qt
import slicer
from slicer.i18n import tr as _

from ..scene.nodes import Node


class TableWindow:
    def __init__(self) -> None:
        self.dialog = qt.QDialog(slicer.util.mainWindow())
        self.dialog.windowTitle = _("Measurements")
        self.dialog.resize(1100, 460)
        layout = qt.QVBoxLayout(self.dialog)
        self.totals, self.lesions = slicer.qMRMLTableView(), slicer.qMRMLTableView()
        self.totals.setFixedHeight(6 * self.totals.fontMetrics().height())
        for view in (self.totals, self.lesions):
            view.setMRMLScene(slicer.mrmlScene)
            view.alternatingRowColors = True
            layout.addWidget(view)
        layout.addWidget(qt.QLabel(_("These table nodes follow every edit. Ctrl+C copies; File > Save writes them.")))
        self.dialog.connect("finished(int)", lambda _result: self._put(None, None))  # a hidden view would still redraw

    def show(self, lesions: Node, totals: Node) -> None:
        self._put(lesions, totals)
        self.dialog.show()
        self.dialog.raise_()

    def _put(self, lesions: Node | None, totals: Node | None) -> None:
        for view, node in ((self.lesions, lesions), (self.totals, totals)):
            view.setMRMLTableNode(node)
            view.resizeColumnsToContents()
