"""Payloads on their way into a bundle. Many small files are slow to open, so a fork gets ahead with them."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import accumulate, chain, takewhile
from typing import IO

from bundle.contents import payload_chunks
from bundle.members import batched
from evidence.reading.reader import Reader
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from evidence.store.forks import Forks
from evidence.store.spreading import cores

Load = tuple[Entry, Iterable[bytes]]
"""A payload and its chunks, as `payload_chunks` gives them."""

FEWEST_WORTH_A_FORK = 1000
LARGEST_AHEAD = 1 << 14
MOST_AHEAD = 64 << 20
"""Bytes: of one payload, and of them all."""
_READ_AT_ONCE = 1 << 16


def loads(reader: Reader, entries: Sequence[Entry], stack: ExitStack) -> Iterator[Load]:
    """For `entries` that go from the smallest up. The fork starts at once, and lasts until `stack` closes."""
    may_fork = isinstance(reader, FolderReader) and cores() > 1 and hasattr(os, "fork")
    early = entries[: _count_small(entries)] if may_fork else []
    if len(early) >= FEWEST_WORTH_A_FORK:
        from tempfile import TemporaryFile  # slow to import

        with suppress(OSError):
            spool = stack.enter_context(TemporaryFile(buffering=_READ_AT_ONCE))  # noqa: SIM115
            fork = stack.enter_context(closing(Forks(niceness=0)))
            fork.start(partial(_fill, spool.fileno(), reader, early), [spool.fileno()])
            return chain(_drain(spool, reader, early), _directly(reader, entries[len(early) :]))
    return _directly(reader, entries)


def _count_small(entries: Iterable[Entry]) -> int:
    sizes = takewhile(lambda size: 0 <= size <= LARGEST_AHEAD, (entry.size for entry in entries))
    return bisect_right(list(accumulate(sizes)), MOST_AHEAD)


def _directly(reader: Reader, entries: Iterable[Entry]) -> Iterator[Load]:
    return ((entry, payload_chunks(reader, entry)) for entry in entries)


def _fill(spool: int, reader: Reader, entries: Iterable[Entry]) -> None:
    """A payload is written only once it has matched its digest. The first that does not ends this."""
    offset = 0
    for batch in batched((b"".join(payload_chunks(reader, entry)) for entry in entries), len):
        if os.pwrite(spool, data := b"".join(batch), offset) < len(data):
            return
        offset += len(data)


def _drain(spool: IO[bytes], reader: Reader, entries: Iterable[Entry]) -> Iterator[Load]:
    """What the fork has not written by now is read here, so damage is reported from here too."""
    offset = 0
    for entry in entries:
        spool.seek(offset)
        data = spool.read(entry.size)
        yield entry, (data,) if 0 < len(data) == entry.size else payload_chunks(reader, entry)
        offset += entry.size
