"""The button that exports the segments as DICOM."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..scene.export_session import ExportSession
from ..scene.session import Session
from .progress import ProgressRow
from .widgets import Deferred, enable_unless, load_ui, scroll_to, show_text


class ExportControls:
    def __init__(self, session: Session, layout: Any) -> None:
        self.export = ExportSession(session)
        self._folder = slicer.app.defaultScenePath
        self.ui = ui = load_ui("Export", layout)
        self.progress = ProgressRow(self.export.runner, layout)
        ui.export_button.connect("clicked()", self._export)
        self._update_soon = Deferred(self._update, ui.form)
        self._scroll_soon = qt.QTimer(ui.form)  # once the labels have their sizes
        self._scroll_soon.setSingleShot(True)
        self._scroll_soon.connect("timeout()", lambda: scroll_to(ui.form))
        for signal in (self.export.changed, session.workspace.watcher.segments_changed):
            signal.connect(self._update_soon)
        self._update()

    def _export(self) -> None:
        title = _("Export into a new folder in")
        if folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title, self._folder):
            self._folder = folder
            self.export.start(folder, self.ui.margin_box.value, self.ui.names_box.checked)

    def _update(self) -> None:
        enable_unless(self.ui.export_button, self.export.why_not())
        outcome = self.export.news, self.export.problem
        if any(outcome) and outcome != (self.ui.news_label.text, self.ui.problem_label.text):
            self._scroll_soon.start(50)
        show_text(self.ui.news_label, self.export.news)
        show_text(self.ui.problem_label, self.export.problem)
