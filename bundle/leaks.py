"""Searching what is packed for secrets, which are certain, and for what only looks private."""

import os
from collections.abc import Iterable, Iterator

from bundle.leak_signs import ASSIGNMENTS, PRIVATE_KEY, TOKENS, Sign, name_signs, secret_signs
from evidence.privacy import SHORTEST_SECRET
from evidence.reading.run import Run
from evidence.records.canonical import Record
from evidence.records.plan import secret_names

SEARCHED_WHOLE = 16 << 20
"""Bytes. Guessing is slower than packing, so after this much it looks only at the start of each file."""
SEARCHED_START = 4096

_LONGEST_MATCH = 512
_SHORTEST_IN_BINARY = 6
"""A shorter name turns up in compressed data by chance."""


class Leak(Record, frozen=True):
    subject: str
    holds: str
    """What kind of thing, never the thing itself."""


class LeakSearch:
    """Watches members go by. Give it the smallest first: configuration and code are small."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.secrets: list[Leak] = []
        """Private keys and the values of the named variables. Every byte is searched for these."""
        self.suspicions: list[Leak] = []
        self.unsearched = 0
        """Bytes that were not searched for other credentials: binary data, and what lay past the budget."""
        values = {name: os.environ.get(name, "").strip() for name in sorted(names)}
        self.unsought = [name for name, value in values.items() if len(value) < SHORTEST_SECRET]
        """The variables that are not set here, or so short that a match would show nothing."""
        sought = [
            sign for name in values if name not in self.unsought for sign in secret_signs(name, values[name])
        ]
        self._certain = [PRIVATE_KEY, *sought]
        self._overlap = max([_LONGEST_MATCH, *(len(sign.pattern.pattern) for sign in sought)])
        self._in_text, self._in_binary = name_signs() + TOKENS, name_signs(_SHORTEST_IN_BINARY)
        self._budget = SEARCHED_WHOLE

    def secrets_in(self, data: bytes) -> list[str]:
        """What kinds of certain secret these bytes hold."""
        found: set[str] = set()
        _search(data, self._certain, found)
        return sorted(found)

    def watch(self, subject: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        certain: set[str] = set()
        guessed: set[str] = set()
        tail = b""
        for chunk in chunks:
            _search(chunk, self._certain, certain)
            if tail:
                certain.update(self.secrets_in(tail + chunk[: self._overlap]))
            self.unsearched += len(chunk) - self._guess(tail, chunk, guessed)
            tail = (tail + chunk[-self._overlap :])[-self._overlap :]
            yield chunk
        if certain or guessed:
            self.secrets += (Leak(subject, holds) for holds in sorted(certain))
            self.suspicions += (Leak(subject, holds) for holds in sorted(guessed))

    def _guess(self, tail: bytes, chunk: bytes, found: set[str]) -> int:
        """Gives how many of the chunk's bytes it searched for credentials."""
        part = chunk[: max(self._budget, 0 if tail else SEARCHED_START)]
        if not part:
            return 0
        self._budget -= len(part)
        data = tail + part
        if 0 in data:
            _search(data, self._in_binary, found)
            return 0
        _search(data, self._in_text, found)
        _search(data.lower(), ASSIGNMENTS, found)
        return len(part)


def search_for(run: Run) -> LeakSearch:
    """One that knows the secrets that this run's steps declare."""
    return LeakSearch(secret_names(run.steps.values()))


def _search(data: bytes, signs: Iterable[Sign], found: set[str]) -> None:
    for holds, needle, pattern, repeat in signs:
        if needle in data and (repeat is None or data.rfind(repeat) >= 0) and pattern.search(data):
            found.add(holds)
