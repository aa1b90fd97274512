"""Reading a compressed stream in pieces, so that no file can unpack to more than was asked for."""

import zlib
from types import ModuleType
from typing import IO, Protocol

_GZIP_OR_ZLIB, _RAW_DEFLATE = 47, -15
MOST_GAIN = 1032
"""No deflate stream unpacks to more than so many times its size."""
_INPUT_BYTES = 2**17


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Inflated:
    """A stream that ends early raises EOFError, and a damaged one ValueError.

    Its checksum is verified on reading past its end.
    """

    def __init__(self, file: IO[bytes], library: ModuleType, wbits: int) -> None:
        self._file, self._library, self._wbits = file, library, wbits
        self._inflater = library.decompressobj(wbits)

    @staticmethod
    def of_image(file: IO[bytes]) -> "Inflated":
        """zlib-ng is about three times as fast as zlib."""
        from zlib_ng import zlib_ng  # Slicer installs it on first use

        return Inflated(file, zlib_ng, _GZIP_OR_ZLIB)

    @staticmethod
    def of_dicom(file: IO[bytes]) -> "Inflated":
        """Slicer reads SUV from these before anything is installed."""
        return Inflated(file, zlib, _RAW_DEFLATE)

    def read(self, size: int, /) -> bytes:
        pieces = []
        while size and (piece := self.read1(size)):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def read1(self, size: int) -> bytes:
        """At least one byte, but for the end."""
        while True:
            if self._inflater.eof:
                data = self._inflater.unused_data + self._file.read(2)
                if self._wbits == _RAW_DEFLATE or not data.startswith(b"\x1f\x8b"):
                    return b""
                self._inflater = self._library.decompressobj(self._wbits)  # a gzip file may have several members
            else:
                data = self._inflater.unconsumed_tail or self._file.read(_INPUT_BYTES)
            try:
                if piece := self._inflater.decompress(data, size):
                    return piece
            except self._library.error as error:
                raise ValueError("the compressed data are damaged") from error
            if not data and not self._inflater.eof:
                raise EOFError("the compressed data end early")
