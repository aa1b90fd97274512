"""Tables as CSV: written so that a spreadsheet runs nothing, and read as spreadsheets save them."""

import csv
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError

MAX_TABLE_BYTES = 64 * 2**20
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_GROUPING = "'\u2019 \u202f"


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Fractional numbers get six significant digits, and ``None`` an empty cell."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_cell, row) for row in (header, *rows))


def write_records(path: Path, columns: Sequence[str], records: Iterable[Mapping[str, object]]) -> None:
    write_table(path, columns, ([record.get(column) for column in columns] for record in records))


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.

    One that splits cells at semicolons or tabs ignores our quotes, so those begin a cell too.
    """
    return "".join(f"'{part}" if _FORMULA.match(part) else part for part in re.split(r"(?<=[;\t\r\n])", cell))


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return f"{value:.6g}" if np.isfinite(value) else None
    return as_text(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Line:
    """One row of a table that was read. An empty cell is absent."""

    number: int
    cells: dict[str, str]
    table: Path
    decimal_marks: str
    """Those that the table is seen to use: one, or none or both where it does not tell."""

    def __str__(self) -> str:
        return f"Line {self.number} of {self.table.name}"

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise InputError(f"{self} has no {column}. Fill it in.")
        return self.cells[column]

    def path(self, column: str) -> Path:
        """Relative to the table. pathlib would raise at a name that begins with ~ and is no user's."""
        return self.table.absolute().parent / os.path.expanduser(self.text(column))  # noqa: PTH111

    def real(self, column: str) -> float:
        text = self.text(column)
        mark = _decimal_mark(text) or self.decimal_marks
        if len(mark) != 1 and re.search("[.,]", text):
            raise InputError(
                f"{self}: the {column} {text} may have a decimal mark or a thousands separator. "
                "Use one decimal mark throughout, and no separator."
            )
        mark = mark[:1] or "."
        grouping = "[" + _GROUPING + ",.".replace(mark, "") + "]"
        plain = text.replace("\u2212", "-")
        if not re.fullmatch(
            rf"[+-]?(?=\D?\d)(\d*|\d{{1,3}}({grouping}\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d\d?)?", plain
        ):
            raise InputError(f"{self}: the {column} must be a number, but is {text}.")
        return float(re.sub(grouping, "", plain).replace(mark, "."))


def read_table(path: Path, required: Sequence[str], numeric: Collection[str] = ()) -> tuple[list[str], list[Line]]:
    """The columns, spelled like ``weight_kg`` but without "mm", and the rows below them that are not empty."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than the {MAX_TABLE_BYTES // 2**20} MiB that a table may have.")
        text = path.read_text(encoding="utf-8-sig").replace("\u00a0", " ")
        delimiter, columns, rows = _split(text, required, path)
    except UnicodeError as error:
        raise InputError(f'The table {path} is not in UTF-8. Save it as "CSV UTF-8".') from error
    except (OSError, csv.Error) as error:
        raise InputError(f"Cannot read the table {path}: {error}. Give a file saved as CSV in UTF-8.") from error
    filled = []
    for number, row in rows:
        if any(row[len(columns) :]):
            raise InputError(
                f"Line {number} of {path} has more cells than the header. Quote cells that hold a {delimiter!r}."
            )
        cells = {column: cell for column, cell in zip(columns, row, strict=False) if cell and column}
        if cells:
            filled.append((number, cells))
    marks = {_decimal_mark(cells[column]) for _, cells in filled for column in numeric if column in cells} - {""}
    # Spreadsheets use semicolons where the decimal mark is a comma.
    used = {mark for _, cells in filled for column in numeric for mark in ".," if mark in cells.get(column, "")}
    marks = marks or (used if used == {"," if delimiter == ";" else "."} else set())
    return [name for name in columns if name], [Line(number, cells, path, "".join(marks)) for number, cells in filled]


def unused_columns(columns: Iterable[str], is_known: Callable[[str], object]) -> tuple[str, ...]:
    """A note, if there are any: one of them may be misspelt."""
    unused = [column for column in columns if not is_known(column)]
    return (f"These columns are not used: {', '.join(unused)}.",) if unused else ()


def _split(text: str, required: Sequence[str], path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The header is the first line that names the required columns, so that a title may stand above it."""
    lines = io.StringIO(text).readlines()
    for index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            columns = list(map(_column, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])))
            if not set(required) <= set(columns):
                continue
            if twice := [name for name in columns if name and columns.count(name) > 1]:
                raise InputError(f"{path} has the column {twice[0]} twice. Remove one.")
            reader = csv.reader(lines[index + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
            return delimiter, columns, [(index + 1 + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    raise InputError(f"The first line of {path} must name each column once: {','.join(required)}.")


def _column(name: str) -> str:
    return re.sub(r"[\s_()\[\]-]+", "_", name.casefold()).strip("_").removesuffix("_mm")


def _decimal_mark(number: str) -> str:
    """Empty where the number has none, or reads like 1,234."""
    marks = re.findall("[.,]", number)
    if not marks or re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", number):
        return ""
    return marks[-1] if marks.count(marks[-1]) == 1 else ""
