"""A list of lesions with a few figures each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import qt

from .widgets import as_tooltip, show_rows, warned_item


@dataclass(frozen=True)
class Row:
    key: object
    name: str
    warnings: tuple[str, ...]
    cells: tuple[tuple[str, str], ...]
    """The text and the tooltip of each."""


class FigureList:
    def __init__(self, table: Any, chosen: Callable[[int], None]) -> None:
        self._table = table
        self._rows: list[Row] = []
        self._columns: Sequence[tuple[str, str]] = ()
        table.verticalHeader().hide()
        table.verticalHeader().defaultSectionSize = table.fontMetrics().height() + 6
        table.horizontalHeader().highlightSections = False
        for signal in ("itemSelectionChanged()", "cellClicked(int,int)"):
            table.connect(signal, lambda *_arguments: chosen(self._selected()[0]) if self._selected() else None)

    def show(self, columns: Sequence[tuple[str, str]], rows: list[Row]) -> None:
        """Each column has a title and a tooltip."""
        table, selected = self._table, [self._rows[index].key for index in self._selected()]
        if (columns, rows) == (self._columns, self._rows):
            return
        if columns != self._columns:
            table.columnCount = len(columns)
            table.setHorizontalHeaderLabels([title for title, _tip in columns])
            for index, (_title, tip) in enumerate(columns):
                table.horizontalHeaderItem(index).setToolTip(tip)
        show_rows(table, self._rows, rows, _items, lambda row: row.key in selected)
        self._columns, self._rows = columns, rows
        table.resizeColumnsToContents()
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)

    def _selected(self) -> list[int]:
        return [index.row() for index in self._table.selectionModel().selectedRows()]


def _items(row: Row) -> list[Any]:
    items = [warned_item(row.name, row.name, row.warnings)]
    for text, tip in row.cells:
        items.append(qt.QTableWidgetItem(text))
        items[-1].setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
        items[-1].setToolTip(tip and as_tooltip(tip))
    return items
