"""The tar headers that export writes, to the byte, and the index that finds them again."""

from functools import lru_cache
from typing import Annotated
from zlib import adler32

import msgspec

from evidence.records.canonical import Record

BLOCK = 512
END = bytes(2 * BLOCK)
MODIFIED = 946684800
"""Every member is dated 2000-01-01, so that a bundle's bytes do not depend on the clock."""

_LARGEST_USTAR_SIZE = 8**11 - 1
_NUMBERS = b"%07o\x000000000\x000000000\0%011o\0" + b"%011o\0" % MODIFIED
_MAGIC_AND_OWNER = bytes(100) + b"ustar\x0000" + bytes(80)


class Indexed(Record, frozen=True, array_like=True):
    name: str
    offset: Annotated[int, msgspec.Meta(ge=BLOCK)]
    """Of its bytes, in the decompressed stream."""
    size: Annotated[int, msgspec.Meta(ge=0)]
    executable: bool


class TarIndex(Record, frozen=True):
    top: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}\Z")]
    members: list[Indexed]


def padding(size: int) -> bytes:
    return bytes(-size % BLOCK)


def header(top: str, name: str, size: int, executable: bool) -> bytes:
    """A ustar header, after a pax one where the name or the size needs it."""
    mode = 0o755 if executable else 0o644
    if len(name) <= 100 and name.isascii() and size <= _LARGEST_USTAR_SIZE:
        return _ustar(top, name, size, mode, b"0")
    records = _pax_record("path", f"{top}/{name}") + _pax_record("size", str(size))
    extension = _ustar(top, "pax", len(records), 0o644, b"x") + records + padding(len(records))
    return extension + _ustar(top, "pax", 0, mode, b"0")


def _ustar(top: str, name: str, size: int, mode: int, kind: bytes) -> bytes:
    before = name.encode().ljust(100, b"\0") + _NUMBERS % (mode, size)
    after, its_sum = _after_checksum(top, kind)
    return b"%b%06o\0 %b" % (before, _sum(before) + its_sum, after)


@lru_cache(maxsize=4)
def _after_checksum(top: str, kind: bytes) -> tuple[bytes, int]:
    """With what it, and the blanks that stand in for the checksum, add to that."""
    after = kind + _MAGIC_AND_OWNER + top.encode().ljust(167, b"\0")
    return after, _sum(b" " * 8 + after)


def _sum(data: bytes) -> int:
    """Adler-32's low half is one more than the sum of the bytes, and 20 times quicker than `sum`."""
    return (adler32(data) & 0xFFFF) - 1


def _pax_record(key: str, value: str) -> bytes:
    body = f" {key}={value}\n".encode()
    length = len(body) + len(str(len(body) + len(str(len(body)))))
    return b"%d%b" % (length, body)
