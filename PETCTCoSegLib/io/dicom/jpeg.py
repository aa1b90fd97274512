"""Lossless and 12-bit JPEG. pydicom needs a further, GPL, package for these, and SimpleITK has GDCM built in."""

import struct
import tempfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from ...errors import InputError

_LOSSLESS, _HUFFMAN_TABLES, _SCAN = 0xC3, 0xC4, 0xDA
FRAME_MARKERS = {uid.JPEGExtended12Bit: (0xC0, 0xC1), uid.JPEGLossless: (_LOSSLESS,), uid.JPEGLosslessSV1: (_LOSSLESS,)}
# Quantisation tables, the restart interval, comments and application data.
_OTHER_MARKERS = (0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0))


def decode(frame: bytes, syntax: uid.UID, shape: tuple[int, int], dtype: np.dtype, bits_stored: int) -> np.ndarray:
    """GDCM rescales and inverts as it sees fit, so it gets the bare pixels, with nothing about the patient."""
    bare = Dataset()
    bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "2.25.1"
    bare.SamplesPerPixel, bare.PhotometricInterpretation = 1, "MONOCHROME2"
    bare.Rows, bare.Columns = shape
    bare.BitsAllocated, bare.BitsStored, bare.HighBit = 8 * dtype.itemsize, bits_stored, bits_stored - 1
    bare.PixelRepresentation = int(dtype.kind == "i")
    bare.add_new("PixelData", "OB", encapsulate([_checked(frame, syntax, shape, bare.BitsAllocated)]))
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = syntax
    stream = BytesIO()
    bare.save_as(stream, enforce_file_format=True)
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "pixels.dcm")
            path.write_bytes(stream.getbuffer())
            return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))[0]
    except OSError as error:
        raise InputError(f"JPEG is decoded by way of a temporary file: {error.strerror}. Check that folder.") from None


def _checked(frame: bytes, syntax: uid.UID, shape: tuple[int, int], bits_allocated: int) -> bytes:
    """The frame without what decoding does not need. A damaged header makes GDCM crash the whole program."""
    kept, precision, tables = [b"\xff\xd8"], 0, set()
    if not frame.startswith(kept[0]) or b"\xff\xd9" not in frame[-64:]:
        raise ValueError("the JPEG data are cut")
    for marker, body, end in _segments(frame):
        if marker in FRAME_MARKERS[syntax] and not precision:
            precision, *size, components, component, sampling, _ = struct.unpack(">BHHBBBB", body)
            fits = bits_allocated in (8, 16) and max(bits_allocated - 7, 2) <= precision <= bits_allocated
            sound = fits and (*size, components) == (*shape, 1) and sampling in (0x11, 0x12, 0x21, 0x22)
        elif marker == _HUFFMAN_TABLES:
            tables |= set(_huffman_tables(body))
            sound = True
        elif marker == _SCAN and precision:
            count, scanned, table, predictor, last, shift = struct.unpack("6B", body)
            sound = (count, scanned) == (1, component) and table >> 4 in tables
            if _LOSSLESS in FRAME_MARKERS[syntax]:
                sound &= 1 <= predictor <= 7 and last == 0 and shift < precision
        else:
            sound = marker in _OTHER_MARKERS
        if not sound:
            raise ValueError("the JPEG header is damaged")
        if marker < 0xE0:
            kept.append(frame[end - len(body) - 4 : end])
        if marker == _SCAN:
            return b"".join([*kept, frame[end:]])
    raise ValueError("the JPEG data have no scan")


def _segments(frame: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each marker, what it holds and where that ends, after ITU-T T.81 annex B."""
    start = 2
    while frame[start] == 0xFF:
        marker, length = struct.unpack_from(">BH", frame, start + 1)
        if marker == 0xFF:  # a fill byte
            start += 1
            continue
        end = start + 2 + max(length, 2)
        yield marker, frame[start + 4 : end], end
        start = end


def _huffman_tables(body: bytes) -> Iterator[int]:
    """The class and number of each. Its codes must fit their lengths, and those for differences be at most 16 bits."""
    while body:
        kind, counts = body[0], body[1:17]
        symbols, body = body[17 : 17 + sum(counts)], body[17 + sum(counts) :]
        room = sum(count / 2**length for length, count in enumerate(counts, start=1))
        if kind & ~0x13 or not 0 < len(symbols) == sum(counts) <= 256 or room > 1 or (kind < 16 < max(symbols)):
            raise ValueError("a Huffman table is damaged")
        yield kind
