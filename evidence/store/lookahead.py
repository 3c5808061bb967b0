"""Checks cache entries on another core, before they are asked for.

Nobody ever waits for the checker: what it has not reached, the asker checks in the same way. So a checker
that is slow, stuck or dead costs only time, which also makes forking safe in a program that has threads.
"""

import gc
import os
import signal
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import msgspec

from evidence.records.canonical import Digest
from evidence.store.cache_checks import Reusable, Unsound
from evidence.store.files import write_all

Check = Callable[[Digest], Reusable | Unsound | None]

_BATCH = 32
_LINES = msgspec.json.Decoder(dict[str, Reusable])


class Lookahead:
    def __init__(self, keys: Sequence[Digest], check: Check) -> None:
        """Raises OSError if there is no room for a process or a file."""
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._consumed = 0
        self._sound: dict[Digest, Reusable] = {}
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._checker = os.fork()
        if not self._checker:
            _check_all(keys, check, self._file.fileno())

    def take(self, key: Digest) -> Reusable | None:
        """The entry, if the checker has found its records sound by now."""
        if key not in self._sound:
            descriptor = self._file.fileno()
            news = os.pread(descriptor, os.fstat(descriptor).st_size - self._consumed, self._consumed)
            whole_lines = news[: news.rfind(b"\n") + 1]
            self._consumed += len(whole_lines)
            for batch in _LINES.decode_lines(whole_lines):
                self._sound.update(batch)
        return self._sound.pop(key, None)

    def close(self) -> None:
        self._file.close()
        with suppress(ChildProcessError):  # in a program that reaps all its children itself
            if not os.waitpid(self._checker, os.WNOHANG)[0]:
                os.kill(self._checker, signal.SIGKILL)
                os.waitpid(self._checker, 0)


def _check_all(keys: Sequence[Digest], check: Check, descriptor: int) -> NoReturn:
    try:
        gc.disable()  # the parent's garbage is not ours to finalise
        for inherited in set(map(int, os.listdir("/dev/fd"))) - {descriptor}:  # nor its pipes to hold open
            with suppress(OSError):
                os.close(inherited)
        for start in range(0, len(keys), _BATCH):
            found = {key: check(key) for key in keys[start : start + _BATCH]}
            sound = {key: entry for key, entry in found.items() if isinstance(entry, Reusable)}
            write_all(descriptor, msgspec.json.encode(sound) + b"\n")
    finally:
        os._exit(0)
