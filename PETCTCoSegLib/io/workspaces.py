"""Hidden folders that belong to one run, and that show when that run has been killed."""

import os
import platform
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

STAGE_PREFIX = ".petctcoseg-"
# Network drives may not pass locks on, so a computer judges only its own folders.
_OWN_PREFIX = f"{STAGE_PREFIX}{zlib.crc32(platform.node().encode()):08x}-"
_LOCK = "lock"
_in_use: set[str] = set()


@contextmanager
def workspace(parent: Path, keep_if: str) -> Iterator[Path]:
    """A new folder in ``parent``. It is removed at the end, unless it then holds a file named ``keep_if``."""
    folder = Path(tempfile.mkdtemp(prefix=_OWN_PREFIX, dir=parent))
    _in_use.add(folder.name)
    try:
        with (folder / _LOCK).open("wb", buffering=0) as lock:
            if _take(lock):
                lock.write(b"1")  # from here on, a free lock means that this run is dead
            yield folder
    finally:
        if not (folder / keep_if).exists():
            shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder.name)


def is_in_use(path: Path) -> bool:
    """Whether it lies in a workspace of this process."""
    return any(part in _in_use for part in path.parts)


def abandoned(parent: Path) -> Iterator[Path]:
    """Each folder that a killed run left in ``parent``. It is removed once the caller asks for the next."""
    for folder in [one for one in parent.glob(f"{_OWN_PREFIX}*") if one.name not in _in_use]:
        try:
            lock = (folder / _LOCK).open("r+b", buffering=0)
        except OSError:
            continue  # just made, just removed, or another user's
        with lock:
            if not (os.fstat(lock.fileno()).st_size and _take(lock)):
                continue
            yield folder
        shutil.rmtree(folder, ignore_errors=True)


def _take(lock: IO[bytes]) -> bool:
    """The system frees the lock when its process ends, in whatever way."""
    with suppress(OSError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
