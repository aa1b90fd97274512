"""The header of one DICOM file, parsed by pydicom from a bounded piece of memory.

Given the file itself, pydicom would set aside whatever a damaged length asks for, and inflate without a limit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import IO, NamedTuple

from pydicom import Dataset, uid
from pydicom.filereader import data_element_generator, read_dataset

from ...errors import InputError
from .. import limits
from ..inflating import Inflated, Readable
from ..sources import MAGIC_END, File, has_preamble, looks_like_dicom
from . import tags

PIXEL_DATA = 0x7FE00010
_PIXEL_TAGS = (0x7FE00008, 0x7FE00009, PIXEL_DATA)
_ROWS, _SOP_CLASS, _SYNTAX = 0x00280010, 0x00020002, 0x00020010
_FIRST_BYTES, _MOST_META_BYTES = 2**12, 2**20
_MOST_ELEMENTS = 100_000


class PixelElement(NamedTuple):
    tag: int
    vr: str | None
    length: int


@dataclass(frozen=True, eq=False, kw_only=True)
class DicomFile(File):
    syntax: uid.UID
    sop_class: str
    """As the file's meta information has it."""
    meta_end: int
    header_size: int
    """From there to its pixels, once inflated."""
    pixels: PixelElement | None

    @property
    def is_deflated(self) -> bool:
        return self.syntax == uid.DeflatedExplicitVRLittleEndian


class _End:
    """Tells pydicom where the header ends, and keeps what it found there."""

    def __init__(self, only_images: bool) -> None:
        self._awaits_rows, self._count = only_images, 0
        self.reached = self.too_long = False
        self.pixels: PixelElement | None = None

    def __call__(self, tag: int, vr: str | None, length: int) -> bool:
        tag = int(tag)  # pydicom's tags are slow to compare
        self._count += 1
        if tag == _ROWS:
            self._awaits_rows = False
        elif tag in _PIXEL_TAGS:
            self.reached, self.pixels = True, PixelElement(tag, vr, length)
        elif self._count > _MOST_ELEMENTS or (self._awaits_rows and tag >> 16 > 0x28):
            self.reached = True
        elif limits.MAX_HEADER_BYTES < length < tags.UNDEFINED_LENGTH:
            self.too_long = True
        return self.reached or self.too_long


def read_header(
    file: File, stream: IO[bytes], only_images: bool = False, likely_size: int = 0
) -> tuple[DicomFile, Dataset] | None:
    """``None`` if the file is not DICOM. With ``only_images``, that of any other object is cut short."""
    data = stream.read(min(likely_size, _MOST_META_BYTES) + _FIRST_BYTES)
    if not looks_like_dicom(data):
        return None
    marked = has_preamble(data)
    try:
        return _read(file, stream, data, MAGIC_END if marked else 0, only_images)
    except tags.DAMAGE:
        if marked:
            raise
        return None  # it only began like DICOM


def open_body(file: DicomFile, stream: IO[bytes]) -> Readable:
    """What follows the meta information. Seeking there would switch off a zip's checksum."""
    stream.read(file.meta_end)
    return Inflated.of_dicom(stream) if file.is_deflated else stream


def _read(file: File, stream: IO[bytes], data: bytes, start: int, only_images: bool) -> tuple[DicomFile, Dataset]:
    meta, meta_end = _meta(data, start)
    if meta_end + 8 > len(data):
        data += stream.read(_MOST_META_BYTES)
        meta, meta_end = _meta(data, start)
    syntax, body = meta.get(_SYNTAX), data[meta_end:]
    source: Readable = stream
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        stream.seek(meta_end)
        source = Inflated.of_dicom(stream)
        body = source.read(_FIRST_BYTES)
    header, size, pixels = _parse(body, source.read, syntax or uid.ImplicitVRLittleEndian, only_images, file.name)
    if not header:
        raise EOFError("nothing follows the file's meta information")
    syntax = syntax or (uid.ImplicitVRLittleEndian if header.original_encoding[0] else uid.ExplicitVRLittleEndian)
    return DicomFile(
        **vars(file),
        syntax=uid.UID(syntax),
        sop_class=meta.get(_SOP_CLASS, ""),
        meta_end=meta_end,
        header_size=size,
        pixels=pixels,
    ), header


def _meta(data: bytes, start: int) -> tuple[dict[int, str], int]:
    """Group 2, and where it ends. Some archives leave the network's group 0 after it."""
    stream = BytesIO(data)
    stream.seek(start)
    elements = data_element_generator(stream, False, True, lambda tag, _vr, _length: tag >> 16 not in (0, 2))
    values = {int(element.tag): element.value for element in elements}
    texts = {tag: value.decode("latin-1").strip(" \0") for tag, value in values.items() if isinstance(value, bytes)}
    return texts, stream.tell()


def _parse(
    data: bytes, read: Callable[[int], bytes], syntax: str, only_images: bool, name: str
) -> tuple[Dataset, int, PixelElement | None]:
    """Tries again with more of the file until the header's end is in it."""
    little_endian = syntax != uid.ExplicitVRBigEndian
    while True:
        items = data.count(b"\xfe\xff\x00\xe0" if little_endian else b"\xff\xfe\xe0\x00")
        if items > limits.MAX_ITEMS:
            raise InputError(f"Cannot read {name}: it has over {limits.MAX_ITEMS:,} items. Export less of it.")
        stream, end, failure = BytesIO(data), _End(only_images), None
        try:
            header = read_dataset(stream, syntax == uid.ImplicitVRLittleEndian, little_endian, stop_when=end)
        except tags.DAMAGE as error:
            failure = error
        if end.reached and failure is None:
            return header, stream.tell(), end.pixels
        if end.too_long or len(data) > limits.MAX_HEADER_BYTES:
            raise InputError(
                f"Cannot read {name}: it is damaged, or its header is over {limits.MAX_HEADER_BYTES // 2**20} MiB. "
                "Copy it again, or export less of it."
            )
        more = read(min(7 * max(len(data), _FIRST_BYTES), limits.MAX_HEADER_BYTES + 1 - len(data)))
        if not more:
            if failure is not None:
                raise failure
            if not only_images:
                tags.require_whole(header)
            return header, len(data), None
        data += more
