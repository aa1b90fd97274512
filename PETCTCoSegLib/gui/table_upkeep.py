"""Refreshes the table nodes once the edits pause, in whichever module they are made."""

from typing import Any

import qt

from ..scene.figure_tables import FigureTables

_PAUSE_MS = 150  # so that the views are drawn first, and a drag is not measured at every step


def keep_up(tables: FigureTables, owner: Any) -> None:
    """For as long as the widget ``owner`` lives."""
    timer = qt.QTimer(owner)
    timer.setSingleShot(True)
    timer.connect("timeout()", tables.refresh)
    tables.outdated.connect(lambda: timer and timer.start(_PAUSE_MS))  # false once Qt has destroyed it
    timer.start(_PAUSE_MS)
