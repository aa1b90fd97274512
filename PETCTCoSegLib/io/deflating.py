"""Writing gzip streams of images that are mostly empty, in a time that follows what they hold."""

import functools
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_BLOCK_BYTES = 4096


def write_gzip(file: IO[bytes], pieces: Iterable[bytes | np.ndarray]) -> None:
    """One ordinary gzip member. Deflate refers to nothing before a full flush, so ready-made zeros can follow."""
    from zlib_ng import zlib_ng  # Slicer installs it on first use

    compressor, checksum, size = zlib_ng.compressobj(2, wbits=-15), 0, 0
    file.write(_GZIP_HEADER)
    for piece in pieces:
        data = np.frombuffer(piece if isinstance(piece, bytes) else np.ascontiguousarray(piece), np.uint8)
        checksum, size = zlib_ng.crc32(data.data, checksum), size + data.size
        for run, is_empty in _runs(data):
            if is_empty:
                blocks = run.size // _BLOCK_BYTES
                file.write(compressor.flush(zlib.Z_FULL_FLUSH))
                file.writelines(_zeros(1 << bit) for bit in range(blocks.bit_length()) if blocks >> bit & 1)
            else:
                file.write(compressor.compress(run.data))
    file.write(compressor.flush() + struct.pack("<II", checksum, size % 2**32))


def _runs(data: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """Stretches of whole empty blocks, and what lies between them."""
    blocks = data[: data.size - data.size % _BLOCK_BYTES].view(np.uint64).reshape(-1, _BLOCK_BYTES // 8)
    empty = np.append(np.bitwise_or.reduce(blocks, axis=1) == 0, False)
    starts = [0, *(np.flatnonzero(np.diff(empty)) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(empty)], strict=True):
        yield data[start * _BLOCK_BYTES : stop * _BLOCK_BYTES], bool(empty[start])


@functools.cache
def _zeros(blocks: int) -> bytes:
    compressor = zlib.compressobj(6, wbits=-15)
    return compressor.compress(bytes(blocks * _BLOCK_BYTES)) + compressor.flush(zlib.Z_FULL_FLUSH)
