"""Payloads on their way into a bundle. Many small files are slow to open, so a fork gets ahead with them."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import IO

from bundle.contents import in_packing_order, payload_chunks
from bundle.members import batched
from evidence.reading.payloads import Payload, payloads
from evidence.reading.reader import Reader
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from evidence.store.forks import Forks
from evidence.store.objects import TINY
from evidence.store.spreading import cores

FEWEST_WORTH_A_FORK = 1000
MOST_AHEAD = 64 << 20
"""Bytes."""
_READ_AT_ONCE = 1 << 16


class Loader:
    def __init__(self, run: Run) -> None:
        self._run, self._reader = run, run.reader
        self._spool: IO[bytes] | None = None
        self._offsets: dict[Entry, int] = {}

    def get_ahead(self, stack: ExitStack) -> None:
        """Have a fork copy a stored run's small payloads into a nameless file, until `stack` closes.

        The records need not have been checked: this decides only what is at hand, not what is packed.
        """
        if not (isinstance(self._reader, FolderReader) and cores() > 1 and hasattr(os, "fork")):
            return
        offsets = _places(payloads(self._run))
        if len(offsets) >= FEWEST_WORTH_A_FORK:
            from tempfile import TemporaryFile  # slow to import

            with suppress(OSError):
                spool = stack.enter_context(TemporaryFile(buffering=_READ_AT_ONCE))  # noqa: SIM115
                fork = stack.enter_context(closing(Forks(niceness=0)))
                fork.start(partial(_fill, spool.fileno(), self._reader, offsets), [spool.fileno()])
                self._spool, self._offsets = spool, offsets

    def chunks(self, entry: Entry) -> Iterable[bytes]:
        """As `payload_chunks`. What the fork has written by now it has checked; the rest is read here."""
        if self._spool and (offset := self._offsets.get(entry)) is not None:
            self._spool.seek(offset)
            if len(data := self._spool.read(entry.size)) == entry.size:
                return (data,)
        return payload_chunks(self._reader, entry)


def _places(named: Mapping[Digest, Payload]) -> dict[Entry, int]:
    """Where each is to start in the spool. An empty one would look written before it had been checked."""
    small = {d: p.entry for d, p in named.items() if 0 < p.entry.size <= TINY and not p.absence}
    offsets, end = {}, 0
    for _, entry in in_packing_order(small):
        if end + entry.size > MOST_AHEAD:
            break
        offsets[entry], end = end, end + entry.size
    return offsets


def _fill(spool: int, reader: Reader, entries: Iterable[Entry]) -> None:
    """A payload is written only once it has matched its digest. The first that does not ends this."""
    offset = 0
    for batch in batched((b"".join(payload_chunks(reader, entry)) for entry in entries), len):
        if os.pwrite(spool, data := b"".join(batch), offset) < len(data):
            return
        offset += len(data)
