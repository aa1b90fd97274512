"""Values from headers that may be incomplete or damaged."""

import math
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydicom import Dataset, config
from pydicom.datadict import dictionary_description
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import Tag

from ...errors import InputError

Key = str | int

# pydicom has no exception of its own for a damaged file: its parsers and decoders raise any of these.
DAMAGE = (
    InvalidDicomError,
    BytesLengthException,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
)


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom's complaints about irregular values quote the patient's data, so they stay out of the logs."""
    with config.disable_value_validation(), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn damage into an InputError."""
    try:
        with quietly():
            yield
    except InputError:
        raise
    except DAMAGE as error:
        cause = (isinstance(error, OSError) and error.strerror) or "it is truncated or damaged"
        raise InputError(f"Cannot read {what}: {cause}. Copy or export it again.") from error


def label(keyword: str) -> str:
    """Such as "Patient's Weight (0010,1030)"."""
    return f"{dictionary_description(keyword)} {Tag(keyword)}"


def texts(header: Dataset, key: Key) -> list[str]:
    """The values of an ASCII element; none if it is absent or empty.

    They come from its bytes, which is several times faster than pydicom's conversion, and also serves for private
    elements whose type the file does not give.
    """
    element = header.get_item(key)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        parts = value.decode("latin-1").split("\\")
    else:
        parts = [] if value is None else list(map(str, value if isinstance(value, MultiValue | list) else [value]))
    parts = [part.strip(" \0") for part in parts]
    return parts if any(parts) else []


def text(header: Dataset, key: Key) -> str:
    return "\\".join(texts(header, key))


def numbers(header: Dataset, key: Key) -> np.ndarray:
    """The values of a numeric element; NaN for those that are not numbers."""
    element = header.get_item(key)
    if isinstance(element, RawDataElement) and element.VR not in ("DS", "IS"):
        header[key]  # may be binary: let pydicom convert it in place
    return np.array([_float(part) for part in texts(header, key)])


def number(header: Dataset, key: Key) -> float | None:
    """``None`` where the element is absent or empty, and NaN where it is not one finite number."""
    values = numbers(header, key)
    return None if not values.size else float(values[0]) if values.size == 1 else math.nan


def items(header: Dataset, keyword: str) -> list[Dataset]:
    value: Any = header.get(keyword)
    return list(value) if isinstance(value, Sequence) else []


def first_item(header: Dataset, keyword: str) -> Dataset:
    return next(iter(items(header, keyword)), Dataset())


def _float(part: str) -> float:
    try:
        value = float(part)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in part else math.nan
