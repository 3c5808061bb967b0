"""What a folder, a zip and a tar.zst have in common: named files under one top folder, and nothing else."""

import io
import os
import threading
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from hashlib import sha256
from typing import IO, TYPE_CHECKING, Generic, TypeVar

from evidence import wording
from evidence.errors import Refused
from evidence.reading.run import refuse
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.names import is_relative_path
from evidence.store.hashing import CHUNK
from evidence.store.spreading import map_by_size

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MOST_MEMBERS = 2_000_000
LONGEST_NAME = 4096
LARGEST_LISTING = 1 << 28
"""Bytes. Bounds what is read whole to learn the members: an archive's directory, or a tag file."""

Place = TypeVar("Place")
Advance = Callable[[int], object]
"""Told of each further number of bytes that has been hashed."""


class Container(ABC, Generic[Place]):
    """Members are named from below the top folder, in Unicode form NFC. Damage raises `Refused`."""

    def __init__(self, label: str, files: Iterable[tuple[str, int, Place]]) -> None:
        self.label = label
        self.sizes: dict[str, int] = {}
        self._places: dict[str, Place] = {}
        for name, size, place in files:
            name = unicodedata.normalize("NFC", name)
            if name in self.sizes:
                raise refuse("unsafe", name, "is in the bundle twice")
            if len(self.sizes) == MOST_MEMBERS:
                raise refuse("too-large", label, f"has more than {MOST_MEMBERS:,} members")
            self.sizes[name] = size
            self._places[name] = place

    @abstractmethod
    def chunks(self, name: str) -> Iterator[bytes]:
        """A member's bytes, never more than its size. Safe to call from several threads."""

    def open(self, name: str) -> IO[bytes]:
        return io.BufferedReader(ChunkStream(self.chunks(name)))

    def read(self, name: str, largest: int) -> bytes | None:
        if name not in self.sizes:
            return None
        if self.sizes[name] > largest:
            raise refuse("too-large", name, f"is larger than the limit of {wording.size(largest)}")
        if self.sizes[name] <= CHUNK:
            return b"".join(self.chunks(name))
        return self.open(name).read(self.sizes[name] + 1)  # in half the memory; the byte more finds the end

    def digests(self, names: Collection[str], advance: Advance) -> dict[str, Digest]:
        """Hash these members afresh. Given every member, an archive also checks all of its framing."""
        damage: list[Finding] = []

        def measure(name: str) -> Digest:
            digest = sha256()
            try:
                for chunk in self.chunks(name):
                    digest.update(chunk)
                    advance(len(chunk))
            except Refused as refusal:
                damage.extend(refusal.findings)
            return digest.hexdigest()

        wanted = set(names)
        in_order = {name: size for name, size in self.sizes.items() if name in wanted}
        found = map_by_size(measure, in_order.items())
        if damage:
            raise Refused(sorted(damage, key=str))
        return dict(zip(in_order, found, strict=True))


def not_a_plain_file(name: str) -> Refused:
    return refuse("unsafe", name, "is a link or a special file; a bundle holds only plain files")


class TopFolder:
    """Checks that an archive's names, given in turn, stay inside one folder."""

    def __init__(self) -> None:
        self._top: str | None = None

    def below(self, path: str, *, is_folder: bool = False) -> str:
        path = path.removeprefix("./")
        if is_folder and (path := path.removesuffix("/")) in ("", "."):
            return ""
        top, _, name = path.partition("/")
        if len(path) > LONGEST_NAME:
            raise refuse("too-large", path[:200], f"has a name of more than {LONGEST_NAME:,} characters")
        if not is_relative_path(path) or "\\" in path or ":" in top:
            raise refuse("unsafe", path, "has a name that could lead out of the bundle")
        self._top = self._top or top
        if top != self._top or not (name or is_folder):
            raise refuse("unsafe", path, "is not inside the one top folder that a bundle has")
        return name


class SharedFile:
    """An open archive that several threads read at once."""

    def __init__(self, file: IO[bytes], label: str) -> None:
        self.label = label
        self.size = file.seek(0, os.SEEK_END)
        self._file = file
        self._lock = threading.Lock()

    def read_at(self, offset: int, size: int) -> bytes:
        if 0 <= offset <= self.size - size:
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(size)
            if len(data) == size:
                return data
        raise refuse("truncated", self.label, "is cut short")


class CappedFile(io.RawIOBase):
    """A file to hand to a library that reads as much at once as the file's own headers ask for."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int, largest: int, label: str) -> None:
        self._read_at, self._size, self._largest, self._label = read_at, size, largest, label
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._position, 0)
        size = left if size < 0 else min(size, left)
        if size > self._largest:
            raise refuse("too-large", self._label, f"has headers of more than {wording.size(self._largest)}")
        data = self._read_at(self._position, size) if size else b""
        self._position += size
        return data


class ChunkStream(io.RawIOBase):
    """Bytes that come in chunks, given out in pieces of any size."""

    def __init__(self, chunks: Iterator[bytes | memoryview]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def _piece(self, most: int) -> memoryview:
        """Not a copy. It is empty only at the end."""
        rest = self._rest or memoryview(next(self._chunks, b""))
        self._rest = rest[most:]
        return rest[:most]

    def take(self, size: int) -> Iterator[memoryview]:
        while size and (piece := self._piece(size)):
            size -= len(piece)
            yield piece

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        piece = self._piece(len(target))
        target[: len(piece)] = piece
        return len(piece)
