"""The table of cases. A fault of the whole table is an error; that of one case stays with the case."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from ..errors import InputError
from ..image.uptake import PLAUSIBLE, SuvInputs
from ..io.tables import Line, read_table, unused_columns
from ..lesion.prompts import Click, Point, Prompt, Spheres, as_point
from ..lesion.several import MAX_LESIONS

SUMMARY = "summary.csv"
_POINTS = {name: tuple(f"{name}_{axis}".lstrip("_") for axis in "ras") for name in ("", "liver", "blood_pool")}
_PROMPT = (*_POINTS[""], "inner", "outer")
_NUMERIC = (*_PROMPT, *_POINTS["liver"], *_POINTS["blood_pool"], *PLAUSIBLE)
_FOR_LOAD = ("pet_units", "register", "pet_series", "anatomy_series")
_KNOWN = {"id", "pet", "anatomy", *_NUMERIC, *_FOR_LOAD, *vars(SuvInputs())}
_MISNAMED = {"x": "r", "y": "a", "z": "s", "r_cm": "r", "ct": "anatomy", "mr": "anatomy", "mri": "anatomy"}
_LONGEST_ID_BYTES = 200


@dataclass(frozen=True)
class Case:
    id: str
    pet: Path
    anatomy: Path | None
    prompts: tuple[Prompt, ...]
    """None of them means a search of the whole body."""
    load_options: dict[str, Any]
    liver_ras: Point | None
    blood_pool_ras: Point | None


@dataclass(frozen=True)
class Cohort:
    cases: dict[str, Case | str]
    """By id, in the table's order: each case, or what is wrong with its rows."""
    notes: tuple[str, ...]


def read_cohort(table: Path, defaults: dict[str, str]) -> Cohort:
    """Rows that share an id are the lesions of one case. ``defaults`` fill cells that are empty."""
    columns, lines = read_table(table, ("id", "pet"), _NUMERIC)
    for wrong, right in _MISNAMED.items():
        if wrong in columns and right not in columns:
            raise InputError(f"{table} has a column {wrong}, but none called {right}. Rename it; points are RAS mm.")
    rows: dict[str, list[Line]] = {}
    for line in lines:
        rows.setdefault(line.cells.get("id", f"(line {line.number})"), []).append(line)
    if not rows:
        raise InputError(f"{table} lists no case.")
    cases: dict[str, Case | str] = {}
    folders: dict[str, str] = {}
    for name, own in rows.items():
        try:
            _require_folder_name(own[0].text("id"))
            if (first := folders.setdefault(_as_folder(name), name)) != name:
                raise InputError(f"Its id and {first} would be one folder on some disks. Rename one.")
            cases[name] = _case(name, own, defaults)
        except InputError as error:
            cases[name] = str(error)
    return Cohort(cases, unused_columns(columns, _KNOWN.__contains__))


def _as_folder(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _require_folder_name(name: str) -> None:
    plain = PureWindowsPath(name).name == name and name.isprintable() and name == name.strip(".")
    if not plain or len(name.encode()) > _LONGEST_ID_BYTES or _as_folder(name) == SUMMARY:
        raise InputError(
            f"An id names a folder. It can have no slash or drive, no dot at either end, at most {_LONGEST_ID_BYTES} "
            f"bytes, and cannot be {SUMMARY}."
        )


def _case(name: str, lines: list[Line], defaults: dict[str, str]) -> Case:
    if len(lines) > MAX_LESIONS:
        raise InputError(f"It has {len(lines)} rows, and the limit is {MAX_LESIONS} lesions.")
    prompts = [_prompt(line) for line in lines]
    if len(lines) > 1 and None in prompts:
        raise InputError(f"{lines[prompts.index(None)]} repeats this id without a point. Give each case its own id.")
    line = _merged(lines)
    cells = defaults | line.cells
    entered: dict[str, Any] = {key: cells[key] for key in vars(SuvInputs()) if key in cells}
    entered |= {key: line.real(key) for key in PLAUSIBLE if key in cells}
    if "sex" in entered:
        entered["sex"] = entered["sex"].upper()
    return Case(
        name,
        line.path("pet"),
        line.path("anatomy") if "anatomy" in cells else None,
        tuple(filter(None, prompts)),
        {"suv": SuvInputs(**entered), **{key: cells[key] for key in _FOR_LOAD if key in cells}},
        _point(line, "liver"),
        _point(line, "blood_pool"),
    )


def _merged(lines: list[Line]) -> Line:
    """What belongs to the case may stand in any of its rows."""
    cells: dict[str, str] = {}
    for line in lines:
        for column in line.cells.keys() & _KNOWN - set(_PROMPT):
            if cells.setdefault(column, line.cells[column]) != line.cells[column]:
                raise InputError(f"{line} gives this id another {column}. Give each scan its own id.")
    return Line(lines[0].number, cells, lines[0].table, lines[0].decimal_marks)


def _point(line: Line, name: str) -> Point | None:
    columns = _POINTS[name]
    return as_point(list(map(line.real, columns)), "A point") if line.cells.keys() & set(columns) else None


def _prompt(line: Line) -> Prompt | None:
    if not line.cells.keys() & set(_PROMPT):
        return None
    center = as_point(list(map(line.real, _POINTS[""])), "The point")
    if line.cells.keys() & {"inner", "outer"}:
        return Spheres(center, line.real("inner"), line.real("outer"))
    return Click(center)
