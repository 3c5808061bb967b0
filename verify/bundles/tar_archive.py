"""A bundle in a .tar.zst: by its index if export wrote it, by a scan if another program repacked it."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from hashlib import sha256
from typing import IO

from evidence import wording
from evidence.errors import Refused
from evidence.reading.run import refuse
from evidence.records.canonical import Digest, decode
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
from verify.bundles.parallel import map_ahead

LARGEST_HEADER = 1 << 16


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
        return dict(zip(self.sizes, self._sweep(advance), strict=True))

    def _sweep(self, advance: Advance) -> Iterator[Digest]:
        """One pass, which also proves that tar would unpack just what the index says."""
        stream, position, size = ChunkStream(self._whole_frames(advance)), 0, 0
        for member in self._index.members:
            lead = tar.padding(size) + tar.header(
                self._index.top, member.name, member.size, member.executable
            )
            if position + len(lead) != member.offset or b"".join(stream.take(len(lead))) != lead:
                raise refuse("malformed", member.name, "has a tar header that the archive's index belies")
            digest, size = sha256(), member.size
            for piece in stream.take(size):
                digest.update(piece)
            position = member.offset + size
            yield digest.hexdigest()
        end = tar.padding(size) + tar.END
        if position + len(end) != self._frames.size or b"".join(stream.take(len(end))) != end:
            raise refuse("malformed", self.label, "does not end after the last member in its index")

    def _whole_frames(self, advance: Advance) -> Iterator[bytes]:
        frames = self._frames
        for number, data in enumerate(map_ahead(frames.decompress, range(len(frames.table)))):
            if data is None:
                raise self._damaged(frames.starts[number], frames.starts[number + 1])
            advance(len(data))
            yield data

    def _damaged(self, start: int, end: int) -> Refused:
        hit = [name for name, at in self._places.items() if at < end and at + self.sizes[name] > start]
        where = f"the part that holds {wording.listing(hit)}" if hit else "a part of it"
        return refuse("altered", self.label, f"is damaged: {where} does not decompress")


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
        end = member.offset + member.size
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
