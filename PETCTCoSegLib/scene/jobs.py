"""The one way to run long work: on a thread, with progress and Cancel. The work must not touch a node or a widget."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .events import Signal
from .i18n import tr as _


class Progress:
    """Handed to the work, which calls :meth:`report` between its steps."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fraction: float | None = None
        self.cancelled = threading.Event()

    def report(self, fraction: float | None = None, text: str | None = None) -> None:
        """Ends the work, by raising, once it is cancelled."""
        if self.cancelled.is_set():
            raise CancelledError
        self.fraction, self.text = fraction, text or self.text


@dataclass(frozen=True)
class Task:
    """Work that has read its nodes already. ``finish`` writes its result to the scene, on the main thread."""

    text: str
    work: Callable[[Progress], Any]
    finish: Callable[[Any], Any]

    def run(self) -> Any:
        """At once, for the console."""
        return self.finish(self.work(Progress(self.text)))


@dataclass
class _Job:
    work: Callable[[Progress], Any]
    progress: Progress
    done: Callable[[Any], None]
    failed: Callable[[str], None]
    future: Future | None = None


class Runner:
    """Runs one job at a time. Its callbacks run in :meth:`poll`, on the thread that calls that."""

    def __init__(self) -> None:
        self.started = Signal()
        self._thread = ThreadPoolExecutor(1, "PETCTCoSeg")
        self._job: _Job | None = None

    @property
    def progress(self) -> Progress | None:
        """None while idle."""
        return self._job.progress if self._job else None

    def start(
        self, text: str, work: Callable[[Progress], Any], done: Callable[[Any], None], failed: Callable[[str], None]
    ) -> None:
        """Takes the place of the running job. ``failed`` is given the reason, as a sentence for the user."""
        self.drop()
        self._job = _Job(work, Progress(text), done, failed)
        self.started.emit()

    def start_task(self, make: Callable[[], Task], done: Callable[[Any], None], failed: Callable[[str], None]) -> None:
        """Bad input goes to ``failed`` whether it shows before, during or after the work."""

        def finish(outcome: Any) -> None:
            try:
                result = task.finish(outcome)
            except InputError as error:
                failed(str(error))
            else:
                done(result)

        try:
            task = make()
        except InputError as error:
            failed(str(error))
        else:
            self.start(task.text, task.work, finish, failed)

    def drop(self) -> None:
        """Forget the job at once. Its work ends at its next report, and neither callback is called."""
        if self._job:
            self._job.progress.cancelled.set()
            if self._job.future:
                self._job.future.cancel()
            self._job = None

    def cancel(self) -> None:
        if job := self._job:
            self.drop()
            job.failed(_("Cancelled."))

    def poll(self, wait_s: float | None = 0.0) -> None:
        """Waiting here is what lets the work run: Qt keeps Python's lock while it idles."""
        job = self._job
        if job is None:
            return
        # Not before the first poll: while the work runs, each call to VTK or Qt has to win that lock back.
        job.future = job.future or self._thread.submit(job.work, job.progress)
        if not wait([job.future], wait_s).done:
            return
        self._job = None
        error = job.future.exception()
        if error is None:
            job.done(job.future.result())
        elif isinstance(error, InputError):
            job.failed(str(error))
        else:
            job.failed(_("This failed unexpectedly: {error!r}. The error log has the details.").format(error=error))
            raise error
