"""Checks cache entries in other processes, before they are asked for.

What no checker has reached, the asker checks in the same way.
"""

import os
import resource
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from evidence.records.canonical import Digest
from evidence.store.cache_checks import Reusable, Unsound
from evidence.store.idlers import Idlers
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
        self._checkers = Idlers()
        count = min(_MOST_CHECKERS, max(1, cores() - 1), len(keys) // _KEYS_PER_CHECKER + 1)
        descriptor = self._file.fileno()
        for number in range(count):
            self._checkers.start(partial(_check_all, keys[number::count], check, descriptor), [descriptor])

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
        self._checkers.close()


def _check_all(keys: Sequence[Digest], check: Check, descriptor: int) -> None:
    def tell(batch: Sequence[Digest]) -> None:
        sound = {key: entry for key in batch if isinstance(entry := check(key), Reusable)}
        line = msgspec.json.encode(sound) + b"\n"
        if os.write(descriptor, line) < len(line):
            os._exit(0)

    batches = (keys[start : start + _BATCH] for start in range(0, len(keys), _BATCH))
    for batch in batches:
        before = _waits()
        tell(batch)
        if _waits() - before > len(batch):
            from concurrent.futures import ThreadPoolExecutor  # slow to import

            with ThreadPoolExecutor(_THREADS) as pool:
                pool.map(tell, batches)


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
