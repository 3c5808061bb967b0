"""Checks cache entries in other processes, before they are asked for.

What no checker has reached, the asker checks in the same way.
"""

import fcntl
import mmap
import os
import resource
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import IO

import msgspec

from evidence.records.canonical import Digest
from evidence.store.cache_checks import Reusable
from evidence.store.forks import Forks
from evidence.store.spreading import cores

Check = Callable[[Sequence[Digest]], dict[Digest, Reusable]]
"""Gives those of these entries whose records are sound."""
Task = Callable[[], None]

_BATCH = 32
_KEYS_PER_CHECKER = 1000
_MOST_CHECKERS = 4
_THREADS = 8
"""For a checker whose records are not in memory, so that it waits for several at once."""
_LINES = msgspec.json.Decoder(dict[str, Reusable])


class Lookahead:
    def __init__(self, keys: Sequence[Digest], check: Check, first: Task, afterwards: Task) -> None:
        """Each checker does `first`; one goes on to `afterwards`. Raises OSError if there is no room."""
        self._keys, self._check, self._first = keys, check, first
        self._file = _nameless_file()
        """The checkers share its offset, so each line that one writes follows the last."""
        self._consumed = 0
        self._sound: dict[Digest, Reusable] = {}
        self._begun = mmap.mmap(-1, len(keys) // _BATCH + 1)
        """A byte for each batch, seen by all. If two begin the same one, that costs only time."""
        self._checkers = Forks()
        for number in range(min(_MOST_CHECKERS, max(1, cores() - 1), len(keys) // _KEYS_PER_CHECKER + 1)):
            work = self._check_all if number else partial(self._check_all, afterwards)
            self._checkers.start(work, [self._file.fileno()])

    def take(self, key: Digest) -> Reusable | None:
        """The entry, if its records have been found sound by now."""
        if key not in self._sound:
            self._hear()
        if key not in self._sound and key in self._expected:
            # A checker is probably at it just now, so rather do what none has begun.
            with suppress(OSError):
                self._sound.update(self._check(next(self._batches(), ())))
            self._hear()
        return self._sound.pop(key, None)

    @cached_property
    def _expected(self) -> frozenset[Digest]:
        return frozenset(self._keys)

    def _hear(self) -> None:
        descriptor = self._file.fileno()
        news = os.pread(descriptor, os.fstat(descriptor).st_size - self._consumed, self._consumed)
        whole_lines = news[: news.rfind(b"\n") + 1]
        self._consumed += len(whole_lines)
        with suppress(msgspec.DecodeError):  # a full disk cut a line short
            for batch in _LINES.decode_lines(whole_lines):
                self._sound.update(batch)

    def _batches(self) -> Iterator[Sequence[Digest]]:
        while (number := self._begun.find(b"\0", 0)) >= 0:
            self._begun[number] = 1
            yield self._keys[number * _BATCH : (number + 1) * _BATCH]

    def _check_all(self, afterwards: Task = lambda: None) -> None:
        self._first()
        for batch in self._batches():
            before = _waits()
            self._tell(batch)
            if _waits() - before > _BATCH:
                from concurrent.futures import ThreadPoolExecutor  # slow to import

                with ThreadPoolExecutor(_THREADS) as pool:
                    for _ in range(_THREADS):
                        pool.submit(lambda: list(map(self._tell, self._batches())))
        afterwards()

    def _tell(self, batch: Sequence[Digest]) -> None:
        line = msgspec.json.encode(self._check(batch)) + b"\n"
        if os.write(self._file.fileno(), line) < len(line):
            os._exit(0)

    def close(self) -> None:
        self._file.close()
        self._checkers.close()


def _nameless_file() -> IO[bytes]:
    """In memory where that can be had, or it would be flushed to the disk with the run."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("checks")
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)  # its offset is not guarded, as a real file's is
        return open(descriptor, "rb", buffering=0)
    from tempfile import TemporaryFile

    return TemporaryFile(buffering=0)


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
