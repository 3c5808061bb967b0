"""Finding the first difference between two streams, and putting it into words."""

import operator
from collections.abc import Callable, Iterable
from itertools import zip_longest

from evidence.store.hashing import CHUNK
from verify.compare.streams import Line, Stream

WIDEST_EXCERPT = 160
_LEAD = 40


def common_prefix(was: bytes, now: bytes) -> int:
    """Its length. Halving leaves the byte-by-byte work to C."""
    low, high = 0, min(len(was), len(now))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if was[low:middle] == now[low:middle] else (low, middle - 1)
    return low


def contrast(where: int | str, was: bytes | None, now: bytes | None) -> str:
    """A place, then the old and the new text there. None stands for text that has ended."""
    column = common_prefix(was or b"", now or b"")
    if was and now and was.rstrip(b"\r\n") == now.rstrip(b"\r\n"):
        was, now = (text.replace(b"\r", rb"\r").replace(b"\n", rb"\n") for text in (was, now))
    place = f"line {where:,}" if isinstance(where, int) else where
    return f"{place}\n- {excerpt(was, column)}\n+ {excerpt(now, column)}"


def excerpt(text: bytes | None, column: int = 0) -> str:
    """One short line that keeps the start of `text`, which names a record, and what is around `column`."""
    if text is None:
        return "(nothing)"
    text = text.rstrip(b"\r\n")
    if len(text) > WIDEST_EXCERPT and column > WIDEST_EXCERPT - _LEAD:
        text = text[:_LEAD] + b"..." + text[column - _LEAD : column + WIDEST_EXCERPT]
    if len(text) > WIDEST_EXCERPT:
        text = text[:WIDEST_EXCERPT] + b"..."
    return text.decode(errors="backslashreplace").replace("\n", r"\n")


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
    if b"\0" in old or b"\0" in new:
        old, new = (block[at : at + 16].hex(" ").encode() for block in (old, new))
        return contrast(f"byte {offset + at + 1:,}", old or None, new or None)
    lead = (before + old[:at]).rpartition(b"\n")[2]
    old_line = lead + _first_line(old[at:] + was.read(WIDEST_EXCERPT))
    new_line = lead + _first_line(new[at:] + now.read(WIDEST_EXCERPT))
    return contrast(line + old.count(b"\n", 0, at), old_line or None, new_line or None)


def _first_line(text: bytes) -> bytes:
    return b"".join(text.partition(b"\n")[:2])
