"""Canonical JSON (RFC 8785), and the one way in which records are encoded, hashed and read back."""

from functools import cache
from hashlib import sha256
from typing import Annotated, ClassVar, TypeVar

import msgspec

Digest = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$", max_length=64)]
"""SHA-256 in lower-case hex."""
Fingerprint = Annotated[str, msgspec.Meta(min_length=64, max_length=64)]
"""A digest that is only ever compared. It never names a file, so reading one needs no costly pattern."""

LARGEST_INTEGER = 2**53 - 1

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, gc=False):
    """Plain immutable data. Records never form cycles, so the garbage collector need not track them."""


class Hashed(Record, frozen=True):
    """A record with a fingerprint.

    Its fields hold no floats, no mappings and no integers past 2**53. Within those limits, which a test
    checks on every subclass, JSON with sorted keys is canonical.
    """

    domain: ClassVar[str]


_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def digest_of(data: bytes | memoryview) -> Digest:
    return sha256(data).hexdigest()


def encode(record: Record) -> bytes:
    """The bytes of a record's file."""
    return _encode_sorted(record)


def fingerprint(record: Hashed) -> Digest:
    """SHA-256 of the canonical `[domain, record]`: records of different types never share an input."""
    return fingerprint_stored(type(record), record)


def fingerprint_stored(record_type: type[Hashed], fields: object) -> Digest:
    """The same, for fields as they were found, before anything is assumed about them."""
    return sha256(_encode_sorted((record_type.domain, fields))).hexdigest()


def fingerprint_json(domain: str, value: object) -> Digest:
    """The same, for plain JSON data."""
    return digest_of(canonical_json([domain, value]))


def canonical_json(value: object) -> bytes:
    """RFC 8785 for data without floats. Raises ValueError for what it cannot encode exactly."""
    return msgspec.json.encode(_ordered(value))


def _ordered(value: object) -> object:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int) and abs(value) <= LARGEST_INTEGER:
        return value
    if isinstance(value, list | tuple):
        return [_ordered(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _ordered(value[key]) for key in sorted(value, key=lambda key: key.encode("utf-16-be"))}
    raise ValueError(f"canonical JSON cannot hold {value!r}")


def decode(data: bytes, record_type: type[T]) -> T:
    """Parse and validate untrusted bytes. Raises ValueError, naming the field, for anything malformed."""
    try:
        return _decoder(record_type).decode(data)  # type: ignore[no-any-return, arg-type]
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from None


_decoder = cache(msgspec.json.Decoder)
