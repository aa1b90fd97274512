"""Small helpers for widgets."""

import html
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from ..scene.lesions import EditedError
from .resources import resource


def load_ui(name: str, layout: Any) -> Any:
    """Add a .ui file's form to a layout, and return its widgets by name. ``form`` is the whole."""
    form = slicer.util.loadUI(resource("UI", f"{name}.ui"))
    layout.addWidget(form)
    widgets = slicer.util.childWidgetVariables(form)
    widgets.form = form
    return widgets


def enable_unless(widget: Any, reason: str) -> None:
    """A disabled widget's tooltip says why."""
    if widget.property("purpose") is None:
        widget.setProperty("purpose", widget.toolTip)
    if reason and widget.hasFocus():
        widget.clearFocus()  # or Qt passes it on to a field, which would swallow Enter and Ctrl+Z
    widget.enabled = not reason
    widget.toolTip = reason or widget.property("purpose")


def show_text(label: Any, text: str) -> None:
    """An empty label takes no room."""
    label.text, label.visible = text, bool(text)


def scroll_to(widget: Any) -> None:
    area = widget.parent()
    while area is not None and not area.inherits("QScrollArea"):
        area = area.parent()
    if area is not None:
        area.ensureWidgetVisible(widget)


def as_tooltip(text: str) -> str:
    """Qt would take markup in the user's text for its own."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>"


def warned_item(text: str, title: str, warnings: Sequence[str]) -> Any:
    """A table's cell, with a sign if there are warnings. Its tooltip holds the title and those."""
    item = qt.QTableWidgetItem(text)
    item.setToolTip(as_tooltip("\n".join((title, *warnings))))
    if warnings:
        item.setIcon(slicer.app.style().standardIcon(qt.QStyle.SP_MessageBoxWarning))
    return item


def show_rows(
    table: Any, shown: Sequence, rows: Sequence, items_of: Callable[[Any], list], is_selected: Callable[[Any], object]
) -> None:
    """Bring a table from the rows that it shows to others, rewriting only those between the equal ends."""
    if shown == rows and table.rowCount == len(rows):
        return
    first = _equal_at_start(shown, rows)
    last = _equal_at_start(shown[first:][::-1], rows[first:][::-1])
    with quiet(table):
        table.clearSelection()
        while table.rowCount != len(rows):
            (table.insertRow if table.rowCount < len(rows) else table.removeRow)(first)
        for index, row in enumerate(rows):
            for column, item in enumerate(items_of(row) if first <= index < len(rows) - last else ()):
                table.setItem(index, column, item)
            if is_selected(row):
                table.selectRow(index)


def _equal_at_start(a: Sequence, b: Sequence) -> int:
    return next(
        (index for index, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b))
    )


@contextmanager
def quiet(widget: Any) -> Iterator[Any]:
    """Show the model's state without it coming back as the user's choice."""
    was_blocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(was_blocked)


def with_consent(action: Callable[[bool], None]) -> None:
    """Run ``action(discard_edits)``, asking first if it would discard the user's own edits."""

    try:
        action(False)
    except EditedError as error:
        question = ctk.ctkMessageBox(slicer.util.mainWindow())
        question.windowTitle = _("Discard the edits?")
        question.icon = qt.QMessageBox.Warning
        question.textFormat = qt.Qt.PlainText
        question.text = str(error)
        question.standardButtons = qt.QMessageBox.Discard | qt.QMessageBox.Cancel
        question.setDefaultButton(qt.QMessageBox.Cancel)
        answer = question.exec_()
        question.deleteLater()
        if answer == qt.QMessageBox.Discard:
            action(True)


class Deferred:
    """Runs a function once after a burst of events, for as long as a widget lives."""

    def __init__(self, function: Callable[[], None], widget: Any) -> None:
        self._timer = qt.QTimer(widget)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", function)

    def __call__(self, *_arguments: object) -> None:
        if self._timer:  # false once Qt has destroyed it
            self._timer.start(0)


class Shortcuts:
    """Keys for the whole window, which give way while the user types in a field."""

    _FIELDS = ("QLineEdit", "QAbstractSpinBox", "QTextEdit", "QPlainTextEdit")

    def __init__(self, actions: dict[str, Callable[[], None]]) -> None:
        self._wanted = False
        self._shortcuts = []
        for keys, action in actions.items():
            shortcut = qt.QShortcut(qt.QKeySequence(keys), slicer.util.mainWindow())
            shortcut.connect("activated()", action)
            shortcut.enabled = False
            self._shortcuts.append(shortcut)

    def enable(self, wanted: bool) -> None:
        if wanted != self._wanted:
            (slicer.app.connect if wanted else slicer.app.disconnect)("focusChanged(QWidget*,QWidget*)", self._update)
            self._wanted = wanted
            self._update(None, qt.QApplication.focusWidget())

    def _update(self, _before: Any, focused: Any) -> None:
        typing = focused is not None and any(map(focused.inherits, self._FIELDS))
        for shortcut in self._shortcuts:
            shortcut.enabled = self._wanted and not typing
