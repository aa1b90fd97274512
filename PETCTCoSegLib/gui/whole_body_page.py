"""The page on which all lesions of a whole-body scan are found at once, and reviewed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from ..errors import InputError
from ..scene import display, volumes
from ..scene.detection import summary_of
from ..scene.lesions import StoredLesion
from ..scene.preview import format_ml
from ..scene.tools import Tools
from ..scene.whole_body import Row, WholeBody
from .detector_choices import DetectorChoices
from .progress import ProgressRow
from .views import SlicePointers
from .widgets import Deferred, enable_unless, load_ui, quiet, show_rows, show_text, warned_item

if TYPE_CHECKING:
    from .panel import Panel


class WholeBodyPage:
    def __init__(self, panel: "Panel") -> None:
        self.title = _("Whole body")
        self.widget = qt.QWidget()
        self._panel, self._session, self._active = panel, panel.session, False
        self._pet: Any = None
        self.body = body = WholeBody(panel.lesions)
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        self.ui = ui = load_ui("WholeBody", layout)
        self._update_soon = Deferred(self._update, ui.form)
        self.progress = ProgressRow(body.runner, ui.progress_holder.layout())
        self._choices = DetectorChoices(ui)
        self._pointers = SlicePointers(Tools(panel.session))
        self.lesions = _Table(ui.lesion_table, _("Lesion"), self._go_to)
        self.set_aside = _Table(ui.set_aside_table, _("Reason"), self._go_to)
        ui.find_button.connect("clicked()", self._search)
        ui.add_button.connect("toggled(bool)", lambda _adding: self._update_soon())
        ui.remove_button.connect("clicked()", lambda: body.remove(self.lesions.selected))
        ui.restore_button.connect("clicked()", lambda: body.restore(self.set_aside.selected))
        ui.refine_button.connect("clicked()", self._refine)
        ui.undo_button.connect("clicked()", self._undo)
        panel.views.more_outlines.append(body.set_aside_node)
        watcher = panel.workspace.watcher
        for signal in (panel.session.changed, watcher.segments_changed, watcher.volume_edited, watcher.volume_moved):
            signal.connect(self._update_soon)

    def set_active(self, active: bool) -> None:
        self._active = active
        if not active:
            self.ui.add_button.checked = False
            self._pointers.enable(False)
            self.body.show_only(None)
        self._update_soon()

    def _search(self) -> None:
        try:
            choices = self._choices.ask()
        except InputError as error:
            self._session.tell(problem=str(error))
            return
        self._panel.views.stop()
        self.body.search(**choices)

    def _undo(self) -> None:
        """Taking back an added lesion reopens its preview, which this page has no use for."""
        self.ui.add_button.checked = False
        self._session.undo()
        if self._session.recipe.prompt and self._session.draft.replaces is None:
            self._session.undo()

    def _refine(self) -> None:
        self._panel.lesions.redo(self.lesions.selected)
        if self._session.draft.replaces:
            self._panel.tabs.currentIndex = 0

    def _go_to(self, table: "_Table", lesion: StoredLesion) -> None:
        (self.set_aside if table is self.lesions else self.lesions).deselect()
        self.body.show_only(lesion)
        if place := self._panel.lesions.locate(lesion):
            display.jump(self._panel.workspace.scene, place.world_ras, pan=True)
            self._panel.views.reading.look_at(place)
        self._update_soon()

    def _update(self) -> None:
        session, body, ui = self._session, self.body, self.ui
        if session.pet is not self._pet:  # a stated tracer belongs to one scan
            self._pet, ui.tracer_box.currentIndex = session.pet, 0
        if not self._active and session.pet is not None:  # without a PET the lists are emptied, which frees the scans
            return
        if ui.add_button.checked:
            body.accept_click()
        self._pointers.enable(ui.add_button.checked)
        is_suv = session.pet is not None and volumes.pet_units(session.pet) == "SUVbw"
        lesions, spots = body.lesion_rows(), body.set_aside_rows()
        self.lesions.show(lesions, is_suv)
        self.set_aside.show(spots, is_suv)
        total = _("Total tumour volume: <b>{size} mL</b> · Lesions: {count}")
        ui.total_label.text = total.format(size=format_ml(body.total_ml()), count=len(lesions))
        ui.set_aside_label.text = _("Set aside, and not counted: {count}").format(count=len(spots))
        summary, sure = summary_of(session.pet) if session.pet else ("", True)
        hint = _("Click a lesion in a slice view to add it.") if ui.add_button.checked else ""
        _show(ui.news_label, summary if sure else "", hint or session.news)
        _show(ui.warning_label, "" if sure else summary, session.problem)
        reason = body.why_not_change()
        enable_unless(ui.find_button, reason)
        enable_unless(ui.add_button, "" if ui.add_button.checked else reason)
        for button, table in (
            (ui.remove_button, self.lesions),
            (ui.refine_button, self.lesions),
            (ui.restore_button, self.set_aside),
        ):
            enable_unless(button, reason or ("" if table.selected else _("Select a row in the list first.")))
        enable_unless(ui.undo_button, reason or session.why_not_undo())


def _show(label: Any, *lines: str) -> None:
    show_text(label, "\n".join(filter(None, lines)))


class _Table:
    def __init__(self, table: Any, title: str, chosen: Callable[["_Table", StoredLesion], None]) -> None:
        self._table, self._title = table, title
        self._rows: list[Row] = []
        self._is_suv: bool | None = None
        table.columnCount = 4
        table.verticalHeader().hide()
        table.verticalHeader().defaultSectionSize = table.fontMetrics().height() + 6
        table.horizontalHeader().highlightSections = False
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        for signal in ("itemSelectionChanged()", "cellClicked(int,int)"):
            table.connect(signal, lambda *_arguments: chosen(self, self.selected) if self.selected else None)

    @property
    def selected(self) -> Any:
        rows = self._table.selectionModel().selectedRows()
        return self._rows[rows[0].row()].lesion if rows else None

    def deselect(self) -> None:
        with quiet(self._table) as table:
            table.clearSelection()

    def show(self, rows: list[Row], is_suv: bool) -> None:
        if is_suv != self._is_suv:
            self._is_suv = is_suv
            uptake = (_("SUVmax"), _("TLG, g")) if is_suv else (_("Max, not SUV"), _("Burden"))
            self._table.setHorizontalHeaderLabels([self._title, _("mL"), *uptake])
            self._table.horizontalHeaderItem(3).setToolTip(_("The volume times the mean uptake."))
        selected, shown, self._rows = self.selected, self._rows, rows
        show_rows(self._table, shown, rows, _items, lambda row: row.lesion == selected)


def _items(row: Row) -> list[Any]:
    figures = [qt.QTableWidgetItem(format_ml(value)) for value in (row.volume_ml, row.peak, row.burden)]
    for figure in figures:
        figure.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
    return [warned_item(row.name, row.lesion.name, row.warnings), *figures]
