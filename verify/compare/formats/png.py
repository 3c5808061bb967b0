"""PNG: every chunk bar text and time, with the pixel data inflated."""

import struct
from collections.abc import Iterator
from itertools import groupby, zip_longest
from zlib import crc32

from verify.compare.contrast import common_prefix
from verify.compare.streams import Stream, inflated, read_exactly

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_STAMPS = (b"tEXt", b"zTXt", b"iTXt", b"tIME")
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def difference(was: Stream, now: Stream) -> str | None:
    header, passed = b"", 0
    for (kind, old), (new_kind, new) in zip_longest(_parts(was), _parts(now), fillvalue=(b"", b"")):
        if kind != new_kind:
            return f"a {kind.decode()} chunk has given way to {new_kind.decode()}"
        if old != new and kind == b"IHDR":
            return f"the image was {_shape(old)}, and is {_shape(new)}"
        if old != new and kind == b"IDAT":
            return f"the pixels differ{_row(header, passed + common_prefix(old, new))}"
        if old != new:
            return f"the {kind.decode()} chunk differs"
        header = header or old
        passed += len(old) if kind == b"IDAT" else 0
    return None


def _parts(stream: Stream) -> Iterator[tuple[bytes, bytes]]:
    for kind, chunks in groupby(_chunks(stream), key=lambda chunk: chunk[0]):
        pieces = (data for _, data in chunks)
        if kind not in _STAMPS:
            yield from ((kind, data) for data in (inflated(pieces, stream) if kind == b"IDAT" else pieces))


def _chunks(stream: Stream) -> Iterator[tuple[bytes, bytes]]:
    if stream.read(len(SIGNATURE)) != SIGNATURE:
        raise ValueError("it is not PNG")
    kind = b""
    while kind != b"IEND":
        size, kind = struct.unpack(">I4s", read_exactly(stream, 8))
        data = read_exactly(stream, size)
        if int.from_bytes(read_exactly(stream, 4)) != crc32(data, crc32(kind)):
            raise ValueError("a checksum in it is wrong")
        yield kind, data
    if stream.read(1):
        raise ValueError("bytes follow the end of the image")


def _shape(header: bytes) -> str:
    width, height, depth, colour, interlaced = struct.unpack(">IIBBxx?", header)
    return f"{width} by {height} ({depth}-bit, colour type {colour}{', interlaced' * interlaced})"


def _row(header: bytes, offset: int) -> str:
    width, height, depth, colour, interlaced = struct.unpack(">IIBBxx?", header)
    row_size = 1 + (width * depth * _CHANNELS[colour] + 7) // 8
    return "" if interlaced else f", first in row {offset // row_size + 1:,} of {height:,}"
