"""Tables of figures, as CSV."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Fractional numbers get six significant digits, and ``None`` an empty cell."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(
            [f"{cell:.6g}" if isinstance(cell, float | np.floating) else cell for cell in row] for row in rows
        )
