"""Keeping libraries' own output from the terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path


@contextmanager
def native_errors_hidden() -> Iterator[None]:
    """ITK's readers print their own lines about a damaged file, beside the exception that becomes our one line."""
    ours = os.dup(2)
    with Path(os.devnull).open("w") as nowhere, os.fdopen(ours, "w") as python_errors, redirect_stderr(python_errors):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(ours, 2)
