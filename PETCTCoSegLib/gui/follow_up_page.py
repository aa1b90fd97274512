"""The page on which two scans of one patient are compared."""

from typing import TYPE_CHECKING

import qt
import slicer
from slicer.i18n import tr as _

from ..errors import InputError
from ..followup.aligning import REGISTRATIONS
from ..scene import follow_up, lesions
from ..scene.follow_up import Compared, FollowUp, Request
from ..scene.reports import Subject
from ..scene.side_by_side import SideBySide
from ..scene.side_by_side_layout import LAYOUT_ID
from . import comparison_text
from .figure_list import FigureList
from .progress import ProgressRow
from .report import ReportControls
from .widgets import Deferred, enable_unless, load_ui, quiet, show_text

if TYPE_CHECKING:
    from .panel import Panel

_TRACERS = (None, "FDG", "PSMA", "another tracer")


class FollowUpPage:
    def __init__(self, panel: "Panel") -> None:
        self.title = _("Follow-up")
        self.widget = qt.QWidget()
        self._panel, self._active, self._beside = panel, False, True
        self._measuring = measuring = panel.logic.measuring
        self._shown: Compared | None = None
        self._layout_before = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self.session = session = FollowUp(measuring)
        self.views = SideBySide(panel.workspace.scene, slicer.app.applicationLogic(), measuring.references)
        layout = qt.QVBoxLayout(self.widget)
        self.ui = ui = load_ui("FollowUp", layout)
        self.progress = ProgressRow(session.runner, ui.progress_holder.layout())
        self.report = ReportControls(self._subject, layout)
        layout.addStretch(1)
        self._list = FigureList(ui.change_table, self._go_to)
        self._selectors = ui.baseline_selector, ui.follow_up_selector
        self._tracer_boxes = ui.baseline_tracer, ui.follow_up_tracer
        for side, selector in enumerate(self._selectors):
            selector.setMRMLScene(panel.workspace.scene)
            selector.connect("nodeActivated(vtkMRMLNode*)", lambda pet, side=side: session.choose_pet(side, pet))
        for box in (*self._tracer_boxes, ui.register_box):
            box.connect("activated(int)", lambda _index: self._options_chosen())
        ui.compare_button.connect("clicked()", self._compare)
        ui.beside_button.connect("clicked(bool)", self._want_beside)
        self._update_soon = Deferred(self._update, ui.form)
        for signal in (session.changed, measuring.due):
            signal.connect(self._update_soon)
        panel.workspace.watcher.closing.connect(lambda: self._show_beside(None))
        panel.workspace.watcher.imported.connect(lambda: self._want_beside(False))
        slicer.app.layoutManager().connect("layoutChanged(int)", self._layout_changed)

    def set_active(self, active: bool) -> None:
        self._active = active
        if not active:
            self._show_beside(None)
        elif None in self.session.request.pets and all(
            pair := follow_up.guess(self._measuring, self._panel.session.pet)
        ):
            self.session.choose(Request(*pair))
        self._update_soon()

    def _options_chosen(self) -> None:
        first, second = (_TRACERS[box.currentIndex] for box in self._tracer_boxes)
        register = REGISTRATIONS[self.ui.register_box.currentIndex]
        self.session.choose(Request(*self.session.request.pets, register, (first, second)))

    def _compare(self) -> None:
        self._panel.views.stop()
        self._beside = True
        self.session.start()

    def _subject(self) -> Subject:
        if (compared := self.session.current()) is None:
            raise InputError(_("The scene has changed. Compare again."))
        return Subject(compared.in_world(), compared.request.pets)

    def _go_to(self, index: int) -> None:
        if self._shown:
            self._beside = self.ui.beside_button.checked = True
            self._show_beside(self._shown)
            self.views.go_to(self._shown.comparison.changes[index])

    def _want_beside(self, wanted: bool) -> None:
        self._beside = wanted
        self._update_soon()

    def _layout_changed(self, layout_id: int) -> None:
        if layout_id != LAYOUT_ID and self.views.compared:
            self.views.clear()
            self._want_beside(False)

    def _show_beside(self, compared: Compared | None) -> None:
        manager = slicer.app.layoutManager()
        if compared is self.views.compared:
            return
        if compared is None:
            self.views.clear()
            if manager.layout == LAYOUT_ID:
                manager.setLayout(self._layout_before)
            return
        if manager.layout != LAYOUT_ID:
            self._layout_before = manager.layout
            manager.setLayout(LAYOUT_ID)
            slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)  # the views take their sizes
        self.views.show(compared)
        self.views.go_to(compared.hottest())

    def _update(self) -> None:
        ui, session, request = self.ui, self.session, self.session.request
        if not self._active and session.was_compared:  # without a comparison all is emptied, which frees the scans
            return
        for selector, pet, box, tracer in zip(
            self._selectors, request.pets, self._tracer_boxes, request.tracers, strict=True
        ):
            with quiet(selector):
                selector.setCurrentNode(pet)
            box.currentIndex = _TRACERS.index(tracer)
        ui.register_box.currentIndex = REGISTRATIONS.index(request.register)
        compared, aligned = session.current(), session.aligned()
        running, reason = session.runner.progress is not None, session.why_not_start()
        stale = session.was_compared and not compared and not running
        enable_unless(ui.compare_button, reason)
        enable_unless(ui.beside_button, "" if aligned else _("Compare first."))
        ui.beside_button.checked = bool(aligned and self._beside)
        show_text(ui.hint_label, "" if compared or not self._active else _hint(request))
        warnings = (
            session.problem or ("" if running or None in request.pets else reason),
            _("The lesions, the scans or the choices have changed. Compare again.") if stale else "",
            *(comparison_text.notes(compared.comparison) if compared else ()),
        )
        show_text(ui.warning_label, "\n".join(filter(None, warnings)))
        if compared is not self._shown:
            self._show_result(compared)
        ui.result_box.visible = compared is not None
        self.report.offer(request.pets, compared, "" if compared else _("Compare first."))
        self._show_beside(aligned if self._active and self._beside else None)

    def _show_result(self, compared: Compared | None) -> None:
        self._list.show([], [])
        self._shown = compared
        found, ui = compared.comparison if compared else None, self.ui
        show_text(ui.response_label, comparison_text.response(found) if found else "")
        ui.checks_button.text, ui.checks_label.text = comparison_text.checks(found) if found else ("", "")
        if found:
            self._list.show(*comparison_text.changes(found))


def _hint(request: Request) -> str:
    how = _("To contour a scan or place its references, choose it as the PET above.")
    if None in request.pets:
        return _("Choose two PETs of one patient.") + " " + how
    first, second = (len(lesions.lesions_of(pet)) for pet in request.pets)
    return _("Lesions: {first} at baseline, {second} at follow-up.").format(first=first, second=second) + " " + how
