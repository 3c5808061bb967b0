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
_NUMBER = rb"""(?=[-+.\d]) (?<![\w.\x80-\xff]) (?<![\w\x80-\xff][-+])
    [-+]?+ (?> (?:0|[1-9]\d*) (?:\.\d*)? | \.\d+ ) (?>(?:[eE][-+]?\d+)?)
    (?! [\w\x80-\xff] | [.+-]\w )"""
_STRING = rb""" " (?>(?:[^"\\]++|\\.)*) "? """
_IN_TEXT = re.compile(b"(%b)" % _NUMBER, re.VERBOSE)
_IN_JSON = re.compile(b"(%b|%b)" % (_STRING, _NUMBER), re.VERBOSE)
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
        # A relative gap so small that no rounding to floats can have brought it within the tolerance.
        self._surely_within = tolerance.rel * 0.999 - 1e-15

    def __call__(self, was: bytes, now: bytes) -> bool:
        count = self._exact_columns
        if count and was.split(b"\t", count)[:count] != now.split(b"\t", count)[:count]:
            return False
        old, new = self._tokens.split(was), self._tokens.split(now)
        return old[::2] == new[::2] and all(map(self._near, old[1::2], new[1::2]))

    def _near(self, was: bytes, now: bytes) -> bool:
        if was == now or was.startswith(b'"') or now.startswith(b'"'):
            return was == now
        rough = float(was)
        if 1e-290 < abs(rough) < 1e290 and abs(rough - float(now)) < self._surely_within * abs(rough):
            return True
        try:
            old, new = Decimal(was.decode(), _WIDE), Decimal(now.decode(), _WIDE)
            gap = _WIDE.subtract(old, new).copy_abs()
            largest = max(old.copy_abs(), new.copy_abs())
            return gap <= self._absolute or gap <= _WIDE.multiply(self._relative, largest)
        except decimal.DecimalException:
            return False
