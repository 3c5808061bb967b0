"""What the container writers are given."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

T = TypeVar("T")

LARGEST_CHUNK = 4 << 20
"""Each chunk is compressed by itself, on whichever core is free."""
SMALLEST_BATCH = 1 << 19
"""Small members are compressed in batches of about this size, which bounds the cost of reading one."""
MOST_COMPRESSORS = 4
"""Threads. These about keep up with the one that hashes, and each costs some 20 MiB."""


class Member(NamedTuple):
    name: str
    size: int
    chunks: Iterable[bytes]
    """Drawn once, in the order of the members. They add up to `size`, or raise."""
    executable: bool = False


def member_of(name: str, data: bytes) -> Member:
    """For records and documents, in chunks of a batch's size: larger ones gain little, and cost memory."""
    starts = range(0, len(data), SMALLEST_BATCH)
    return Member(name, len(data), (data[at : at + SMALLEST_BATCH] for at in starts))


def batched(pieces: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """A large piece goes by itself: it is then never copied, nor decompressed for the sake of a neighbour."""
    batch: list[T] = []
    size = 0
    for piece in pieces:
        added = size_of(piece)
        if size and max(size, added) >= SMALLEST_BATCH:
            yield batch
            batch, size = [], 0
        batch.append(piece)
        size += added
    if size:
        yield batch
