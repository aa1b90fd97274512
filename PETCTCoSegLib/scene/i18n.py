"""Translation of the messages in this package. The application that has a translator installs it."""

import sys
from collections.abc import Callable

_translators: list[Callable[[str, str], str]] = []


def install(translate: Callable[[str, str], str]) -> None:
    _translators[:] = [translate]


def tr(text: str) -> str:
    """As ``slicer.i18n.tr``, which the slicer-core wheels lack: the context is the caller's package and file."""
    context = ".".join(sys._getframe(1).f_globals["__name__"].split(".")[-2:])
    return _translators[0](context, text) if _translators else text
