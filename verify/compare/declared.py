"""What a step may declare: lines to leave out, or how far numbers may stray."""

import decimal
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import compress
from pathlib import Path

from evidence.records.plan import Tolerance
from verify.compare.contrast import lines_difference
from verify.compare.streams import Line

PATTERN_SECONDS = 10.0
"""How long a declared pattern may take over one batch of lines."""
_BATCH_BYTES = 1 << 18
_MATCHER = Path(__file__).with_name("matcher.py")

# A number stands alone: it is no part of a name (rs12, S-1), date, version or zero-padded code.
_NUMBER = rb"""(?<![\w.\x80-\xff]) (?<![\w\x80-\xff][-+])
    ( [-+]?+ (?> (?:0|[1-9]\d*) (?:\.\d*)? | \.\d+ ) (?:[eE][-+]?\d+)?+ )
    (?! [\w\x80-\xff] | [.+-]\w )"""
_IN_TEXT = re.compile(_NUMBER, re.VERBOSE)
_IN_JSON = re.compile(rb'"(?:[^"\\]++|\\.)*+"? | ' + _NUMBER, re.VERBOSE)
# Floats would make 1e-400 and 1e-500 the same p-value.
_WIDE = decimal.Context(
    prec=60,
    Emin=decimal.MIN_EMIN,
    Emax=decimal.MAX_EMAX,
    traps=[decimal.InvalidOperation, decimal.Overflow, decimal.Underflow],
)


def difference_ignoring(pattern: str, was: Iterable[Line], now: Iterable[Line]) -> str | None:
    """A pattern may be a stranger's, and `re` cannot be interrupted, so another process does the matching."""
    command = [sys.executable, "-I", "-S", str(_MATCHER), str(PATTERN_SECONDS)]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere) as matcher:

        def ask(message: bytes, answer_size: int) -> bytes:
            assert matcher.stdin and matcher.stdout
            with suppress(BrokenPipeError):
                matcher.stdin.write(b"%d\n%b" % (len(message), message))
                matcher.stdin.flush()
            answer: bytes = matcher.stdout.read(answer_size)
            if len(answer) < answer_size:
                raise ValueError(f"the pattern is invalid, or takes more than {PATTERN_SECONDS:g} s to match")
            return answer

        def kept(lines: Iterable[Line]) -> Iterator[Line]:
            for batch in _batches(lines):
                texts = b"\0".join([text for _, text in batch])
                if texts.count(b"\0") >= len(batch):
                    raise ValueError("it is not text")
                yield from compress(batch, ask(texts, len(batch)))

        ask(pattern.encode(), 1)
        return lines_difference(kept(was), kept(now))


def _batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1]) + 1
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Nearness:
    """Decides whether two lines differ only in numbers, and those by no more than a tolerance."""

    def __init__(self, tolerance: Tolerance, is_json: bool, exact_columns: int) -> None:
        self._relative, self._absolute = Decimal(repr(tolerance.rel)), Decimal(repr(tolerance.abs))
        self._tokens = _IN_JSON if is_json else _IN_TEXT
        self._exact_columns = exact_columns

    def __call__(self, was: bytes, now: bytes) -> bool:
        if (count := self._exact_columns) and was.split(b"\t", count)[:count] != now.split(b"\t", count)[
            :count
        ]:
            return False
        old_end = new_end = 0
        for old, new in zip(self._tokens.finditer(was), self._tokens.finditer(now), strict=False):
            if was[old_end : old.start()] != now[new_end : new.start()]:
                return False
            if old[0] != new[0] and not (old[1] and new[1] and self._near(old[1], new[1])):
                return False
            old_end, new_end = old.end(), new.end()
        return was[old_end:] == now[new_end:]

    def _near(self, was: bytes, now: bytes) -> bool:
        try:
            old, new = Decimal(was.decode(), _WIDE), Decimal(now.decode(), _WIDE)
            gap = _WIDE.subtract(old, new).copy_abs()
            largest = max(old.copy_abs(), new.copy_abs())
            return gap <= self._absolute or gap <= _WIDE.multiply(self._relative, largest)
        except decimal.DecimalException:
            return False
