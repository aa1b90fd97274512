"""Keeps a runner's job going, and shows its progress and Cancel once it has lasted a moment."""

import time
from typing import Any

import qt

from ..scene.jobs import Runner
from .widgets import load_ui

SHOW_AFTER_S = 0.5
FIRST_WAIT_S, WAIT_S = 0.15, 0.03  # quick work ends before the views are drawn for the first time


class ProgressRow:
    def __init__(self, runner: Runner, layout: Any) -> None:
        self._runner = runner
        self._started_s = 0.0
        self.ui = load_ui("Progress", layout)
        self.ui.form.hide()
        self.ui.stop_button.connect("clicked()", runner.cancel)
        self._timer = qt.QTimer(self.ui.form)
        self._timer.connect("timeout()", self._tick)
        runner.started.connect(self._start)

    def _start(self) -> None:
        self._started_s = time.monotonic()
        self._timer.start(0)

    def _tick(self) -> None:
        self._runner.poll(max(WAIT_S, self._started_s + FIRST_WAIT_S - time.monotonic()))
        progress = self._runner.progress
        self.ui.form.visible = progress is not None and time.monotonic() - self._started_s > SHOW_AFTER_S
        if progress is None:
            self._timer.stop()
            return
        self.ui.progress_label.text = progress.text
        self.ui.progress_bar.maximum = 0 if progress.fraction is None else 100
        self.ui.progress_bar.value = round(100 * (progress.fraction or 0))
