"""The header of a NRRD file, after teem's definition of the format."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image.checks import require_one_volume
from ..image.grid import Grid
from .layout import UNORIENTED, Damage, Encoding, Layout, data_files, header_lines, millimetres_per, numbers

_TYPES = {
    spelling: code
    for code, spellings in {
        "i1": "signed char, int8, int8_t",
        "u1": "uchar, unsigned char, uint8, uint8_t",
        "i2": "short, short int, signed short, signed short int, int16, int16_t",
        "u2": "ushort, unsigned short, unsigned short int, uint16, uint16_t",
        "i4": "int, signed int, int32, int32_t",
        "u4": "uint, unsigned int, uint32, uint32_t",
        "i8": "longlong, long long, long long int, signed long long, signed long long int, int64, int64_t",
        "u8": "ulonglong, unsigned long long, unsigned long long int, uint64, uint64_t",
        "f4": "float",
        "f8": "double",
    }.items()
    for spelling in spellings.split(", ")
}
_ENCODINGS: dict[str, Encoding] = {"raw": "raw", "gz": "deflate", "gzip": "deflate"}
_ENCODINGS |= dict.fromkeys(("ascii", "text", "txt"), "text")
_FIELDS = re.compile(
    "dimension|type|sizes|encoding|endian|datafile|lineskip|byteskip|space(|dimension|units|origin|directions)|spacings"
    "|axism(in|ax)s|center(s|ings)|kinds|units|labels|thicknesses|measurementframe|content|number|blocksize"
    "|(old)?m(in|ax)|sampleunits"
)
_TO_LPS = {"ras": (-1, -1, 1), "las": (1, -1, 1), "lps": (1, 1, 1)}
_WITHOUT_PATIENT = ("", "scannerxyz", "3drighthanded", "3dlefthanded")


def nrrd_layout(path: Path, name: str) -> Layout:
    with path.open("rb") as file:
        lines = header_lines(file)
        fields, files = _fields(lines, path)
        start = 0 if files else file.tell()
    [rank] = numbers(fields.get("dimension", ""), 1, "dimension", int)
    sizes = numbers(fields.get("sizes", ""), rank, "sizes", int)
    if min(sizes, default=0) < 1:
        raise Damage("its size is not positive")
    axes = _spatial_axes(fields, rank)
    size = [sizes[axis] for axis in axes]
    require_one_volume(size, math.prod(sizes) // math.prod(size), name)
    stated = fields.get("encoding", "").lower()
    if stated in ("bz2", "bzip2", "hex"):
        raise InputError(f"The {name} is encoded as {stated}. Save it as raw or gzip.")
    if stated not in _ENCODINGS:
        raise Damage("its encoding is unknown")
    [skip], [line_skip] = (numbers(fields.get(field, "0"), 1, field, int) for field in ("byteskip", "lineskip"))
    grid, notes = _geometry(fields, rank, axes, tuple(size[::-1]))
    return Layout(
        grid,
        _dtype(fields, _ENCODINGS[stated]),
        files or [path],
        _ENCODINGS[stated],
        _past_lines(files or [path], start, line_skip),
        skip,
        open_ended=bool(files) and "byteskip" in fields and stated == "raw",
        notes=notes,
    )


def _fields(lines: Iterator[str], path: Path) -> tuple[dict[str, str], list[Path]]:
    """By their names without spaces, as both spellings are allowed; and the data files, if the header is detached."""
    if not re.fullmatch(r"NRRD000[1-6]|NRRD00\.01", next(lines)):
        raise Damage("its version is unknown")
    fields, files = {}, []
    for line in lines:
        if not line:
            break
        key, separator, value = line.partition(": ")
        if line.startswith("#") or ":=" in key:
            continue
        key = key.replace(" ", "").lower()
        if not separator or not _FIELDS.fullmatch(key) or key in fields:
            raise Damage("its header has an unknown or repeated field")
        fields[key] = value.strip()
        if key == "datafile":
            files = data_files(fields[key], lines, path)
    return fields, files


def _dtype(fields: dict[str, str], encoding: Encoding) -> np.dtype:
    code = _TYPES.get(fields.get("type", "").lower())
    order = {"little": "<", "big": ">"}.get(fields.get("endian", "").lower())
    if code is None or (order is None and encoding != "text" and not code.endswith("1")):
        raise Damage("its type of voxel or its byte order is unknown")
    return np.dtype((order or "=") + code)


def _past_lines(files: list[Path], start: int, count: int) -> int:
    if not count:
        return start
    ends = set()
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            file.seek(start)
            ends.add(file.tell() if len(list(zip(range(count), header_lines(file), strict=False))) == count else -1)
    return ends.pop() if len(ends) == 1 else -1


def _vectors(fields: dict[str, str], field: str, count: int) -> list[list[float] | None]:
    """Of each, the three components in space. ``None`` stands for an axis that does not lie in space."""
    words = re.findall(r"\([^()]*\)|\S+", fields[field])
    if len(words) != count or not all(word == "none" or word[0] + word[-1] == "()" for word in words):
        raise Damage(f"its field {field!r} is damaged")
    return [
        None if word == "none" else numbers(word[1:-1].replace(",", " "), word.count(",") + 1, field)[:3]
        for word in words
    ]


def _spatial_axes(fields: dict[str, str], rank: int) -> list[int]:
    if "spacedirections" in fields:
        return [axis for axis, step in enumerate(_vectors(fields, "spacedirections", rank)) if step is not None][:3]
    kinds = fields.get("kinds", "").lower().split() or ["domain"] * rank
    return [axis for axis, kind in enumerate(kinds[:rank]) if kind in ("domain", "space", "none", "???")][:3]


def _geometry(
    fields: dict[str, str], rank: int, axes: list[int], shape: tuple[int, ...]
) -> tuple[Grid, tuple[str, ...]]:
    if "spacedirections" not in fields:
        return _without_space(fields, rank, axes, shape), (UNORIENTED,)
    words = re.split("[- ]", fields.get("space", "").lower().removesuffix("time").rstrip("- "))
    space = "".join(words)
    if re.fullmatch("(left|right)(anterior|posterior)superior", space):
        space = space[0] + ("as" if "anterior" in space else "ps")
    signs = _TO_LPS.get(space.removesuffix("t"))
    if (signs is None and space not in _WITHOUT_PATIENT) or not {"space", "spacedimension"} & set(fields):
        raise Damage("its space is unknown")
    directions = _vectors(fields, "spacedirections", rank)
    vectors = [directions[axis] for axis in axes]
    vectors += _vectors(fields, "spaceorigin", 1) if "spaceorigin" in fields else [[0, 0, 0]]
    if any(vector is None or len(vector) != 3 for vector in vectors):
        raise Damage("its space does not have three dimensions")
    lps = np.array(vectors) * (signs or 1) * _scales(fields, "spaceunits", [0, 1, 2])
    placed = signs is not None and "spaceorigin" in fields
    return Grid(shape, lps[3], lps[2::-1].T), () if placed else (UNORIENTED,)


def _without_space(fields: dict[str, str], rank: int, axes: list[int], shape: tuple[int, ...]) -> Grid:
    if "spacings" not in fields:
        raise Damage("it does not give its voxel size")
    scales = _scales(fields, "units", axes)
    spacing, origin = np.take(numbers(fields["spacings"], rank, "spacings"), axes) * scales, np.zeros(3)
    if "axismins" in fields:  # the edge of the first voxel, unless the samples are nodes
        centers = np.array((fields.get("centers") or fields.get("centerings", "")).lower().split() + ["cell"] * rank)
        origin = np.take(numbers(fields["axismins"], rank, "axismins"), axes) * scales
        origin += np.where(centers[axes] == "node", 0, spacing / 2)
    return Grid(shape, origin, np.diag(spacing)[:, ::-1])


def _scales(fields: dict[str, str], field: str, axes: list[int]) -> list[float]:
    if field not in fields:
        return [1.0] * 3
    units = re.findall('"([^"]*)"', fields[field])
    if len(units) <= max(axes):
        raise Damage(f"its field {field!r} is damaged")
    return [millimetres_per(units[axis]) for axis in axes]
