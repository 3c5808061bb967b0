"""Numbers and lists as a journal prints them."""

import re
from collections.abc import Sequence

from evidence import wording

MOST_LISTED = 12
MOST_NAMED = 4
"""Files or nodes, whose names are longer than labels and values."""

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NOUNS = {
    "Directory": "folder",
    "Reads": "read set",
    "Reference": "reference sequence",
    "Variants": "variant file",
}


def number(value: int) -> str:
    return _NUMBERS[value] if value < len(_NUMBERS) else f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{number(value)} {noun}{'s' * (value != 1)}"


def times(value: int) -> str:
    return {1: "once", 2: "twice"}.get(value) or f"{number(value)} times"


def joined(items: Sequence[str]) -> str:
    return wording.listing(items, len(items))


def noun_for(kind: str) -> str:
    """A user's own kind may be any word, so it only qualifies `file`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind).lower()
    is_noun = kind in ("File", "Table", "Figure", "Alignment", "SequenceAlignment", "Tree")
    return _NOUNS.get(kind) or (words if is_noun else f"{words.removesuffix(' file')} file")


def naturally(text: str) -> list[tuple[int, str]]:
    """A sort key that puts `s2` before `s10`."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)]
