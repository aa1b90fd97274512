"""Keeping patients out of messages and logs."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pydicom import Dataset, config

_NAMING = ("PatientName", "PatientID", "PatientBirthDate", "AccessionNumber")
_LONGEST_TEXT = 64


class _Silence:
    """The settings belong to the process, so the first thread to come changes them and the last to go restores them."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def enter(self) -> None:
        with self._lock:
            self._users += 1
            if self._users > 1:
                return
            self._undo.enter_context(config.disable_value_validation())
            self._undo.enter_context(warnings.catch_warnings(action="ignore", category=UserWarning))
            for logger in map(logging.getLogger, ("pydicom", "highdicom")):
                self._undo.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_silence = _Silence()


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom and highdicom both warn of irregular values and log them, quoting the patient's data."""
    _silence.enter()
    try:
        yield
    finally:
        _silence.leave()


def quotable(text: str, header: Dataset) -> str:
    """Free text of a header without the patient's name and numbers. A damaged length makes it run into other values."""
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        return "(damaged)"
    values = [str(header.get(keyword) or "") for keyword in _NAMING]
    words = {word for word in (*re.split(r"[\^=,\s]+", values[0]), *values[1:]) if len(word) > 2}
    for word in sorted(words, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W\d_]){re.escape(word)}(?![^\W\d_])", "***", text, flags=re.IGNORECASE)
    return text
