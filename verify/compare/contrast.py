"""Finding the first difference between two streams, and putting it into words."""

import operator
from collections.abc import Callable, Iterable
from itertools import zip_longest

from evidence.store.hashing import CHUNK
from verify.compare.streams import Line, Stream

WIDEST_EXCERPT = 160
_LEAD = 40

MARKUP = b"\xff"
"""Starts a line that stands for a document's structure. No UTF-8 text can be mistaken for one."""


def common_prefix(was: bytes, now: bytes) -> int:
    """Its length. Halving leaves the byte-by-byte work to C."""
    low, high = 0, min(len(was), len(now))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if was[low:middle] == now[low:middle] else (low, middle - 1)
    return low


def contrast(where: int | str, was: bytes | None, now: bytes | None) -> str:
    """A place, then the old and the new text there. None stands for text that has ended."""
    place = f"line {where:,}" if isinstance(where, int) else where
    was, now = was or b"", now or b""
    at = common_prefix(was, now)
    if b"\0" in was or b"\0" in now:
        old, new = (text[at : at + 16].hex(" ").encode() for text in (was, now))
        return f"{place}\n- {excerpt(old)}\n+ {excerpt(new)}"
    start = was.rfind(b"\n", 0, at) + 1
    old, new = (b"".join(text[start:].partition(b"\n")[:2]).removeprefix(MARKUP) for text in (was, now))
    if old.rstrip(b"\r\n") == new.rstrip(b"\r\n"):
        old, new = (text.replace(b"\r", rb"\r").replace(b"\n", rb"\n") for text in (old, new))
    return f"{place}\n- {excerpt(old, at - start)}\n+ {excerpt(new, at - start)}"


def excerpt(text: bytes, column: int = 0) -> str:
    """One short line that keeps the start of `text`, which names a record, and what is around `column`."""
    if not text:
        return "(nothing)"
    text = text.rstrip(b"\r\n")
    if len(text) > WIDEST_EXCERPT and column > WIDEST_EXCERPT - _LEAD:
        text = text[:_LEAD] + b"..." + text[column - _LEAD : column + WIDEST_EXCERPT]
    if len(text) > WIDEST_EXCERPT:
        text = text[:WIDEST_EXCERPT] + b"..."
    return text.decode(errors="backslashreplace")


def lines_difference(
    was: Iterable[Line], now: Iterable[Line], agree: Callable[[bytes, bytes], bool] = operator.eq
) -> str | None:
    for (old_place, old), (new_place, new) in zip_longest(was, now, fillvalue=(0, None)):
        if old != new and (old is None or new is None or not agree(old, new)):
            return contrast(old_place or new_place, old, new)
    return None


def bytes_difference(was: Stream, now: Stream, line: int = 1) -> str | None:
    """Compare all that is left, a block at a time. `line` is the number of the line that `was` is at."""
    offset, before = 0, b""
    while (old := was.read(CHUNK)) == (new := now.read(CHUNK)):
        if not old:
            return None
        offset += len(old)
        line += old.count(b"\n")
        before = old
    at = common_prefix(old, new)
    is_binary = b"\0" in old or b"\0" in new
    place = f"byte {offset + at + 1:,}" if is_binary else line + old.count(b"\n", 0, at)
    return contrast(place, before + old + was.read(WIDEST_EXCERPT), before + new + now.read(WIDEST_EXCERPT))
