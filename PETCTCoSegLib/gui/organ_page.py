"""The page on which a diseased organ is recovered from a healthy template."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from ..scene.masks import Segment
from ..scene.organ_session import OrganSession
from ..scene.organs import Source
from .progress import ProgressRow
from .widgets import Deferred, enable_unless, load_ui

if TYPE_CHECKING:
    from .panel import Panel


class OrganPage:
    def __init__(self, panel: "Panel") -> None:
        self.title = _("Organ")
        self.widget = qt.QWidget()
        self._panel = panel
        self.session = session = OrganSession(panel.workspace)
        layout, scene = qt.QVBoxLayout(self.widget), panel.workspace.scene
        self.ui = ui = load_ui("Organ", layout)
        self.progress = ProgressRow(session.runner, layout)
        layout.addStretch(1)
        self._patient = _SourceChoice(ui.patient_selector, ui.patient_segment, scene, session.forget)
        self._template = _SourceChoice(ui.template_selector, ui.template_segment, scene, session.forget)
        ui.recover_button.connect("clicked()", self._start)
        self._update_soon = Deferred(self._update, ui.form)
        session.changed.connect(self._update_soon)
        panel.workspace.watcher.segments_changed.connect(self._update_soon)
        self._update()

    def set_active(self, active: bool) -> None:
        if active and self.ui.patient_selector.currentNode() is None:
            self.ui.patient_selector.setCurrentNode(self._panel.session.anatomy)

    def _start(self) -> None:
        box = self.ui.threshold_box
        self._panel.views.stop()
        self.session.start(self._patient.source, self._template.source, None if box.value == box.minimum else box.value)

    def _update(self) -> None:
        ui, session = self.ui, self.session
        enable_unless(ui.recover_button, session.why_not_start(self._patient.source, self._template.source))
        for label, text in ((ui.result_label, session.summary()), (ui.warning_label, session.warnings())):
            label.text, label.visible = text, bool(text)


class _SourceChoice:
    """A node, and for a segmentation one of its segments."""

    def __init__(self, nodes: Any, segments: Any, scene: Any, changed: Callable[[], None]) -> None:
        self._nodes, self._segments, self._changed = nodes, segments, changed
        for selector in (nodes, segments):
            selector.setMRMLScene(scene)
        nodes.connect("currentNodeChanged(vtkMRMLNode*)", self._node_chosen)
        segments.connect("currentSegmentChanged(QString)", lambda _id: self._chosen())
        self._last: Source | None = None
        self._node_chosen(None)

    @property
    def source(self) -> Source | None:
        node = self._nodes.currentNode()
        if not _is_segmentation(node):
            return node
        return Segment(node, self._segments.currentSegmentID()) if self._segments.currentSegmentID() else None

    def _node_chosen(self, node: Any) -> None:
        self._segments.visible = _is_segmentation(node)
        if _is_segmentation(node):
            self._segments.setCurrentNode(node)
        self._chosen()

    def _chosen(self) -> None:
        if self.source != self._last:
            self._last = self.source
            self._changed()


def _is_segmentation(node: Any) -> bool:
    return node is not None and bool(node.IsA("vtkMRMLSegmentationNode"))
