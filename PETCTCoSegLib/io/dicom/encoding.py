"""Long sequences as bytes, after PS3.5 section 7. pydicom takes a millisecond for each of their items."""

import functools
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from . import derived
from .series import Frame

_BINARY = {"US": "H", "UL": "L"}
_LONG_FORM = ("SQ", "OB")


@dataclass(frozen=True)
class Encoder:
    """Little-endian. Text must be ASCII."""

    implicit_vr: bool

    def elements(self, **values: object) -> bytes:
        """Give them in the order of their tags. A sequence is a list of its items' elements."""
        encoded = {keyword: _value(_described(keyword)[1], value) for keyword, value in values.items()}
        return b"".join(self.head(keyword, len(value)) + value for keyword, value in encoded.items())

    def head(self, keyword: str, length: int) -> bytes:
        tag, vr = _described(keyword)
        if self.implicit_vr:
            return tag + struct.pack("<L", length)
        return tag + vr.encode() + struct.pack("<xxL" if vr in _LONG_FORM else "<H", length)

    def image_reference(self, frame: Frame, whole_file: bool = False) -> bytes:
        return self.elements(
            ReferencedSOPClassUID=frame.text("SOPClassUID"),
            ReferencedSOPInstanceUID=frame.text("SOPInstanceUID"),
            **({} if frame.index is None or whole_file else {"ReferencedFrameNumber": frame.index + 1}),
        )

    def file(self, dataset: Dataset, **sequences: Iterable[bytes]) -> memoryview:
        """The dataset with these sequences. In memory, as pydicom would put a traceback into a full disk's message."""
        for keyword in sequences:
            dataset.pop(keyword, None)
        derived.declare_character_set(dataset)
        for keyword, items in sequences.items():
            value = _value("SQ", items)
            dataset[keyword] = RawDataElement(Tag(keyword), "SQ", len(value), value, 0, self.implicit_vr, True)
        # Told that nothing needs recoding, pydicom passes raw elements through.
        dataset.set_original_encoding(self.implicit_vr, True, convert_encodings(dataset.SpecificCharacterSet))
        dataset.ensure_file_meta()
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if self.implicit_vr else uid.ExplicitVRLittleEndian
        )
        stream = BytesIO()
        dataset.save_as(stream, enforce_file_format=True)
        return stream.getbuffer()


def decimals(values: np.ndarray) -> str:
    """Five places keep millimetres within the 16 characters of a decimal string."""
    return "\\".join(map(repr, (np.round(values, 5) + 0.0).ravel().tolist()))


@functools.cache
def _described(keyword: str) -> tuple[bytes, str]:
    tag = Tag(keyword)
    return struct.pack("<HH", tag.group, tag.element), dictionary_VR(tag)[:2]


def _value(vr: str, value: object) -> bytes:
    parts: list = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if vr == "SQ":
        return b"".join(struct.pack("<HHL", 0xFFFE, 0xE000, len(item)) + item for item in parts)
    if vr in _BINARY:
        return struct.pack(f"<{len(parts)}{_BINARY[vr]}", *parts)
    text = "\\".join(map(str, parts)).encode("ascii")
    return text + (b"\0" if vr == "UI" else b" ") * (len(text) % 2)
