"""Reading the binning indexes (BAI, TBI and CSI) into one shape."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from verify.compare.streams import Stream, read_exactly, read_integer

_DEEPEST_BINNING = 12

Chunk = tuple[int, int]


class Bin(NamedTuple):
    chunks: list[Chunk]
    first: int | None
    """CSI only: no record before this offset reaches the bin."""


class Sequence(NamedTuple):
    """What an index says of one reference sequence."""

    bins: dict[int, Bin]
    windows: list[int]
    """BAI and TBI only: for each window of the smallest bin's width, as `Bin.first`."""
    extent: Chunk | None
    counts: Chunk | None
    """Mapped and unmapped records."""


class Layout(NamedTuple):
    magic: bytes
    shift: int
    depth: int
    columns: bytes
    """For an index of text: tabix's settings, then the names of the sequences."""

    def first_bin(self, level: int) -> int:
        return ((1 << 3 * level) - 1) // 7

    def bin_of(self, begin: int, end: int) -> int:
        """The smallest that holds this span."""
        climb = min(self.depth, -(-((begin ^ end - 1) >> self.shift).bit_length() // 3))
        return self.first_bin(self.depth - climb) + (begin >> self.shift + 3 * climb)

    def first_window(self, number: int) -> int:
        level = ((7 * number + 1).bit_length() - 1) // 3
        return number - self.first_bin(level) << 3 * (self.depth - level)


class BinIndex(NamedTuple):
    layout: Layout
    sequences: list[Sequence]
    unplaced: int | None


def read_index(stream: Stream, position: Callable[[int], int]) -> BinIndex:
    """`position` turns each virtual offset into whatever the caller compares."""
    magic = read_exactly(stream, 4)
    if magic == b"CSI\1":
        shift, depth = read_integer(stream), read_integer(stream)
        layout = Layout(magic, shift, depth, read_exactly(stream, read_integer(stream)))
        count = read_integer(stream)
    elif magic == b"TBI\1":
        count, settings = read_integer(stream), read_exactly(stream, 28)
        layout = Layout(
            magic, 14, 5, settings + read_exactly(stream, int.from_bytes(settings[24:], "little"))
        )
    elif magic == b"BAI\1":
        count, layout = read_integer(stream), Layout(magic, 14, 5, b"")
    else:
        raise ValueError("it is not an index")
    if layout.depth > _DEEPEST_BINNING or layout.shift > 63:
        raise ValueError("its bins are of an impossible size")
    sequences = [_read_sequence(stream, layout, position) for _ in range(count)]
    unplaced = read_integer(stream, 8) if stream.peek(1) else None
    if stream.read(1):
        raise ValueError("bytes follow the end of the index")
    return BinIndex(layout, sequences, unplaced)


def _read_sequence(stream: Stream, layout: Layout, position: Callable[[int], int]) -> Sequence:
    is_csi = layout.magic == b"CSI\1"
    summary = layout.first_bin(layout.depth + 1) + 1
    bins: dict[int, Bin] = {}
    extent = counts = None
    for _ in range(read_integer(stream)):
        number = read_integer(stream)
        first = read_integer(stream, 8) if is_csi else None
        pairs = list(struct.iter_unpack("<QQ", read_exactly(stream, 16 * read_integer(stream))))
        if number == summary and len(pairs) == 2 and not counts and not first:
            extent, counts = (position(pairs[0][0]), position(pairs[0][1])), pairs[1]
        elif number < summary - 1 and number not in bins and pairs:
            chunks = [(position(begin), position(end)) for begin, end in pairs]
            bins[number] = Bin(chunks, None if first is None else position(first))
        else:
            raise ValueError(f"its bin {number} is impossible, empty or given twice")
    windows = b"" if is_csi else read_exactly(stream, 8 * read_integer(stream))
    return Sequence(
        bins, [position(offset) for (offset,) in struct.iter_unpack("<Q", windows)], extent, counts
    )
