"""The button that saves a report."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..scene.reports import ReportSession, Subject, files_in
from .progress import ProgressRow
from .widgets import enable_unless, load_ui, show_text


class ReportControls:
    def __init__(self, subject: Callable[[], Subject], layout: Any) -> None:
        self.session = ReportSession()
        self._subject, self._folder = subject, slicer.app.defaultScenePath
        self._reason = ""
        self._of: object = None
        self._pets: object = None
        self.ui = ui = load_ui("Report", layout)
        self.progress = ProgressRow(self.session.runner, layout)
        ui.save_button.connect("clicked()", self._save)
        ui.open_button.connect("clicked()", self._open)
        self.session.changed.connect(self._update)
        self._update()

    def offer(self, pets: object, figures: object, why_not: str) -> None:
        """A report of earlier figures is no longer offered, and consent to name a patient holds for that one only."""
        if pets != self._pets:
            self.ui.identify_box.checked = False
        changed, self._pets, self._of, self._reason = figures is not self._of, pets, figures, why_not
        if changed:
            self.session.forget()
        self._update()

    def _save(self) -> None:
        title = _("Save the report in")
        if not (folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title, self._folder)):
            return
        self._folder, taken = folder, files_in(folder)
        if not taken or _may_replace(folder, taken):
            self.session.start(self._subject, folder, self.ui.identify_box.checked, overwrite=bool(taken))

    def _open(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self.session.page)))

    def _update(self) -> None:
        ui, session = self.ui, self.session
        enable_unless(ui.save_button, _("The report is being written.") if session.runner.progress else self._reason)
        ui.open_button.visible = session.page is not None
        show_text(ui.news_label, session.news)
        show_text(ui.problem_label, session.problem)


def _may_replace(folder: str, names: list[str]) -> bool:
    question = qt.QMessageBox(slicer.util.mainWindow())
    question.windowTitle = _("Replace the report?")
    question.icon = qt.QMessageBox.Warning
    question.textFormat = qt.Qt.PlainText
    question.text = _("{folder} already holds {names}. Replace them?").format(folder=folder, names=", ".join(names))
    question.standardButtons = qt.QMessageBox.Yes | qt.QMessageBox.Cancel
    question.setDefaultButton(qt.QMessageBox.Cancel)
    answer = question.exec_()
    question.deleteLater()
    return answer == qt.QMessageBox.Yes
