"""The header of a MetaImage file, after MetaIO."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..image.checks import require_one_volume
from ..image.grid import Grid
from .layout import AT_THE_END, UNORIENTED, Damage, Layout, data_files, header_lines, millimetres_per, numbers

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8", "FLOAT": "f4", "DOUBLE": "f8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items() if code.startswith("i")}
# Each has several names, of which the first that is present counts.
_SPACING = ("ElementSpacing", "ElementSize")
_ORIGIN = ("ImagePosition", "Origin", "Offset", "Position")
_AXES = ("TransformMatrix", "Rotation", "Orientation")
_BIG_ENDIAN = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")


def metaimage_layout(path: Path, name: str) -> Layout:
    with path.open("rb") as file:
        lines = header_lines(file)
        fields = _fields(lines)
        attached = fields["ElementDataFile"].lower() == "local"
        files = [path] if attached else data_files(fields["ElementDataFile"], lines, path)
        start = file.tell() if attached else 0
    [rank] = _numbers(fields, ("NDims",), 1, int)
    sizes = _numbers(fields, ("DimSize",), rank, int)
    [channels] = _numbers(fields, ("ElementNumberOfChannels",), 1, int, "1")
    if min(*sizes, channels, rank) < 1:
        raise Damage("its size is not positive")
    require_one_volume(sizes[:3], math.prod(sizes[3:]) * channels, name)
    code = _TYPES.get(fields.get("ElementType", "").removeprefix("MET_").removesuffix("_ARRAY"))
    if code is None:
        raise Damage("its type of voxel is unknown")
    [header_size] = _numbers(fields, ("HeaderSize",), 1, int, "0")
    [slope] = _numbers(fields, ("ElementToIntensityFunctionSlope",), 1, float, "1")
    [intercept] = _numbers(fields, ("ElementToIntensityFunctionOffset",), 1, float, "0")
    if slope == 0 or not math.isfinite(slope + intercept):
        raise Damage("its scaling is not a number")
    binary, compressed = _is_set(fields, ("BinaryData",), "True"), _is_set(fields, ("CompressedData",))
    placed = all(set(names) & set(fields) for names in (_ORIGIN, _AXES))
    return Layout(
        _grid(fields, rank, tuple(sizes[2::-1])),
        np.dtype((">" if _is_set(fields, _BIG_ENDIAN) else "<") + code),
        files,
        "text" if not binary else "deflate" if compressed else "raw",
        start if header_size in (0, AT_THE_END) else header_size,
        AT_THE_END if header_size == AT_THE_END else 0,
        slope,
        intercept,
        open_ended=not attached and not compressed and header_size != 0,
        notes=() if placed else (UNORIENTED,),
    )


def _fields(lines: Iterator[str]) -> dict[str, str]:
    """A writer may add fields of its own, whose values can run over several lines."""
    fields: dict[str, str] = {}
    for line in lines:
        if match := re.match("([^=:]*)[=:](.*)", line):
            fields.setdefault(match[1].strip(), match[2].strip())
        if "ElementDataFile" in fields:
            return fields
    raise EOFError


def _text(fields: dict[str, str], names: tuple[str, ...], default: str) -> str:
    return next((fields[name] for name in names if name in fields), default)


def _numbers(fields: dict[str, str], names: tuple[str, ...], count: int, kind: type = float, default: str = "") -> list:
    return numbers(
        _text(fields, names, default), count, next((name for name in names if name in fields), names[0]), kind
    )


def _is_set(fields: dict[str, str], names: tuple[str, ...], default: str = "False") -> bool:
    value = _text(fields, names, default).lower()
    if value not in ("true", "t", "1", "false", "f", "0"):
        raise Damage(f"its field {names[0]!r} is damaged")
    return value in ("true", "t", "1")


def _grid(fields: dict[str, str], rank: int, shape: tuple[int, ...]) -> Grid:
    mm = millimetres_per(fields.get("DistanceUnits", ""))
    spacing = np.array(_numbers(fields, _SPACING, rank)[:3]) * mm
    origin = np.array(_numbers(fields, _ORIGIN, rank, float, "0 " * rank)[:3]) * mm
    axes = np.eye(3)
    if set(_AXES) & set(fields):
        axes = np.reshape(_numbers(fields, _AXES, rank * rank), (rank, rank))[:3, :3].T
    if not np.allclose(np.linalg.norm(axes, axis=0), 1, atol=1e-3):
        raise Damage("its axes are not of unit length")
    return Grid(shape, origin, (axes * spacing)[:, ::-1])
