"""The panel's export: in the background, into a new folder, with its outcome kept for the user to read."""

import itertools
from datetime import datetime
from pathlib import Path

from ..errors import InputError
from ..exporting import Export
from . import export, export_list
from .events import Signal
from .i18n import tr as _
from .jobs import Runner, Task
from .session import Session


class ExportSession:
    def __init__(self, session: Session) -> None:
        self.runner = Runner()
        self.changed = Signal()
        self.news = self.problem = ""
        self._session = session
        self._pet = session.pet
        session.changed.connect(self._session_changed)

    def why_not(self) -> str:
        session = self._session
        if session.pet is None:
            return session.why_not_seed()
        if self.runner.progress is not None:
            return _("The export is running.")
        if reason := export.why_not_export(session.workspace, session.pet, session.anatomy):
            return reason
        if session.recipe.prompt is not None:
            return _("Accept or cancel the preview first.")
        return "" if export_list.segments_on(session.pet, session.anatomy) else _("Contour a lesion first.")

    def start(self, parent_folder: str, margin_mm: float, tg263_names: bool) -> None:
        session, folder = self._session, _new_folder(Path(parent_folder))

        def task() -> Task:
            if reason := self.why_not():
                raise InputError(reason)
            options = export.ExportOptions(margin_mm, tg263_names)
            return export.export_task(session.workspace, session.pet, session.anatomy, folder, options)

        def done(result: Export) -> None:
            news = _("RTSTRUCT and SEG were written at {time:%H:%M} to {folder}")
            self._tell(news.format(time=datetime.now(), folder=folder), "\n".join(result.warnings))

        self.news = self.problem = ""
        self.runner.start_task(task, done, lambda why: self._tell("", _("Nothing was exported. {why}").format(why=why)))
        self.changed.emit()

    def _tell(self, news: str, problem: str) -> None:
        self.news, self.problem = news, problem
        self.changed.emit()

    def _session_changed(self) -> None:
        """What was said of one patient's export must not stand beside another's lesions, or beside new ones."""
        if self._session.pet is not self._pet or self._session.recipe.prompt is not None:
            self._pet = self._session.pet
            self.news = self.problem = ""
        self.changed.emit()


def _new_folder(parent: Path) -> Path:
    """So that no export replaces an earlier one."""
    stem = f"contours-{datetime.now():%Y%m%d-%H%M}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(parent / name for name in names if not (parent / name).exists())
