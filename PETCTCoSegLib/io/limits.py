"""Sizes past which input is refused, before memory is set aside for it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..errors import InputError

MAX_FILES = 100_000
MAX_ARCHIVE_BYTES = 32 * 2**30
MAX_FILE_BYTES = 4 * 2**30
MAX_TEXT_HEADER_BYTES = 16 * 2**20
MAX_HEADER_BYTES = 512 * 2**20
"""Of one DICOM file: all but its pixels, and so the whole of an RTSTRUCT."""
MAX_ALL_HEADERS_BYTES = 2 * 2**30
MAX_ITEMS = 2_000_000
"""In the sequences of one DICOM file. pydicom makes an object of each."""
MAX_VOXELS = 2**31
MAX_SLICE_PIXELS = 2**26
"""Of DICOM. A decoder sets aside a whole slice before it sees the data."""
MAX_STRUCTURES = 10_000
MAX_STRUCTURE_VOXELS = 2**33
"""In the boxes around all the structures of one file."""
MAX_POINTS = 50_000_000
"""In all the contours of one file."""
MAX_CROSSINGS = 2**24
"""Of one structure's contours with the rows of one slice."""

# How ITK, C++ and Python's threads say that memory ran out.
_NO_MEMORY = ("Failed to allocate memory", "bad_alloc", "bad allocation", "can't start new thread")


def require_voxels(shape: Iterable[int], name: str) -> None:
    require_at_most(MAX_VOXELS, math.prod(int(n) for n in shape), "voxels", name, "Crop or thin it.")


def require_at_most(limit: int, count: int, things: str, name: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"The {name} has {count:,} {things}, and the limit is {limit:,}. {remedy}")


def is_lack_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)
    )


@contextmanager
def enough_memory(to: str) -> Iterator[None]:
    """Within the limits, input can still be too large for this computer."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_lack_of_memory(error):
            raise
        raise InputError(f"There is not enough memory to {to}. Close other programs, or crop the images.") from None
