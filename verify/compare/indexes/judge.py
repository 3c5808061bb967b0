"""Comparing two indexes whose data files are already known to hold the same records."""

import os
import re
import struct
from array import array
from bisect import bisect_left
from collections.abc import Callable

from verify.compare.content import unreadable
from verify.compare.indexes.bins import BinIndex, read_index
from verify.compare.indexes.fit import fits
from verify.compare.indexes.spans import spans
from verify.compare.streams import in_memory, is_bgzf, opened, read_exactly, read_integer, read_whole

_DATA_SUFFIXES = {".bai": ".bam", ".crai": ".cram", ".csi": "", ".tbi": "", ".gzi": ""}
_BGZF_HEAD = 18
_CONTAINER_OFFSET = re.compile(rb"^((?:-?\d+\t){3})([1-9]\d*)", re.MULTILINE)


def data_names(path: str) -> list[str]:
    """What the data file of an index may be called: `x.bam` for `x.bam.bai` or `x.bai`. Else empty."""
    stem, suffix = os.path.splitext(path)
    return [stem, stem + _DATA_SUFFIXES[suffix]] if suffix in _DATA_SUFFIXES else []


def index_difference(name: str, indexes: tuple[str, str], data: tuple[str, str]) -> str | None:
    """Each pair of paths is the old file and the new."""
    same = {".crai": _same_crai, ".gzi": _same_gzi}.get(os.path.splitext(name)[1], _same_bins)
    try:
        if same(*(_Indexed(*pair) for pair in zip(indexes, data, strict=True))):
            return None
    except Exception as error:  # as for any rule: what cannot be parsed is different
        return unreadable(error)
    return "the two are not the same index of their data files"


class _Indexed:
    def __init__(self, index: str, data: str) -> None:
        self.data = data
        with open(index, "rb") as file:
            self.index = read_whole(opened(file, os.path.getsize(index)))


class _Blocks:
    """Where each bgzip block of a file starts, as stored and as unpacked. The file's end counts as one."""

    def __init__(self, path: str) -> None:
        self.stored, self.unpacked = array("q", [0]), array("q", [0])
        with open(path, "rb", buffering=0) as file:
            while head := file.read(_BGZF_HEAD):
                size = int.from_bytes(head[16:], "little") + 1
                if not is_bgzf(head) or size < _BGZF_HEAD + 8:
                    raise ValueError("its data file is not in bgzip's blocks")
                self.stored.append(file.seek(self.stored[-1] + size - 4) + 4)
                self.unpacked.append(self.unpacked[-1] + read_integer(file))

    def from_start(self, virtual: int) -> int:
        block = bisect_left(self.stored, virtual >> 16)
        if block < len(self.stored) and self.stored[block] == virtual >> 16:
            offset = self.unpacked[block] + (virtual & 0xFFFF)
            if offset <= self.unpacked[min(block + 1, len(self.stored) - 1)]:
                return offset
        raise ValueError("it points to a place that its data file does not have")

    def from_end(self, virtual: int) -> int:
        """A measure that a longer header does not move. Zero, which writers use for "none", stays apart."""
        return self.unpacked[-1] - self.from_start(virtual) if virtual else -1


def _same_bins(was: _Indexed, now: _Indexed) -> bool:
    def read(side: _Indexed, position: Callable[[int], int]) -> BinIndex:
        return read_index(in_memory(side.index), position)

    def is_true(side: _Indexed, blocks: _Blocks) -> bool:
        index = read(side, blocks.from_start)
        with open(side.data, "rb") as file:
            return fits(index, spans(opened(file, os.path.getsize(side.data)), index.layout.columns))

    old_blocks, new_blocks = _Blocks(was.data), _Blocks(now.data)
    old, new = read(was, old_blocks.from_end), read(now, new_blocks.from_end)
    if old == new:
        return True
    # Writers merge bins by their compressed size, so with other blocks two true indexes can differ in shape.
    return _outline(old) == _outline(new) and is_true(was, old_blocks) and is_true(now, new_blocks)


def _outline(index: BinIndex) -> object:
    return index.layout, index.unplaced, [(each.counts, len(each.windows)) for each in index.sequences]


def _same_crai(was: _Indexed, now: _Indexed) -> bool:
    def slices(side: _Indexed) -> bytes:
        size = os.path.getsize(side.data)
        return _CONTAINER_OFFSET.sub(lambda row: b"%b(%d)" % (row[1], size - int(row[2])), side.index)

    return slices(was) == slices(now)


def _same_gzi(was: _Indexed, now: _Indexed) -> bool:
    def is_true(side: _Indexed) -> bool:
        blocks, index = _Blocks(side.data), in_memory(side.index)
        listed = list(struct.iter_unpack("<QQ", read_exactly(index, 16 * read_integer(index, 8))))
        starts = list(zip(blocks.stored, blocks.unpacked, strict=True))[1:]
        filled = sum(unpacked < blocks.unpacked[-1] for _, unpacked in starts)
        return len(listed) >= filled and listed == starts[: len(listed)] and not index.read(1)

    return is_true(was) and is_true(now)
