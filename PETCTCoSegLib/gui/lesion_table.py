"""The table of accepted lesions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from ..scene.contours import Color
from ..scene.lesion_list import LesionList, Row
from ..scene.lesions import StoredLesion
from ..scene.preview import format_ml
from .widgets import Deferred, enable_unless, load_ui, show_rows, warned_item, with_consent


class LesionTable:
    def __init__(self, lesions: LesionList, layout: Any, go_to: Callable[[StoredLesion], None]) -> None:
        self._lesions, self._go_to = lesions, go_to
        self._rows: list[Row] = []
        self._shown: list[Row] = []
        self.ui = ui = load_ui("Lesions", layout)
        self._table = table = ui.lesion_table
        table.verticalHeader().hide()
        table.horizontalHeader().highlightSections = False
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        table.connect("itemSelectionChanged()", self._update_buttons)
        table.connect("itemSelectionChanged()", self._jump)
        table.connect("cellClicked(int,int)", lambda _row, _column: self._jump())
        table.connect("cellChanged(int,int)", self._renamed)
        ui.redo_button.connect("clicked()", self._redo)
        ui.rename_button.connect("clicked()", lambda: table.editItem(table.item(table.currentRow(), 0)))
        ui.delete_button.connect("clicked()", lambda: with_consent(partial(lesions.delete, self._selected())))
        self._update_soon = Deferred(self._update, ui.form)
        lesions.session.changed.connect(self._update_soon)
        lesions.session.workspace.watcher.segments_changed.connect(self._update_soon)
        self._update()

    def _selected(self) -> Any:
        rows = self._table.selectionModel().selectedRows()
        return self._rows[rows[0].row()].lesion if rows else None

    def _jump(self) -> None:
        if lesion := self._selected():
            self._go_to(lesion)

    def _redo(self) -> None:
        self._jump()
        self._lesions.redo(self._selected())

    def _renamed(self, row: int, _column: int) -> None:
        self._shown = []  # a refused name must not stay in the cell
        self._lesions.rename(self._rows[row].lesion, self._table.item(row, 0).text())

    def _update(self) -> None:
        selected, self._rows = self._selected(), self._lesions.rows()
        show_rows(self._table, self._shown, self._rows, _items, lambda row: selected and row.lesion.id == selected.id)
        self._shown = self._rows
        self._update_buttons()

    def _update_buttons(self) -> None:
        reason = "" if self._selected() else _("Select a lesion in the list first.")
        enable_unless(self.ui.redo_button, reason or self._lesions.why_not_redo())
        enable_unless(self.ui.rename_button, reason)
        enable_unless(self.ui.delete_button, reason)


def _items(row: Row) -> list[Any]:
    sizes = map(_size_item, row.colors, (row.pet_ml, row.anatomy_ml))
    return [warned_item(row.name, row.name, row.warnings), *sizes]


def _size_item(color: Color | None, size_ml: float | None) -> Any:
    item = qt.QTableWidgetItem("" if size_ml is None else format_ml(size_ml))
    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
    if color is not None:
        item.setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*color))
    return item
