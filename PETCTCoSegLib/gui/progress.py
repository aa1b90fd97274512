"""Keeps a runner's job going, and shows its progress and Cancel once it has lasted a moment."""

import time
from collections.abc import Callable
from typing import Any

import qt

from ..scene.jobs import Runner
from .widgets import load_ui

SHOW_AFTER_S = 0.5
FIRST_WAIT_S, WAIT_S = 0.15, 0.02  # quick work ends before the views are drawn for the first time


class Pacer:
    """Gives a runner's thread its turns, between those of the window, for as long as a widget lives."""

    def __init__(self, runner: Runner, widget: Any) -> None:
        self._runner = runner
        self._timer = qt.QTimer(widget)
        self._timer.connect("timeout()", self._tick)
        runner.started.connect(self._start)

    def _start(self) -> None:
        self._timer.start(0)

    def _tick(self) -> None:
        self._poll(WAIT_S)

    def _poll(self, wait_s: float) -> None:
        self._runner.poll(wait_s)
        if not self._runner.working:
            self._timer.stop()


class ProgressRow(Pacer):
    """While ``is_live``, the user is moving something, and the window never waits for more than one turn."""

    def __init__(self, runner: Runner, layout: Any, is_live: Callable[[], bool] = lambda: False) -> None:
        self._is_live = is_live
        self._started_s = 0.0
        self.ui = load_ui("Progress", layout)
        self.ui.form.hide()
        self.ui.stop_button.connect("clicked()", runner.cancel)
        super().__init__(runner, self.ui.form)

    def _start(self) -> None:
        self._started_s = time.monotonic()
        super()._start()

    def _tick(self) -> None:
        self._poll(WAIT_S if self._is_live() else max(WAIT_S, self._started_s + FIRST_WAIT_S - time.monotonic()))
        progress = self._runner.progress
        self.ui.form.visible = progress is not None and time.monotonic() - self._started_s > SHOW_AFTER_S
        if progress is not None:
            self.ui.progress_label.text = progress.text
            self.ui.progress_bar.maximum = 0 if progress.fraction is None else 100
            self.ui.progress_bar.value = round(100 * (progress.fraction or 0))
