"""The stored values of one file's frames."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import IO, NamedTuple

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.filereader import data_element_generator
from pydicom.pixels import as_pixel_options, get_decoder

from ...errors import InputError
from .. import limits
from ..inflating import MOST_GAIN, Readable
from ..layout import least_surplus
from . import jpeg, tags
from .headers import PIXEL_DATA, DicomFile, open_body

_PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian)
_PIECE_BYTES = 2**16


class Format(NamedTuple):
    frames: int
    shape: tuple[int, int]
    bits_allocated: int
    bits_stored: int
    signed: bool

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"<{'i' if self.signed else 'u'}{max(self.bits_allocated // 8, 1)}")

    @property
    def value_range(self) -> tuple[int, int]:
        lowest = -(2 ** (self.bits_stored - 1)) if self.signed else 0
        return lowest, lowest + 2**self.bits_stored - 1


def format_of(file: DicomFile, header: Dataset) -> Format:
    """Checked against the file's size, so that no damaged header has memory set aside for it."""
    frames, rows, columns, allocated, stored, signed, samples = (
        tags.number(header, keyword)
        for keyword in (
            *("NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation"),
            "SamplesPerPixel",
        )
    )
    if file.pixels is None or file.pixels.tag != PIXEL_DATA:
        raise EOFError("there are no whole-number pixels")
    if not (rows and columns and allocated in (1, 8, 16, 32) and stored and signed in (0, 1) and samples == 1):
        raise ValueError("the pixels are not described")
    found = Format(int(frames or 1), (int(rows), int(columns)), int(allocated), int(stored), bool(signed))
    if min(found.frames, *found.shape, found.bits_stored) < 1 or found.bits_stored > found.bits_allocated:
        raise ValueError("the pixels are not described")
    limits.require_at_most(limits.MAX_SLICE_PIXELS, int(rows * columns), "pixels in a slice", "image", "Crop it.")
    size = -(-found.frames * found.shape[0] * found.shape[1] * found.bits_allocated // 8)
    if max(size, file.size) > limits.MAX_FILE_BYTES:
        raise InputError(f"Cannot read {file.name}: it is, or unpacks to, over {limits.MAX_FILE_BYTES / 2**30:g} GiB.")
    if file.syntax in (*_PLAIN, uid.ExplicitVRBigEndian):
        padding = file.pixels.length - size
        room = file.size * MOST_GAIN if file.is_deflated else file.size - file.meta_end - file.header_size
        # Some writers pad. Single slices confirm each other's size, but a file of many frames stands alone.
        too_much = size if frames is None else least_surplus(found.shape, found.dtype)
        if file.pixels.length > room or not 0 <= padding < too_much:
            raise ValueError("there are more or fewer pixels than the header says")
    elif file.syntax not in jpeg.FRAME_MARKERS and not _has_decoder(file.syntax):
        name = file.syntax.name if file.syntax.type else "its transfer syntax"
        raise InputError(f"Cannot read {file.name}: there is no decoder for {name}. Export the series uncompressed.")
    return found


def stored_planes(file: DicomFile, header: Dataset, form: Format, stream: IO[bytes]) -> Iterator[np.ndarray]:
    """One at a time. Take them all, as only the end shows whether they were whole."""
    assert file.pixels is not None
    body = open_body(file, stream)
    body.read(file.header_size)
    if file.syntax in _PLAIN:
        body.read(8 if file.pixels.vr is None else 12)
        planes = _bit_planes(body, form) if form.bits_allocated == 1 else _plain_planes(body, header, form)
    else:
        planes = _decoded_planes(body.read(file.size), file, header, form)
    for _, plane in zip(range(form.frames), planes, strict=True):
        yield plane
    for _ in range(0, limits.MAX_FILE_BYTES, _PIECE_BYTES):  # at its end, a zip verifies the checksum
        if not body.read(_PIECE_BYTES):
            break


def _has_decoder(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _plain_planes(body: Readable, header: Dataset, form: Format) -> Iterator[np.ndarray]:
    """pydicom's decoder takes longer to set up than these take to read."""
    spare_bits, (lowest, highest) = form.bits_allocated - form.bits_stored, form.value_range
    for _ in range(form.frames):
        data = body.read(form.shape[0] * form.shape[1] * form.dtype.itemsize)
        plane = np.frombuffer(data, form.dtype).reshape(form.shape)
        if spare_bits and (plane.max() > highest or (form.signed and plane.min() < lowest)):
            if tags.number(header, "HighBit") not in (None, form.bits_stored - 1):
                raise ValueError("the values are not in the bits that the header gives")
            plane = plane << spare_bits >> spare_bits  # old files keep overlays in the spare bits
        yield plane


def _bit_planes(body: Readable, form: Format) -> Iterator[np.ndarray]:
    """Frames follow one another bit by bit. pydicom's iterator takes them to begin on whole bytes."""
    size, left = form.shape[0] * form.shape[1], np.zeros(0, np.uint8)
    for _ in range(form.frames):
        bits = np.unpackbits(np.frombuffer(body.read(-((left.size - size) // 8)), np.uint8), bitorder="little")
        bits = np.concatenate([left, bits]) if left.size else bits
        yield bits[:size].reshape(form.shape)
        left = bits[size:]


def _decoded_planes(data: bytes, file: DicomFile, header: Dataset, form: Format) -> Iterator[np.ndarray]:
    element = next(data_element_generator(BytesIO(data), False, file.syntax.is_little_endian))
    options = as_pixel_options(header, pixel_keyword="PixelData", pixel_vr=element.VR, raw=True)
    planes: Iterable[np.ndarray]
    if file.syntax == uid.ExplicitVRBigEndian:
        planes = get_decoder(file.syntax).as_array(element.value or b"", **options)[0].reshape(-1, *form.shape)
    else:
        table = options.pop("extended_offsets", None)
        frames = generate_frames(element.value or b"", number_of_frames=form.frames, extended_offsets=table)
        planes = (_decoded(frame, file.syntax, form, options) for frame in frames)
    for plane in planes:
        if plane.shape != form.shape:
            raise ValueError("a frame is not of the size that the header gives")
        yield plane


def _decoded(frame: bytes, syntax: uid.UID, form: Format, options: dict) -> np.ndarray:
    """pydicom's own iterator fails where it has to correct the sign of JPEG 2000 data."""
    if syntax in jpeg.FRAME_MARKERS:
        return jpeg.decode(frame, syntax, form.shape, form.dtype, form.bits_stored)
    options = dict(options, number_of_frames=1)
    return get_decoder(syntax).as_array(encapsulate([frame]), **options)[0]
