"""Saving a report: for the console at once, and for a page in the background."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..followup.comparison import Comparison
from ..measure.patient import Measurements
from ..reporting import REPORT_FILES, ReportOptions, save_report
from .events import Signal
from .i18n import tr as _
from .jobs import Progress, Runner, Task
from .nodes import Node


@dataclass(frozen=True)
class Subject:
    """What a report is of."""

    found: Measurements | Comparison
    pets: tuple[Node, ...] = ()


def files_in(folder: str | os.PathLike[str]) -> list[str]:
    """Those that a report would replace."""
    return [name for name in REPORT_FILES if os.path.lexists(Path(folder, name))]


def report_task(subject: Subject, folder: str | os.PathLike[str], identify: bool, case: str, overwrite: bool) -> Task:
    """Its result is the files, the report first. A node's name may hold the patient's."""
    names = " and ".join(pet.GetName() or "" for pet in subject.pets) if identify else ""
    options = ReportOptions(case or names, identify)

    def work(progress: Progress) -> tuple[Path, ...]:
        return save_report(
            subject.found, folder, report=options, overwrite=overwrite, before_publishing=progress.report
        )

    return Task(_("Writing the report"), work, lambda written: written)


class ReportSession:
    """Bad input never raises here: it ends in ``problem``."""

    def __init__(self) -> None:
        self.runner = Runner()
        self.changed = Signal()
        self.news = self.problem = ""
        self.page: Path | None = None

    def start(self, subject: Callable[[], Subject], folder: str, identify: bool, overwrite: bool) -> None:
        def done(files: tuple[Path, ...]) -> None:
            news = _("The report and its tables were written at {time:%H:%M} to {folder}")
            self._tell(news.format(time=datetime.now(), folder=folder), page=files[0])

        self.forget()
        self.runner.start_task(
            lambda: report_task(subject(), folder, identify, "", overwrite),
            done,
            lambda why: self._tell(problem=_("No report was saved. {why}").format(why=why)),
        )
        self.changed.emit()

    def forget(self) -> None:
        """What was said of one report must not stand beside other figures."""
        self._tell()

    def _tell(self, news: str = "", problem: str = "", page: Path | None = None) -> None:
        self.news, self.problem, self.page = news, problem, page
        self.changed.emit()
