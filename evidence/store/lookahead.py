"""Checks cache entries in other processes, before they are asked for.

Nobody ever waits for a checker: what none has reached, the asker checks in the same way. So a checker that is
slow, stuck or dead costs only time, which also makes forking safe in a program that has threads.
"""

import gc
import os
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import msgspec

from evidence.records.canonical import Digest
from evidence.store.cache_checks import Reusable, Unsound
from evidence.store.spreading import cores

Check = Callable[[Digest], Reusable | Unsound | None]

_BATCH = 32
_KEYS_PER_CHECKER = 1000
_MOST_CHECKERS = 4
_THREADS = 8
"""For a checker whose records are not in memory, so that it waits for several at once."""
_LINES = msgspec.json.Decoder(dict[str, Reusable])


class Lookahead:
    def __init__(self, keys: Sequence[Digest], check: Check) -> None:
        """Raises OSError if there is no room for a file."""
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        """The checkers share its offset, so each line that one writes follows the last."""
        self._consumed = 0
        self._sound: dict[Digest, Reusable] = {}
        self._checkers: list[int] = []
        count = min(_MOST_CHECKERS, max(1, cores() - 1), len(keys) // _KEYS_PER_CHECKER + 1)
        with suppress(OSError), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            for number in range(count):
                if not (checker := os.fork()):
                    _check_all(keys[number::count], check, self._file.fileno())
                self._checkers.append(checker)

    def take(self, key: Digest) -> Reusable | None:
        """The entry, if a checker has found its records sound by now."""
        if key not in self._sound:
            descriptor = self._file.fileno()
            news = os.pread(descriptor, os.fstat(descriptor).st_size - self._consumed, self._consumed)
            whole_lines = news[: news.rfind(b"\n") + 1]
            self._consumed += len(whole_lines)
            with suppress(msgspec.DecodeError):  # a full disk cut a line short
                for batch in _LINES.decode_lines(whole_lines):
                    self._sound.update(batch)
        return self._sound.pop(key, None)

    def close(self) -> None:
        self._file.close()
        for checker in self._checkers:
            with suppress(ChildProcessError):  # in a program that reaps all its children itself
                if not os.waitpid(checker, os.WNOHANG)[0]:
                    os.kill(checker, signal.SIGKILL)
                    os.waitpid(checker, 0)


def _check_all(keys: Sequence[Digest], check: Check, descriptor: int) -> NoReturn:
    try:
        gc.disable()  # the parent's garbage is not ours to finalise
        for inherited in set(map(int, os.listdir("/dev/fd"))) - {descriptor}:  # nor its pipes to hold open
            with suppress(OSError):
                os.close(inherited)
        os.nice(19)  # take only the cores that nobody else wants
        batches = iter([keys[start : start + _BATCH] for start in range(0, len(keys), _BATCH)])

        def tell(batch: Sequence[Digest]) -> None:
            sound = {key: entry for key in batch if isinstance(entry := check(key), Reusable)}
            line = msgspec.json.encode(sound) + b"\n"
            if os.write(descriptor, line) < len(line):
                os._exit(0)

        for batch in batches:
            before = _waits()
            tell(batch)
            if _waits() - before > len(batch):
                from concurrent.futures import ThreadPoolExecutor  # slow to import

                with ThreadPoolExecutor(_THREADS) as pool:
                    pool.map(tell, batches)
    finally:
        os._exit(0)


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
