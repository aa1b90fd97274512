"""The files in a folder, a zip or a list, without unpacking anything to disk."""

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

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

MAGIC_END = 132


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None
    """Its name inside the zip at ``path``."""
    header_end: int = 0
    """Where its pixels begin, once its header has been read."""

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name


class Opener:
    """Opens files, and each zip only once. Use it through :func:`opener`."""

    def __init__(self) -> None:
        self.archives: dict[Path, zipfile.ZipFile] = {}

    def __call__(self, file: File) -> AbstractContextManager[IO[bytes]]:
        if file.member is None:
            return file.path.open("rb")
        if file.path not in self.archives:
            self.archives[file.path] = zipfile.ZipFile(file.path)
        return self.archives[file.path].open(file.member)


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
    return start[128:MAGIC_END] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00")


def is_dicom_source(source: object) -> bool:
    """Whether this is a folder, a zip, a DICOM file or a list of files, and not a NIfTI file or the like."""
    if isinstance(source, list | tuple):
        return all(isinstance(item, str | os.PathLike) for item in source)
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source)
    return path.is_dir() or (path.is_file() and (_is_zip(path) or looks_like_dicom(_start(path))))


def list_files(source: Paths) -> list[File]:
    paths = [source] if isinstance(source, str | os.PathLike) else source
    found = itertools.chain.from_iterable(_files_at(Path(path)) for path in paths)
    files = list(itertools.islice(found, limits.MAX_FILES + 1))
    if len(files) > limits.MAX_FILES:
        raise InputError(f"There are more than {limits.MAX_FILES:,} files. Give the folder of one examination.")
    return files


def _files_at(path: Path) -> Iterator[File]:
    if path.is_dir():
        visited = set()
        for folder, subfolders, names in os.walk(path, followlinks=True):
            visited.add(Path(folder).resolve())
            subfolders[:] = sorted(name for name in subfolders if Path(folder, name).resolve() not in visited)
            yield from (File(file) for file in map(Path(folder).joinpath, sorted(names)) if file.is_file())
    elif not path.is_file():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    elif _is_zip(path):
        yield from _members(path)
    else:
        yield File(path)


def _members(path: Path) -> list[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise InputError("The zip is truncated or damaged. Copy it again.") from error
    sizes = [member.file_size for member in members]
    if sum(sizes) > limits.MAX_ARCHIVE_BYTES or max(sizes, default=0) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"The zip unpacks to more than {limits.MAX_ARCHIVE_BYTES / 2**30:g} GiB, or holds a file of more than "
            f"{limits.MAX_FILE_BYTES / 2**30:g} GiB. Pack only the series that you need."
        )
    if any(member.flag_bits & 1 for member in members):
        raise InputError("The zip is protected by a password. Unpack it, and give the folder.")
    return [File(path, member.filename) for member in members]


def _is_zip(path: Path) -> bool:
    return _start(path)[:4] in (b"PK\x03\x04", b"PK\x05\x06")


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAGIC_END)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check its permissions.") from error
