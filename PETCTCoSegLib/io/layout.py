"""Where a file's voxels lie, in the patient and on the disk, and reading them from there."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Grid, blank_image
from . import limits
from .inflating import MOST_GAIN, Inflated

Encoding = Literal["raw", "deflate", "text"]

AT_THE_END = -1
UNORIENTED = "does not say how it lies in the patient. Check its left and right, and that it lines up."
_MILLIMETRES = {
    "": 1.0,
    "?": 1.0,
    "mm": 1.0,
    "cm": 10.0,
    "m": 1e3,
    "um": 1e-3,
    "µm": 1e-3,
    "microns": 1e-3,
    "micron": 1e-3,
}
_PIECE_BYTES = 2**20


class Damage(Exception):
    """A file that breaks its format's rules. The message says how, and quotes nothing from it."""


@dataclass(frozen=True, eq=False)
class Layout:
    grid: Grid
    dtype: np.dtype
    files: Sequence[Path]
    """Each holds an equal share of the voxels."""
    encoding: Encoding
    start: int = 0
    """The bytes in each file before its encoded data."""
    skip: int = 0
    """The decoded bytes before the voxels, or :data:`AT_THE_END`."""
    slope: float = 1.0
    intercept: float = 0.0
    open_ended: bool = False
    """Whether the header picks its voxels out of a longer file."""
    notes: tuple[str, ...] = ()
    """Each goes on from the image's name."""


def read_voxels(layout: Layout) -> sitk.Image:
    """Straight into the image. ITK's reader of NIfTI holds a second copy."""
    count, remainder = divmod(math.prod(layout.grid.shape), len(layout.files))
    if remainder or layout.start < 0 or layout.skip < (AT_THE_END if layout.encoding == "raw" else 0):
        raise Damage("its header does not say where its voxels are")
    least = {"raw": count * layout.dtype.itemsize, "deflate": count * layout.dtype.itemsize // MOST_GAIN, "text": count}
    for path in layout.files:
        if not path.is_file():
            raise Damage("a data file that its header names is missing")
        if path.stat().st_size - layout.start < least[layout.encoding]:
            raise EOFError
    scaled = (layout.slope, layout.intercept) != (1, 0)
    native = layout.dtype.newbyteorder("=")
    image, values = blank_image(layout.grid, np.result_type(native, np.float32) if scaled else native)
    for path, share in zip(layout.files, values.reshape(len(layout.files), count), strict=True):
        with path.open("rb") as file:
            file.seek(layout.start)
            (_read_text if layout.encoding == "text" else _read_binary)(file, share, layout)
    if scaled:
        with np.errstate(over="ignore", invalid="ignore"):
            values *= values.dtype.type(layout.slope)
            values += values.dtype.type(layout.intercept)
    return image


def least_surplus(shape: Sequence[int], dtype: np.dtype) -> int:
    """The bytes left over if a size in a header is one too small, which would shear the image. Fewer are padding."""
    return max(math.prod(shape) // max(shape) * dtype.itemsize, 2)


def header_lines(file: IO[bytes]) -> Iterator[str]:
    """Of a text header. The file stays just past the last line that was taken."""
    while line := file.readline(limits.MAX_TEXT_HEADER_BYTES):
        if file.tell() >= limits.MAX_TEXT_HEADER_BYTES:
            raise Damage(f"its header is longer than {limits.MAX_TEXT_HEADER_BYTES // 2**20} MiB")
        yield line.rstrip(b"\r\n").decode(errors="surrogateescape")


def numbers(text: str, count: int, field: str, kind: type = float) -> list:
    try:
        values = [kind(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != count or "_" in text:
        raise Damage(f"its field {field!r} is missing or damaged")
    return values


def millimetres_per(unit: str) -> float:
    unit = re.sub("^(milli|centi)?met(er|re)s?$", lambda match: (match[1] or " ")[0].strip() + "m", unit.lower())
    if unit not in _MILLIMETRES:
        raise Damage("its unit of length is unknown")
    return _MILLIMETRES[unit]


def data_files(stated: str, lines: Iterator[str], header: Path) -> list[Path]:
    """NRRD and MetaImage name them alike: one file, a list that follows, or a pattern with first, last and step."""
    names: Sequence[str] = [stated]
    if re.fullmatch(r"LIST(\s+\w+)?", stated):
        names = [line.strip() for line in lines if line.strip()]
    elif match := re.fullmatch(r"([^%]*%\d{0,2}d[^%]*?)\s+(-?\d+)\s+(-?\d+)(?:\s+(-?[1-9]\d*))?(?:\s+\d)?", stated):
        first, last, step = int(match[2]), int(match[3]), int(match[4] or 1)
        names = [match[1] % number for number in range(first, last + step // abs(step), step)[: limits.MAX_FILES + 1]]
    if len(names) > limits.MAX_FILES:
        raise InputError(f"{header} names more than {limits.MAX_FILES:,} files. Save the image as one.")
    if not names:
        raise Damage("it names no data file")
    return [header.parent / name for name in names]


def _read_binary(file: IO[bytes], values: np.ndarray, layout: Layout) -> None:
    size = values.size * layout.dtype.itemsize
    if layout.encoding == "raw":
        file.seek(*((-size, os.SEEK_END) if layout.skip == AT_THE_END else (layout.skip, os.SEEK_CUR)))
        stream: IO[bytes] | Inflated = file
    else:
        stream = Inflated.of_image(file)
        for left in range(layout.skip, 0, -_PIECE_BYTES):
            if not stream.read(min(left, _PIECE_BYTES)):
                raise EOFError
    step = _PIECE_BYTES // layout.dtype.itemsize
    for first in range(0, values.size, step):
        part = values[first : first + step]
        data = stream.read(part.size * layout.dtype.itemsize)
        if len(data) < part.size * layout.dtype.itemsize:
            raise EOFError
        part[:] = np.frombuffer(data, layout.dtype)
    surplus = least_surplus(layout.grid.shape, layout.dtype)
    if not layout.open_ended and len(stream.read(surplus)) == surplus:
        raise Damage("it holds more voxels than its header says")


def _read_text(file: IO[bytes], values: np.ndarray, layout: Layout) -> None:
    file.seek(layout.skip, os.SEEK_CUR)
    found = np.fromfile(file, float, values.size + 1, sep=" ")
    if found.size != values.size:
        raise Damage("it holds more or fewer voxels than its header says")
    with np.errstate(invalid="ignore", over="ignore"):
        values[:] = found
    if layout.dtype.kind != "f" and not np.array_equal(values, found):
        raise Damage("its voxels do not fit their type")
