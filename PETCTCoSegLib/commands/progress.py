"""Progress of long commands."""

import sys


class StepPrinter:
    """Prints each step once, to standard error."""

    def __init__(self) -> None:
        self._last = ""

    def __call__(self, share: float, step: str) -> None:
        if step != self._last:
            print(f"{step} ...", file=sys.stderr)
        self._last = step
