"""Sizes past which input is refused, before memory is set aside for it."""

import math
from collections.abc import Iterable

from ..errors import InputError

MAX_FILES = 100_000
MAX_ARCHIVE_BYTES = 32 * 2**30
MAX_FILE_BYTES = 4 * 2**30
MAX_VOXELS = 2**31


def require_voxels(shape: Iterable[int], name: str) -> None:
    voxels = math.prod(int(n) for n in shape)
    if voxels > MAX_VOXELS:
        raise InputError(f"The {name} has {voxels:,} voxels, and the limit is {MAX_VOXELS:,}. Crop or thin it.")
