"""A bundle in a .tar.zst: by its index if export wrote it, by a scan if another program repacked it."""

import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from hashlib import sha256
from itertools import chain
from typing import IO

from evidence import wording
from evidence.errors import Refused
from evidence.reading.run import refuse
from evidence.records.canonical import Digest, decode
from evidence.store.spreading import cores
from verify.bundles import frames as zstd
from verify.bundles import tar_format as tar
from verify.bundles.container import (
    LARGEST_LISTING,
    Advance,
    CappedFile,
    ChunkStream,
    Container,
    SharedFile,
    TopFolder,
    not_a_plain_file,
)
from verify.bundles.parallel import MOST_WORKERS, map_advancing, map_ahead

LARGEST_HEADER = 1 << 16
_WORTH_A_CORE = 1 << 23
_WORTH_HELP = 1 << 14
"""Bytes a member. Smaller ones are mostly Python's work, and each thread keeps memory of its own."""


class TarArchive(Container[int]):
    def __init__(self, frames: zstd.Frames, files: Iterator[tuple[str, int, int]]) -> None:
        super().__init__(frames.file.label, files)
        self._frames = frames

    def chunks(self, name: str) -> Iterator[bytes]:
        return self._frames.chunks(self._places[name], self.sizes[name], name)


class IndexedTarArchive(TarArchive):
    def __init__(self, frames: zstd.Frames, index: tar.TarIndex) -> None:
        super().__init__(frames, _indexed_files(index, frames))
        self._index = index

    def digests(self, names: Collection[str], advance: Advance) -> dict[str, Digest]:
        if len(names) < len(self.sizes):
            return super().digests(names, advance)
        swept = map_advancing(self._sweep, _stretches(self._index.members), advance)
        return dict(zip(self.sizes, chain.from_iterable(swept), strict=True))

    def _sweep(self, stretch: range, advance: Advance) -> list[Digest]:
        """Together the stretches cover every byte, and so prove that tar would unpack what the index says."""
        members, found = self._index.members, []
        position = _end_of(members[stretch.start - 1]) if stretch.start else 0
        is_last = stretch.stop == len(members)
        stop = self._frames.size if is_last else _end_of(members[stretch.stop - 1])
        stream = ChunkStream(self._between(position, stop, len(stretch), advance))
        for member in members[stretch.start : stretch.stop]:
            header = tar.header(self._index.top, member.name, member.size, member.executable)
            lead = tar.padding(position) + header
            if position + len(lead) != member.offset or b"".join(stream.take(len(lead))) != lead:
                raise refuse("malformed", member.name, "has a tar header that the archive's index belies")
            digest = sha256()
            for piece in stream.take(member.size):
                digest.update(piece)
            position = _end_of(member)
            found.append(digest.hexdigest())
        end = tar.padding(position) + tar.END if is_last else b""
        if position + len(end) != stop or b"".join(stream.take(len(end))) != end:
            raise refuse("malformed", self.label, "does not end after the last member in its index")
        return found

    def _between(self, start: int, stop: int, members: int, advance: Advance) -> Iterator[memoryview]:
        """A stretch that is more than one core's share of the archive gets others to decompress it."""
        frames = self._frames
        numbers = range(bisect_right(frames.starts, start) - 1, bisect_left(frames.starts, stop))
        share = round(min(cores(), MOST_WORKERS) * (stop - start) / max(frames.size, 1))
        is_helped = share > 1 and stop - start >= _WORTH_HELP * members
        contents = (
            map_ahead(frames.decompress, numbers, share) if is_helped else map(frames.decompress, numbers)
        )
        for number, data in zip(numbers, contents, strict=True):
            at = frames.starts[number]
            if data is None:
                raise self._damaged(at, frames.starts[number + 1])
            advance(len(piece := memoryview(data)[max(start - at, 0) : stop - at]))
            yield piece

    def _damaged(self, start: int, end: int) -> Refused:
        hit = [name for name, at in self._places.items() if at < end and at + self.sizes[name] > start]
        where = f"the part that holds {wording.listing(hit)}" if hit else "a part of it"
        return refuse("altered", self.label, f"is damaged: {where} does not decompress")


def _end_of(member: tar.Indexed) -> int:
    return member.offset + member.size


def _stretches(members: list[tar.Indexed]) -> list[range]:
    """Runs of members that each end with a large one, since one member can be hashed by only one core."""
    cuts = [n for n, member in enumerate(members[:-1], start=1) if member.size >= _WORTH_A_CORE]
    return list(map(range, [0, *cuts], [*cuts, len(members)]))


def open_tar(source: IO[bytes], label: str, cleanup: ExitStack) -> TarArchive:
    file = SharedFile(source, label)
    table = zstd.seek_table(file)
    if table and (index := _index_of(frames := zstd.Frames(file, table))):
        return IndexedTarArchive(frames, index)
    frames = zstd.reframe(source, label, cleanup.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    return TarArchive(frames, _scanned_files(frames))


def _index_of(frames: zstd.Frames) -> tar.TarIndex | None:
    """It is the last frame but one, and the only one without content."""
    empty = [number for number, frame in enumerate(frames.table) if not frame.size]
    if empty != [len(frames.table) - 2]:
        return None
    packed = frames.packed(empty[0])
    body = packed[zstd.SKIPPABLE.size :]
    if not packed.startswith(zstd.SKIPPABLE.pack(zstd.INDEX_MAGIC, len(body))):
        return None
    try:
        return decode(zstd.decompress_frame(body, LARGEST_LISTING) or b"", tar.TarIndex)
    except ValueError:
        raise refuse("malformed", frames.file.label, "is damaged: its index cannot be read") from None


def _indexed_files(index: tar.TarIndex, frames: zstd.Frames) -> Iterator[tuple[str, int, int]]:
    top, end = TopFolder(), 0
    for member in index.members:
        top.below(f"{index.top}/{member.name}")
        if not end <= member.offset <= frames.size - member.size:
            raise refuse("malformed", member.name, "overlaps another member, or the end of the archive")
        end = _end_of(member)
        yield member.name, member.size, member.offset


def _scanned_files(frames: zstd.Frames) -> Iterator[tuple[str, int, int]]:
    import tarfile  # only a repacked bundle pays for it

    label, top = frames.file.label, TopFolder()
    capped = CappedFile(frames.read_at, frames.size, LARGEST_HEADER, label)
    try:
        with tarfile.TarFile(fileobj=capped, encoding="utf-8", errors="replace") as archive:
            for info in archive:
                name = top.below(info.name, is_folder=info.isdir())
                if info.type in (tarfile.REGTYPE, tarfile.AREGTYPE) and info.sparse is None:
                    if not 0 <= info.size <= min(frames.size, archive.offset) - info.offset_data:
                        raise refuse("truncated", name, "is cut short")
                    yield name, info.size, info.offset_data
                elif not info.isdir() or info.size:
                    raise not_a_plain_file(name)
            end = archive.offset
    except (tarfile.TarError, ValueError, IndexError, OverflowError, OSError, RecursionError) as error:
        raise refuse("malformed", label, f"is cut short, or holds no valid tar archive ({error})") from None
    # tarfile stops without a word at the end of the stream, and at a damaged header.
    rest = frames.size - end
    if rest < len(tar.END) or any(chunk.strip(b"\0") for chunk in frames.chunks(end, rest, label)):
        raise refuse(
            "truncated", label, "is cut short or damaged: its members are not followed by an end mark"
        )
