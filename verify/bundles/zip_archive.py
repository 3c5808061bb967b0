"""A zipped bundle.

`zipfile` reads the directory. Members are inflated here, because it hides whatever follows a member's
declared size, which `unzip` would write out.
"""

import stat
import struct
import sys
import zipfile
from collections.abc import Collection, Iterator
from typing import IO

from isal import isal_zlib

from evidence.reading.run import refuse
from evidence.records.canonical import Digest, Record
from verify.bundles.container import (
    LARGEST_LISTING,
    Advance,
    CappedFile,
    Container,
    SharedFile,
    TopFolder,
    not_a_plain_file,
)

MAGIC = b"PK\x03\x04"
LOCAL_HEADER = struct.Struct("<4sHHHHHIIIHH")
"""Magic, version, flags, method, time, date, CRC, packed size, size, and the lengths of name and extra."""
IN_ZIP64 = 0xFFFFFFFF
RAW_DEFLATE = -15

_PIECE = 1 << 16
"""Larger pieces are no quicker, and fragment each thread's heap by tens of MiB."""
_ENCRYPTED = 0x01
_SIZES_FOLLOW = 0x08
_DESCRIPTOR_SIZES = (12, 16, 20, 24)
_UNICODE_PATH = 0x7075


class _Place(Record, frozen=True):
    """What the directory says of a member. A `ZipInfo` takes three times the memory."""

    folder: str
    name: str
    """These two make up its path, and are held only once."""
    start: int
    end: int
    """Of its local header, and of all that follows that before the next thing in the file."""
    flags: int
    method: int
    checksum: int
    packed_size: int
    size: int

    @property
    def path(self) -> str:
        return self.folder + self.name


class ZipArchive(Container[_Place]):
    def __init__(self, file: IO[bytes], label: str) -> None:
        self._file = SharedFile(file, label)
        self._folders: list[_Place] = []
        super().__init__(label, self._files())

    def _files(self) -> Iterator[tuple[str, int, _Place]]:
        top = TopFolder()
        for info, end in _directory(self._file):
            path = info.orig_filename
            is_folder = path.endswith("/")
            name = top.below(path, is_folder=is_folder)
            if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFDIR if is_folder else stat.S_IFREG):
                raise not_a_plain_file(name)
            if info.flag_bits & _ENCRYPTED or info.compress_type not in (0, zipfile.ZIP_DEFLATED):
                raise refuse("unsupported", name, "is encrypted, or packed by a method other than deflate")
            if info.extra and _other_names(info.extra) - {path.encode()}:
                raise refuse("unsafe", name, "has a second name, under which some programs would unpack it")
            packing = info.flag_bits, info.compress_type, info.CRC, info.compress_size, info.file_size
            own = "" if is_folder else name
            place = _Place(sys.intern(path.removesuffix(own)), own, info.header_offset, end, *packing)
            if is_folder:
                self._folders.append(place)
            else:
                yield name, place.size, place

    def digests(self, names: Collection[str], advance: Advance) -> dict[str, Digest]:
        for folder in self._folders:
            self._start_of_data(folder.path, folder)
        return super().digests(names, advance)

    def chunks(self, name: str) -> Iterator[bytes]:
        place = self._places[name]
        start = self._start_of_data(name, place)
        end = start + place.packed_size
        packed = (self._file.read_at(at, min(_PIECE, end - at)) for at in range(start, end, _PIECE))
        size = checksum = 0
        for chunk in _inflate(packed, name) if place.method else packed:
            size += len(chunk)
            if size > place.size:
                raise refuse("oversized", name, "is larger than the archive declares")
            checksum = isal_zlib.crc32(chunk, checksum)
            yield chunk
        if (size, checksum) != (place.size, place.checksum):
            raise refuse("altered", name, "does not match the size and checksum that the archive declares")

    def _start_of_data(self, name: str, place: _Place) -> int:
        """Programs that unpack as they download see only the local headers, so these must tell one story."""
        path = place.path.encode()
        header = self._file.read_at(place.start, LOCAL_HEADER.size + len(path))
        magic, _, flags, method, _, _, *stated, name_length, extra_length = LOCAL_HEADER.unpack_from(header)
        start: int = place.start + len(header) + extra_length
        gap = place.end - start - place.packed_size
        if flags & _SIZES_FOLLOW:
            sizes_agree = gap in _DESCRIPTOR_SIZES
        else:
            sizes = ([place.checksum, place.packed_size, place.size], [place.checksum, IN_ZIP64, IN_ZIP64])
            sizes_agree = gap == 0 and stated in sizes
        found = (magic, flags, method, name_length, header[LOCAL_HEADER.size :])
        if not sizes_agree or found != (MAGIC, place.flags, place.method, len(path), path):
            raise refuse("malformed", name, "is described in two ways by the archive, or overlaps another")
        return start


def _directory(file: SharedFile) -> Iterator[tuple[zipfile.ZipInfo, int]]:
    """Each member in the order of the file, with where the next thing starts."""
    capped = CappedFile(file.read_at, file.size, LARGEST_LISTING, file.label)
    try:
        with zipfile.ZipFile(capped, metadata_encoding="utf-8") as archive:
            infos = sorted(archive.infolist(), key=lambda info: info.header_offset)
            ends = [*(info.header_offset for info in infos[1:]), archive.start_dir]
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error) as error:
        message = f"is cut short or damaged: its directory cannot be read ({error})"
        raise refuse("truncated", file.label, message) from None
    if not infos or infos[0].header_offset:
        raise refuse("malformed", file.label, "is cut short, or holds bytes that its directory leaves out")
    return zip(infos, ends, strict=True)


def _other_names(extra: bytes) -> set[bytes]:
    names = set()
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH:
            names.add(extra[9 : 4 + length])
        extra = extra[4 + length :]
    return names


def _inflate(packed: Iterator[bytes], name: str) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(RAW_DEFLATE)
    try:
        for data in packed:
            if inflater.eof:
                break
            yield (chunk := inflater.decompress(data, _PIECE))
            while not inflater.eof and (chunk or inflater.unconsumed_tail):
                yield (chunk := inflater.decompress(inflater.unconsumed_tail, _PIECE))
        else:
            if inflater.eof and not inflater.unused_data:
                return
    except isal_zlib.error:  # type: ignore[misc]
        pass
    raise refuse("altered", name, "is damaged: it does not decompress")
