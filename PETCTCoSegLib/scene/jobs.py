"""The one way to run long work: on a thread, with progress and Cancel. The work must not touch a node or a widget."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from ..errors import InputError
from .events import Signal
from .i18n import tr as _


class Progress:
    """Handed to the work, which calls :meth:`report` between its steps."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fraction: float | None = None
        self.cancelled = threading.Event()
        self._committed = False
        self._lock = threading.Lock()

    def report(self, fraction: float | None = None, text: str | None = None) -> None:
        """Ends the work, by raising, once it is cancelled."""
        if self.cancelled.is_set():
            raise CancelledError
        self.fraction, self.text = fraction, text or self.text

    def commit(self) -> None:
        """The last report, before a step that cannot be taken back. Cancel does nothing after it."""
        with self._lock:
            self.report(self.fraction)
            self._committed = True

    def cancel(self) -> bool:
        """Whether it came in time."""
        with self._lock:
            if not self._committed:
                self.cancelled.set()
            return not self._committed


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
        self._dropped: list[Future] = []
        _runners.add(self)

    @property
    def progress(self) -> Progress | None:
        """None while idle."""
        return self._job.progress if self._job else None

    @property
    def working(self) -> bool:
        """Also while dropped work winds down, which may have a process to end or files to remove. Poll meanwhile."""
        return self._job is not None or not all(future.done() for future in self._dropped)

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
        job, self._job = self._job, None
        if job:
            job.progress.cancel()
            if job.future and not job.future.cancel():
                self._dropped.append(job.future)

    def cancel(self) -> None:
        if (job := self._job) and job.progress.cancel():
            self.drop()
            job.failed(_("Cancelled."))

    def poll(self, wait_s: float | None = 0.0) -> None:
        """Waiting here is what lets the work run: Qt keeps Python's lock while it idles."""
        job = self._job
        self._dropped = list(wait(self._dropped, 0 if job else wait_s).not_done)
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
        elif isinstance(error, OSError) and error.strerror:
            job.failed(_("A file could not be read or written: {why}.").format(why=error.strerror))
        elif isinstance(error, MemoryError):
            job.failed(_("There is not enough memory for this. Close other scans or programs, and try again."))
        else:
            job.failed(_("This failed unexpectedly: {error!r}. The error log says where.").format(error=error))
            # Slicer logs what is raised, and the error's own words may quote a patient's path or header.
            raise RuntimeError(f"{type(error).__name__} in the background").with_traceback(error.__traceback__)


_runners: WeakSet[Runner] = WeakSet()


def end_all() -> None:
    """Before Slicer quits, which would otherwise wait for each job to run its course."""
    runners = list(_runners)
    for runner in runners:
        runner.drop()
    for runner in runners:
        runner.poll(None)
