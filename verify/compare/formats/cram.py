"""CRAM 3: the header of SAM, then containers that must match to the byte.

Records are never decoded. That would take the reference genome, which libraries fetch from the network.
"""

import io
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple
from zlib import crc32

from verify.compare.contrast import lines_difference
from verify.compare.formats.binary import sam_header
from verify.compare.streams import (
    Allowance,
    Line,
    Readable,
    Stream,
    gunzipped,
    in_memory,
    read_exactly,
    read_integer,
    read_whole,
)

MAGIC = b"CRAM"
_FILE_ID_SIZE = 20
_END_MARK = 0x454F46
_RAW, _GZIP = 0, 1


class _Container(NamedTuple):
    head: bytes
    body: bytes
    position: int
    records: int
    blocks: int


class _Checked:
    """Reads a part that ends in its own CRC."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._seen = io.BytesIO()

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self._seen.write(data)
        return data

    def finish(self) -> bytes:
        if read_integer(self._stream) != crc32(self._seen.getbuffer()):
            raise ValueError("a checksum in it is wrong")
        return self._seen.getvalue()


def difference(was: Stream, now: Stream) -> str | None:
    if found := lines_difference(_header(was), _header(now)):
        return found
    passed = 0
    for old, new in zip_longest(_containers(was), _containers(now)):
        if old != new:
            first = old if old and old.records else new or old
            return (
                f"records {passed + 1:,} to {passed + first.records:,}, from position {first.position:,}, "
                "differ or are compressed in another way"
            )
        passed += old.records
    return None


def _header(stream: Stream) -> Iterator[Line]:
    version = read_exactly(stream, 6 + _FILE_ID_SIZE)[:6]
    if not version.startswith(MAGIC + b"\3"):
        raise ValueError("it is not CRAM 3")
    yield "version", b"CRAM 3.%d" % version[5]
    container = _container(stream)
    body = in_memory(container.body)
    text = in_memory(_block(body))
    for _ in range(container.blocks - 1):  # room left for the header to grow
        _block(body)
    yield from sam_header(read_exactly(text, read_integer(text)))


def _block(stream: Stream) -> bytes:
    block = _Checked(stream)
    method, _ = read_exactly(block, 2)
    _, size, _ = (_number(block) for _ in range(3))
    data = read_exactly(block, size)
    block.finish()
    if method not in (_RAW, _GZIP):
        raise ValueError("its header is compressed in an unknown way")
    return read_whole(gunzipped(in_memory(data), Allowance(size))) if method == _GZIP else data


def _containers(stream: Stream) -> Iterator[_Container]:
    last = None
    while stream.peek(1):
        yield (last := _container(stream))
    if last is None or (last.position, last.records) != (_END_MARK, 0):
        raise ValueError("it is cut short: the CRAM end marker is missing")


def _container(stream: Stream) -> _Container:
    head = _Checked(stream)
    size = read_integer(head)
    _, position, _, records = (_number(head) for _ in range(4))
    for _ in range(2):  # the running count of records, and the count of bases
        _number(head, most_bytes=9)
    blocks = _number(head)
    for _ in range(_number(head)):  # where its slices start
        _number(head)
    return _Container(head.finish(), read_exactly(stream, size), position, records, blocks)


def _number(stream: Readable, most_bytes: int = 5) -> int:
    """ITF-8 or, in up to nine bytes, LTF-8: the first byte's leading ones count the bytes that follow."""
    first = read_integer(stream, 1)
    following = min(8 - (first ^ 0xFF).bit_length(), most_bytes - 1)
    value = int.from_bytes(bytes([first & 0xFF >> following]) + read_exactly(stream, following))
    return (value >> 8 << 4 | value & 15) if (most_bytes, following) == (5, 4) else value
