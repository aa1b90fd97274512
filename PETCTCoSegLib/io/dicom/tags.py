"""Values from headers that may be incomplete or damaged."""

import functools
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from pydicom import Dataset
from pydicom.datadict import dictionary_description, dictionary_has_tag, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag, Tag

from ...errors import InputError
from ..limits import enough_memory
from .privacy import quietly as quietly

Key = str | int
UNDEFINED_LENGTH = 0xFFFFFFFF

# pydicom has no exception of its own for a damaged file: its parsers and decoders raise any of these.
DAMAGE = (
    InvalidDicomError,
    BytesLengthException,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn damage into an InputError. Its cause is dropped, as that may quote the patient's data into a log."""
    try:
        with quietly(), enough_memory(f"read {what}"):
            yield
    except InputError:
        raise
    except DAMAGE as error:
        cause = (isinstance(error, OSError) and error.strerror) or "it is truncated or damaged"
        raise InputError(f"Cannot read {what}: {cause}. Copy or export it again.") from None


def label(keyword: str) -> str:
    """Such as "Patient's Weight (0010,1030)"."""
    return f"{dictionary_description(keyword)} {Tag(keyword)}"


def has(header: Dataset, key: Key) -> bool:
    return _tag(key) in header


def texts(header: Dataset, key: Key) -> list[str]:
    """The values of an ASCII element; none if it is absent or empty.

    They come from its bytes, which is several times faster than pydicom's conversion, and also serves for private
    elements whose type the file does not give.
    """
    element = header.get_item(_tag(key))
    value = None if element is None else element.value
    if isinstance(value, bytes):
        parts = value.rstrip(b" \0").decode("latin-1").split("\\")
    else:
        parts = [] if value is None else list(map(str, value if isinstance(value, MultiValue | list) else [value]))
    parts = [part.strip(" ") for part in parts]
    return parts if any(parts) else []


def text(header: Dataset, key: Key) -> str:
    return "\\".join(texts(header, key))


def count(header: Dataset, key: Key) -> int:
    """How many values an ASCII element has, without making an object of each."""
    element = header.get_item(_tag(key))
    if element is not None and isinstance(element.value, bytes):
        return element.value.count(b"\\") + 1
    return len(texts(header, key))


def numbers(header: Dataset, key: Key) -> np.ndarray:
    """The values of a numeric element; NaN for those that are not numbers."""
    return np.array(_floats(header, key))


def number(header: Dataset, key: Key) -> float | None:
    """``None`` where the element is absent or empty, and NaN where it is not one finite number."""
    values = _floats(header, key)
    return None if not values else values[0] if len(values) == 1 else math.nan


def items(header: Dataset, keyword: str) -> list[Dataset]:
    if not has(header, keyword):
        return []
    unread, value = isinstance(header.get_item(_tag(keyword)), RawDataElement), header[_tag(keyword)].value
    found = list(value) if isinstance(value, Sequence) else []
    for item in found if unread else ():
        require_whole(item)
    return found


def require_whole(dataset: Dataset) -> None:
    """pydicom takes a value that runs past the end of its file or sequence for a whole one."""
    for element in dataset.values():
        if isinstance(element, RawDataElement) and element.length not in (len(element.value or b""), UNDEFINED_LENGTH):
            raise EOFError("a value is cut short")


def first_item(header: Dataset, keyword: str) -> Dataset:
    found = items(header, keyword)
    return found[0] if found else Dataset()


@functools.cache
def _tag(key: Key) -> BaseTag:
    return Tag(key)


@functools.cache
def _usual_vr(key: Key) -> str | None:
    return dictionary_VR(key) if dictionary_has_tag(key) else None


def _floats(header: Dataset, key: Key) -> list[float]:
    element = header.get_item(_tag(key))
    if element is None:
        return []
    if isinstance(element, RawDataElement):
        vr, value = element.VR or _usual_vr(key), element.value or b""
        if vr == "US" and len(value) == 2:
            return [float(int.from_bytes(value, "little" if element.is_little_endian else "big"))]
        if vr not in ("DS", "IS"):
            header[key]  # may be binary: let pydicom convert it in place
    return [_float(part) for part in texts(header, key)]


def _float(part: str) -> float:
    try:
        value = float(part)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in part else math.nan
