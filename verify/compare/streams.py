"""Reading files that may be huge or hostile, within stated limits."""

import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, cast

from isal import igzip, isal_zlib

from evidence.store.hashing import CHUNK
from evidence.wording import size

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

LONGEST_RECORD = 64 << 20
"""Bytes in a line, record or XML token that has to be held whole."""
LARGEST_DOCUMENT = 256 << 20
"""Bytes in a notebook, index or binary header, which are parsed in memory."""
MOST_EXPANSION = 2100
"""Bytes unpacked for each byte stored, over all layers. One layer of deflate cannot pass 1,032."""
FREE_EXPANSION = 64 << 20
"""Bytes that any file may unpack to, however small it is."""

GZIP_MAGIC = b"\x1f\x8b"
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

PARSE_ERRORS = (ValueError, EOFError, igzip.BadGzipFile, cast(type[Exception], isal_zlib.error))
"""What reading through these streams raises for a damaged file."""

Stream = io.BufferedReader
Line = tuple[int | str, bytes]
"""Where it is (a line number, or words), and its text with the line end."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Allowance:
    """How much more may be unpacked from some stored bytes."""

    def __init__(self, stored: int) -> None:
        self._left = FREE_EXPANSION + MOST_EXPANSION * stored

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise ValueError(f"it unpacks to more than {MOST_EXPANSION:,} times its size")


class _Unpacked(io.RawIOBase):
    def __init__(self, source: Readable, allowance: Allowance) -> None:
        self._source = source
        self.allowance = allowance
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._source.read(len(view))
        self.allowance.spend(len(data))
        self._position += len(data)
        view[: len(data)] = data
        return len(data)


def unpacked(source: Readable, allowance: Allowance) -> Stream:
    return Stream(_Unpacked(source, allowance), 1 << 16)


def gunzipped(stream: Stream, allowance: Allowance) -> Stream:
    """Reading it to the end checks every member's length and CRC."""
    if stream.seekable() and is_bgzf(stream.peek(16)):
        stream.seek(-len(BGZF_END), io.SEEK_END)
        if stream.read() != BGZF_END:
            raise ValueError("it is cut short: the bgzip end marker is missing")
        stream.seek(0)
    return unpacked(igzip.IGzipFile(fileobj=stream, mode="rb"), allowance)  # type: ignore[no-untyped-call]


def is_bgzf(head: bytes) -> bool:
    return head[:4] == BGZF_END[:4] and head[10:16] == BGZF_END[10:16]


def starts_with(stream: Stream, prefix: bytes) -> bool:
    return stream.peek(len(prefix)).startswith(prefix)


def inflated(pieces: Iterable[bytes], origin: Stream) -> Iterator[bytes]:
    """One whole zlib stream found in `origin`, in blocks of one size, however it was split or compressed."""
    inflater = isal_zlib.decompressobj()
    block = b""
    for piece in pieces:
        while not inflater.eof:
            block += inflater.decompress(piece, CHUNK - len(block))
            piece = b"" if inflater.eof else inflater.unconsumed_tail
            if len(block) < CHUNK:
                break
            if isinstance(origin.raw, _Unpacked):
                origin.raw.allowance.spend(len(block))
            yield block
            block = b""
        if inflater.eof and (piece or inflater.unused_data):
            raise ValueError("bytes follow the end of its compressed data")
    if not inflater.eof:
        raise ValueError("its compressed data is cut short")
    yield block


def read_exactly(stream: Readable, count: int, most: int = LARGEST_DOCUMENT) -> bytes:
    if not 0 <= count <= most:
        raise ValueError(f"it declares a part of {count:,} bytes; the limit is {size(most)}")
    data = stream.read(count)
    if len(data) < count:
        raise ValueError("it is cut short")
    return data


def read_integer(stream: Readable, width: int = 4) -> int:
    """Unsigned and little-endian."""
    return int.from_bytes(read_exactly(stream, width), "little")


def read_whole(stream: Readable) -> bytes:
    whole = io.BytesIO()
    while block := stream.read(CHUNK):
        if whole.tell() + len(block) > LARGEST_DOCUMENT:
            raise ValueError(f"it is larger than {size(LARGEST_DOCUMENT)}")
        whole.write(block)
    return whole.getvalue()


def in_memory(data: bytes) -> Stream:
    return Stream(io.BytesIO(data))


def opened(stream: Stream, stored: int) -> Stream:
    """The content of a file of `stored` bytes, which may or may not be gzipped."""
    return gunzipped(stream, Allowance(stored)) if starts_with(stream, GZIP_MAGIC) else stream


def seekable(stream: Stream) -> Stream:
    return stream if stream.seekable() else in_memory(read_whole(stream))


def read_line(stream: Stream) -> bytes:
    line = stream.readline(LONGEST_RECORD + 1)
    if len(line) > LONGEST_RECORD:
        raise ValueError(f"it has a line longer than {size(LONGEST_RECORD)}")
    return line


class NotText(ValueError):
    """Lines were asked of a binary file."""


def text_lines(stream: Stream, first: int = 1) -> Iterator[Line]:
    """What is left of a text file. A line ends in LF, CRLF or CR."""
    while block := stream.read(1 << 16):
        block += read_line(stream)
        if b"\0" in block:
            raise NotText("it is not text")
        lines = block.splitlines(keepends=True)
        yield from enumerate(lines, first)
        first += len(lines)
