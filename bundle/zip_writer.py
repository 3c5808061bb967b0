"""A deflate zip (APPNOTE 6.3), written here because `zipfile` can compress on only one core."""

import stat
import struct
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

from isal import isal_zlib

from bundle.members import MOST_COMPRESSORS, Member, batched
from verify.bundles.parallel import map_ahead
from verify.bundles.zip_archive import IN_ZIP64, LOCAL_HEADER, MAGIC, RAW_DEFLATE

LEVEL = 2

_CENTRAL_HEADER = struct.Struct("<4sHHHHHHIIIHHHHHII")
_END = struct.Struct("<4sHHHHIIH")
_END_64 = struct.Struct("<4sQHHIIQQQQ")
_LOCATOR_64 = struct.Struct("<4sIQI")

_VERSION, _VERSION_64 = 20, 45
_MADE_ON_UNIX = 3 << 8
_METHOD_AND_DATE = (0x800, 8, 0, (2000 - 1980) << 9 | 1 << 5 | 1)
"""UTF-8 names, deflate, and midnight on 2000-01-01."""
_LARGEST_32 = 1 << 31
"""Well short of 2**32: the local header is sized before we know how far deflate expands the member."""
_MOST_16 = 0xFFFF


class _Piece(NamedTuple):
    member: Member
    data: bytes
    checksum: int
    """Of the member so far."""
    is_last: bool


def write_zip(file: IO[bytes], top: str, members: Iterable[Member]) -> None:
    batches = batched(_pieces(members), lambda piece: LOCAL_HEADER.size + len(piece.data))
    deflated = chain.from_iterable(map_ahead(_deflate, batches, MOST_COMPRESSORS))
    directory = list(_write_members(file, top, deflated))
    start = file.tell()
    file.writelines(directory)
    file.write(_end_records(len(directory), start, file.tell()))


def _pieces(members: Iterable[Member]) -> Iterator[_Piece]:
    for member in members:
        left, checksum = member.size, 0
        for chunk in member.chunks:
            if chunk:
                left -= len(chunk)
                checksum = isal_zlib.crc32(chunk, checksum)
                yield _Piece(member, chunk, checksum, not left)
        if not member.size:
            yield _Piece(member, b"", 0, True)


def _deflate(batch: list[_Piece]) -> list[_Piece]:
    """A flush ends on a byte boundary, so pieces that were compressed apart join into one stream."""
    deflated = []
    for member, data, checksum, is_last in batch:
        deflater = isal_zlib.compressobj(LEVEL, wbits=RAW_DEFLATE)
        packed = deflater.compress(data) + deflater.flush(
            isal_zlib.Z_FINISH if is_last else isal_zlib.Z_SYNC_FLUSH
        )
        deflated.append(_Piece(member, packed, checksum, is_last))
    return deflated


def _write_members(file: IO[bytes], top: str, pieces: Iterable[_Piece]) -> Iterator[bytes]:
    """Gives each member's entry for the directory."""
    offset = packed_size = 0
    for member, packed, checksum, is_last in pieces:
        name, is_first = f"{top}/{member.name}".encode(), not packed_size
        packed_size += len(packed)
        header = _local_header(name, checksum, packed_size, member.size)
        file.write(header + packed if is_first else packed)
        if is_last:
            end = offset + len(header) + packed_size
            if not is_first:
                file.seek(offset)
                file.write(header)
                file.seek(end)
            yield _central_header(name, checksum, packed_size, member, offset)
            offset, packed_size = end, 0


def _zip64(*values: int) -> bytes:
    return struct.pack(f"<HH{len(values)}Q", 1, 8 * len(values), *values)


def _local_header(name: bytes, checksum: int, packed_size: int, size: int) -> bytes:
    version, sizes, extra = _VERSION, (packed_size, size), b""
    if size >= _LARGEST_32:
        version, sizes, extra = _VERSION_64, (IN_ZIP64, IN_ZIP64), _zip64(size, packed_size)
    return (
        LOCAL_HEADER.pack(MAGIC, version, *_METHOD_AND_DATE, checksum, *sizes, len(name), len(extra))
        + name
        + extra
    )


def _central_header(name: bytes, checksum: int, packed_size: int, member: Member, offset: int) -> bytes:
    version, sizes, extra = _VERSION, (packed_size, member.size), b""
    if max(member.size, offset) >= _LARGEST_32:
        version, sizes, extra = _VERSION_64, (IN_ZIP64, IN_ZIP64), _zip64(member.size, packed_size, offset)
        offset = IN_ZIP64
    mode = stat.S_IFREG | (0o755 if member.executable else 0o644)
    start = (b"PK\x01\x02", _MADE_ON_UNIX | version, version, *_METHOD_AND_DATE, checksum, *sizes)
    return _CENTRAL_HEADER.pack(*start, len(name), len(extra), 0, 0, 0, mode << 16, offset) + name + extra


def _end_records(count: int, start: int, end: int) -> bytes:
    if count < _MOST_16 and end < _LARGEST_32:
        return _END.pack(b"PK\x05\x06", 0, 0, count, count, end - start, start, 0)
    versions = (_MADE_ON_UNIX | _VERSION_64, _VERSION_64)
    return (
        _END_64.pack(b"PK\x06\x06", _END_64.size - 12, *versions, 0, 0, count, count, end - start, start)
        + _LOCATOR_64.pack(b"PK\x06\x07", 0, end, 1)
        + _END.pack(b"PK\x05\x06", 0, 0, _MOST_16, _MOST_16, IN_ZIP64, IN_ZIP64, 0)
    )
