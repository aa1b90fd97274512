"""Reading a compressed stream in pieces, so that no file can unpack to more than was asked for."""

import zlib
from typing import IO, Protocol

GZIP_OR_ZLIB, RAW_DEFLATE = 47, -15
MOST_GAIN = 1032
"""No deflate stream unpacks to more than so many times its size."""
_INPUT_BYTES = 2**17


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Inflated:
    """A stream that ends early raises EOFError. Its checksum is verified on reading past its end."""

    def __init__(self, file: IO[bytes], wbits: int = GZIP_OR_ZLIB) -> None:
        self._file, self._wbits, self._inflater = file, wbits, zlib.decompressobj(wbits)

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
                if self._wbits == RAW_DEFLATE or not data.startswith(b"\x1f\x8b"):
                    return b""
                self._inflater = zlib.decompressobj(self._wbits)  # a gzip file may have several members
            else:
                data = self._inflater.unconsumed_tail or self._file.read(_INPUT_BYTES)
            if piece := self._inflater.decompress(data, size):
                return piece
            if not data and not self._inflater.eof:
                raise EOFError("the compressed data end early")
