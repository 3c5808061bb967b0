"""What the readers of manuscripts find, and the limits that they share."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from evidence import wording
from evidence.errors import UsageError

LARGEST_MANUSCRIPT = 16 << 20
"""Bytes of text in all of a manuscript's files, with its macros expanded."""
DEEPEST_INCLUSION = 40
"""Files and macros, one inside another."""
MOST_INCLUSIONS = 10_000

NOT_FOLLOWED = "file named through a macro that is not followed"

Kind = Literal["figure", "table", "text"]
"""`text` is a part of the manuscript, such as a chapter. It is of interest only if a run made it."""


class Inclusion(NamedTuple):
    kind: Kind
    name: str
    """As the manuscript has it."""
    where: str
    path: str | None
    """Where its bytes are; None if they cannot be found."""


class Findings:
    """Collects what a manuscript includes, however its files include each other."""

    def __init__(self, manuscript: str) -> None:
        self.folder = os.path.dirname(manuscript)
        self.inclusions: list[Inclusion] = []
        self.unchecked: Counter[str] = Counter()
        """What it holds that is no file, by a noun for it."""
        self._manuscript = manuscript
        self._spent = self._depth = 0
        self._open_files: list[str] = []

    def add(self, inclusion: Inclusion) -> None:
        self.inclusions.append(inclusion)
        if len(self.inclusions) > MOST_INCLUSIONS:
            raise self.too_much(f"includes more than {MOST_INCLUSIONS:,} files")

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > LARGEST_MANUSCRIPT:
            raise self.too_much(f"holds more than {wording.size(LARGEST_MANUSCRIPT)} of text")

    def too_much(self, problem: str) -> UsageError:
        return UsageError(f"{self._manuscript} {problem}, which is past the limit", "check it in parts")

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth == DEEPEST_INCLUSION:
            raise self.too_much(f"nests files or macros more than {DEEPEST_INCLUSION} deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def reading(self, path: str) -> Iterator[str]:
        """The text of one of its files."""
        if os.path.realpath(path) in self._open_files:
            raise UsageError(f"{path} includes itself", "break the loop")
        self.spend(os.path.getsize(path))
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read()
        if "\0" in text:
            raise UsageError(f"{path} is not UTF-8 text", "save it with the encoding UTF-8")
        self._open_files.append(os.path.realpath(path))
        with self.deeper():
            yield text
        self._open_files.pop()


def first_file(paths: Iterable[str]) -> str | None:
    return next((os.path.normpath(path) for path in paths if os.path.isfile(path)), None)
