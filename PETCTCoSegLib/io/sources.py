"""The files in a folder, a zip or a list, without unpacking anything to disk."""

import io
import itertools
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..errors import InputError
from . import limits
from .inflating import MOST_GAIN

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
_Entry = tuple[Path, int | None, int]

MAGIC_END = 132
_FIRST_ELEMENT = b"\x02\x00\x00\x00UL\x04\x00"
_ENTRY_MARK, _MOST_ENTRY_BYTES = b"PK\x01\x02", 1024


@dataclass(frozen=True, eq=False)
class File:
    path: Path
    member: int | None = None
    """Its place in the directory of the zip at ``path``, where names may repeat."""
    size: int = 0
    name: str = "the file"
    """For messages. The names that scanners and archives give to files often hold the patient's."""


class Opener:
    """Opens files, and each zip only once. Use it through :func:`opener`."""

    def __init__(self) -> None:
        self.archives: dict[Path, zipfile.ZipFile] = {}

    def __call__(self, file: File) -> AbstractContextManager[IO[bytes]]:
        if file.member is None:
            return file.path.open("rb")
        if file.path not in self.archives:
            self.archives[file.path] = zipfile.ZipFile(file.path)
        archive = self.archives[file.path]
        return archive.open(archive.infolist()[file.member])


@contextmanager
def opener() -> Iterator[Opener]:
    files = Opener()
    try:
        yield files
    finally:
        for archive in files.archives.values():
            archive.close()


def looks_like_dicom(start: bytes) -> bool:
    """Old archives and some planning systems leave out the preamble, and begin with group 2 or 8."""
    return has_preamble(start) or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00")


def has_preamble(start: bytes) -> bool:
    """If its mark is damaged, the element that always follows still tells a slice from a file to be skipped."""
    return start[128:MAGIC_END] == b"DICM" or start.startswith(_FIRST_ELEMENT, MAGIC_END)


def is_dicom_source(source: object) -> bool:
    """Whether this is a folder, a zip, a DICOM file or a list of files, and not a NIfTI file or the like."""
    if isinstance(source, list | tuple):
        return all(isinstance(item, str | os.PathLike) for item in source)
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source)
    with _listing():
        return path.is_dir() or (path.is_file() and (_is_zip(path) or looks_like_dicom(_start(path))))


def list_files(source: Paths) -> list[File]:
    """In the order given. A folder's own files come first, by name, and then those of its folders."""
    paths = [source] if isinstance(source, str | os.PathLike) else source
    with _listing():
        found = itertools.chain.from_iterable(_entries_at(Path(path)) for path in paths)
        entries = list(itertools.islice(found, limits.MAX_FILES + 1))
    if len(entries) > limits.MAX_FILES:
        raise _too_many()
    return [File(*entry, f"file {number} of {len(entries)}") for number, entry in enumerate(entries, start=1)]


def _entries_at(path: Path) -> Iterator[_Entry]:
    if path.is_dir():
        yield from _walk(path)
    elif not path.is_file():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    elif _is_zip(path):
        yield from _members(path)
    else:
        yield path, None, path.stat().st_size


def _walk(top: Path) -> Iterator[_Entry]:
    visited, waiting = set(), [top]
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as listing:
                names = sorted(entry.name for entry in itertools.islice(listing, limits.MAX_FILES + 1))
        except PermissionError:
            if folder is top:
                raise
            continue  # such as the system's own folders on a removable disk
        if max(len(names), len(visited)) > limits.MAX_FILES:
            raise _too_many()
        entries = [folder / name for name in names]
        yield from ((path, None, path.stat().st_size) for path in entries if path.is_file())
        waiting += filter(Path.is_dir, reversed(entries))


class _CountedDirectory(io.BufferedReader):
    """zipfile reads its directory in one piece, and makes an object of each entry before it can be asked how many."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MOST_ENTRY_BYTES * limits.MAX_FILES + 2**20:
            raise _too_many()
        data = super().read(size)
        if data.count(_ENTRY_MARK) > 2 * limits.MAX_FILES:  # folders are entries too
            raise _too_many()
        return data


def _members(path: Path) -> list[_Entry]:
    try:
        with _CountedDirectory(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            members = {index: one for index, one in enumerate(archive.infolist()) if one.file_size or one.CRC}
            # A damaged length makes one entry swallow those that follow it.
            if any(_ENTRY_MARK in one.comment + one.orig_filename.encode() for one in archive.infolist()):
                raise zipfile.BadZipFile
    except InputError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError):
        raise InputError("The zip is truncated or damaged. Copy it again.") from None
    sizes = [member.file_size for member in members.values()]
    if sum(sizes) > limits.MAX_ARCHIVE_BYTES or max(sizes, default=0) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"The zip unpacks to more than {limits.MAX_ARCHIVE_BYTES / 2**30:g} GiB, or holds a file of more than "
            f"{limits.MAX_FILE_BYTES / 2**30:g} GiB. Pack only the series that you need."
        )
    if any(member.flag_bits & 1 for member in members.values()):
        raise InputError("The zip is protected by a password. Unpack it, and give the folder.")
    # zipfile lacks Deflate64, and unpacks bzip2 and LZMA without regard to the stated size.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members.values()):
        raise InputError("The zip is packed by another method than deflate. Unpack it, and give the folder.")
    packed = sum(member.compress_size for member in members.values())
    if packed > path.stat().st_size or any(one.file_size > MOST_GAIN * one.compress_size for one in members.values()):
        raise InputError("The zip is damaged: it states sizes that it cannot hold. Copy it again.")
    return [(path, index, member.file_size) for index, member in members.items()]


def _too_many() -> InputError:
    return InputError(f"There are more than {limits.MAX_FILES:,} files. Give the folder of one examination.")


def _is_zip(path: Path) -> bool:
    return _start(path)[:4] in (b"PK\x03\x04", b"PK\x05\x06")


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAGIC_END + len(_FIRST_ELEMENT))


@contextmanager
def _listing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot open the files: {error.strerror}. Check the path and its permissions.") from None
