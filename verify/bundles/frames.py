"""A zstd file as small frames, any of which can be decompressed alone (zstd's seekable format)."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import IO, NamedTuple

import zstandard

from evidence import wording
from evidence.reading.run import refuse
from verify.bundles.container import LARGEST_LISTING, SharedFile

MAGIC = zstandard.FRAME_HEADER
SKIPPABLE = struct.Struct("<II")
"""Starts a frame that decompressors pass over: its magic number, and the length of what follows."""
INDEX_MAGIC = 0x184D2A5D
TABLE_MAGIC = 0x184D2A5E
TABLE_ENTRY = struct.Struct("<II")
TABLE_FOOTER = struct.Struct("<IBI")
"""The number of frames, flags (none), and `SEEKABLE_MAGIC`."""
SEEKABLE_MAGIC = 0x8F92EAB1

LARGEST_FRAME = 5 << 20
LARGEST_WINDOW = 1 << 27
MOST_EXPANSION = 1000
"""How many times its own size a repacked archive may come to, beyond `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 1 << 28

_REFRAMED = 1 << 20
_FRAMES_KEPT = 8
_RUN_OF_ONE_BYTE = 1


class Frame(NamedTuple):
    packed_size: int
    size: int


class Frames:
    """Random access to the decompressed stream. Safe to use from several threads."""

    def __init__(self, file: SharedFile, table: list[Frame]) -> None:
        self.file = file
        self.table = table
        self.starts = [0, *accumulate(frame.size for frame in table)]
        self.size = self.starts[-1]
        self._offsets = [0, *accumulate(frame.packed_size for frame in table)]
        self._recent = lru_cache(_FRAMES_KEPT)(self.decompress)

    def packed(self, number: int) -> bytes:
        return self.file.read_at(self._offsets[number], self.table[number].packed_size)

    def decompress(self, number: int) -> bytes | None:
        """One frame, or None if it is damaged."""
        size = self.table[number].size
        data = decompress_frame(self.packed(number), size) if size else b""
        return data if data is not None and len(data) == size else None

    def chunks(self, offset: int, size: int, subject: str) -> Iterator[bytes]:
        end, number = offset + size, bisect_right(self.starts, offset) - 1
        while offset < end:
            start = self.starts[number]
            is_shared = offset > start or end < self.starts[number + 1]
            data = self._recent(number) if is_shared else self.decompress(number)
            if data is None:
                raise refuse("altered", subject, "lies in a damaged part of the archive")
            yield data[offset - start : end - start]
            offset, number = start + len(data), number + 1

    def read_at(self, offset: int, size: int) -> bytes:
        return b"".join(self.chunks(offset, size, self.file.label))


def decompress_frame(packed: bytes, largest: int) -> bytes | None:
    """The content of exactly one frame, which must state a size that is no larger than this."""
    try:
        if 0 < zstandard.frame_content_size(packed) <= largest:
            return zstandard.ZstdDecompressor().decompress(packed, allow_extra_data=False)
    except zstandard.ZstdError:
        pass
    return None


def seek_table(file: SharedFile) -> list[Frame] | None:
    """The table at the file's end, if it has one that accounts for every byte in frames that are small."""
    footer = file.read_at(file.size - TABLE_FOOTER.size, TABLE_FOOTER.size)
    count, flags, magic = TABLE_FOOTER.unpack(footer)
    length = count * TABLE_ENTRY.size + TABLE_FOOTER.size
    start = file.size - length - SKIPPABLE.size
    if (flags, magic) != (0, SEEKABLE_MAGIC) or start < 0 or length > LARGEST_LISTING // 16:
        return None
    data = file.read_at(start, file.size - start - TABLE_FOOTER.size)
    table = list(map(Frame._make, TABLE_ENTRY.iter_unpack(data[SKIPPABLE.size :])))
    fits = all(max(frame) <= (LARGEST_FRAME if frame.size else LARGEST_LISTING) for frame in table)
    is_whole = sum(frame.packed_size for frame in table) == start
    return table if fits and is_whole and SKIPPABLE.unpack_from(data) == (TABLE_MAGIC, length) else None


def reframe(source: IO[bytes], label: str, scratch: IO[bytes]) -> Frames:
    """Copy a stream that another program compressed into small frames, so that it too allows seeking."""
    file = SharedFile(source, label)
    _require_whole_frames(file)
    most = FREE_EXPANSION + MOST_EXPANSION * file.size
    compressor, table, total = zstandard.ZstdCompressor(level=1), [], 0
    for chunk in _decompressed(source, label):
        total += len(chunk)
        if total > most:
            advice = "if you trust it, unpack it with tar and give the folder"
            raise refuse("too-large", label, f"was repacked, and expands past {wording.size(most)}; {advice}")
        table.append(Frame(scratch.write(compressor.compress(chunk)), len(chunk)))
    return Frames(SharedFile(scratch, label), table)


def _decompressed(source: IO[bytes], label: str) -> Iterable[bytes]:
    source.seek(0)
    decompressor = zstandard.ZstdDecompressor(max_window_size=LARGEST_WINDOW)
    try:
        with decompressor.stream_reader(source, read_across_frames=True, closefd=False) as stream:
            yield from iter(lambda: stream.read(_REFRAMED), b"")
    except zstandard.ZstdError as error:
        raise refuse("altered", label, f"does not decompress ({error})") from None


def _require_whole_frames(file: SharedFile) -> None:
    """Walk the block headers (RFC 8878, 3.1): the library ends a cut stream without a word."""
    offset = 0
    while offset != file.size:
        head = file.read_at(offset, SKIPPABLE.size)
        magic, length = SKIPPABLE.unpack(head)
        if magic == INDEX_MAGIC:
            raise refuse("truncated", file.label, "is cut short or damaged: its seek table cannot be read")
        if magic >> 4 == TABLE_MAGIC >> 4:
            offset += SKIPPABLE.size + length
            continue
        if not head.startswith(MAGIC):
            raise refuse("malformed", file.label, f"is damaged: no zstd frame starts at byte {offset:,}")
        offset += zstandard.frame_header_size(head)
        is_last = False
        while not is_last:
            block = int.from_bytes(file.read_at(offset, 3), "little")
            is_last = bool(block & 1)
            offset += 3 + (1 if block >> 1 & 3 == _RUN_OF_ONE_BYTE else block >> 3)
        offset += 4 if head[4] & 4 else 0  # the checksum
