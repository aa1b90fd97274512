"""The table of accepted lesions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..scene.lesion_list import LesionList, Row
from ..scene.lesions import StoredLesion
from ..scene.masks import Segment
from ..scene.preview import format_ml
from .widgets import Deferred, as_tooltip, enable_unless, load_ui, quiet, with_consent


class LesionTable:
    def __init__(self, lesions: LesionList, layout: Any, go_to: Callable[[StoredLesion], None]) -> None:
        self._lesions, self._go_to = lesions, go_to
        self._rows: list[Row] = []
        self._shown: list[tuple] | None = None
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
        self._shown = None  # a refused name must not stay in the cell
        self._lesions.rename(self._rows[row].lesion, self._table.item(row, 0).text())

    def _update(self) -> None:
        selected, self._rows = self._selected(), self._lesions.rows()
        shown = [
            (row, row.lesion.name, row.lesion.warnings, [segment.vtk.GetColor() for segment in row.lesion.segments])
            for row in self._rows
        ]
        if shown != self._shown:
            self._shown = shown
            with quiet(self._table) as table:
                table.clearSelection()
                table.rowCount = len(self._rows)
                for index, row in enumerate(self._rows):
                    table.setItem(index, 0, _name_item(row.lesion))
                    table.setItem(index, 1, _size_item(row.lesion.pet, row.pet_ml))
                    table.setItem(index, 2, _size_item(row.lesion.anatomy, row.anatomy_ml))
                    if selected and selected.id == row.lesion.id:
                        table.selectRow(index)
        self._update_buttons()

    def _update_buttons(self) -> None:
        reason = "" if self._selected() else _("Select a lesion in the list first.")
        enable_unless(self.ui.redo_button, reason or self._lesions.why_not_redo())
        enable_unless(self.ui.rename_button, reason)
        enable_unless(self.ui.delete_button, reason)


def _name_item(lesion: StoredLesion) -> Any:
    item = qt.QTableWidgetItem(lesion.name)
    item.setToolTip(as_tooltip("\n".join((lesion.name, *lesion.warnings))))
    if lesion.warnings:
        item.setIcon(slicer.app.style().standardIcon(qt.QStyle.SP_MessageBoxWarning))
    return item


def _size_item(segment: Segment | None, size_ml: float | None) -> Any:
    item = qt.QTableWidgetItem("" if size_ml is None else format_ml(size_ml))
    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
    if segment is not None:
        item.setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*segment.vtk.GetColor()))
    return item
