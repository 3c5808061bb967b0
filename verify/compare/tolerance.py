"""`ev.tolerance`: comparing two texts whose numbers may stray."""

import decimal
import math
import operator
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import compress, starmap, zip_longest

from evidence.records.plan import Tolerance
from verify.compare.contrast import lines_difference
from verify.compare.streams import Line

_BATCH_BYTES = 1 << 18

# A number stands alone: it is no part of a name (rs12, S-1), date, version or zero-padded code.
_NUMBER = rb"""(?=[-+.\d]) (?<![\w.\x80-\xff]) (?<![\w\x80-\xff][-+])
    [-+]?+ (?> (?:0|[1-9]\d*) (?:\.\d*)? | \.\d+ ) (?>(?:[eE][-+]?\d+)?)
    (?! [\w\x80-\xff] | [.+-]\w )"""
_STRING = rb""" " (?>(?:[^"\\\n]++|\\.)*) "? """
_IN_TEXT = re.compile(b"(%b)" % _NUMBER, re.VERBOSE)
_IN_JSON = re.compile(b"(%b|%b)" % (_STRING, _NUMBER), re.VERBOSE)
_BETWEEN_LINES = b"\n\0"
"""No line holds this, and no token reaches across it."""
_UNDERFLOW = 1e-290
"""More than a float loses of a number that is too small for it."""
# Floats would make 1e-400 and 1e-500 the same p-value.
_WIDE = decimal.Context(
    prec=60,
    Emin=decimal.MIN_EMIN,
    Emax=decimal.MAX_EMAX,
    traps=[decimal.InvalidOperation, decimal.Overflow, decimal.Underflow],
)


class Nearness:
    """Decides whether two lines differ only in numbers, and those by no more than a tolerance."""

    def __init__(self, tolerance: Tolerance, is_json: bool, exact_columns: int) -> None:
        self._tolerance = tolerance
        self._relative, self._absolute = Decimal(repr(tolerance.rel)), Decimal(repr(tolerance.abs))
        self._tokens = _IN_JSON if is_json else _IN_TEXT
        self._exact_columns = exact_columns

    def __call__(self, was: bytes, now: bytes) -> bool:
        return self._agree([was], [now])

    def difference(self, was: Iterable[Line], now: Iterable[Line]) -> str | None:
        """Many lines are judged at once, and one by one only to find the place."""
        for old, new in _differing_batches(was, now):
            if len(old) == len(new) and self._agree([text for _, text in old], [text for _, text in new]):
                continue
            if found := lines_difference(old, new, self):
                return found
        return None

    def _agree(self, was: list[bytes], now: list[bytes]) -> bool:
        if self._exact_columns and self._identities(was) != self._identities(now):
            return False
        old, new = (self._tokens.split(_BETWEEN_LINES.join(lines)) for lines in (was, now))
        return old[::2] == new[::2] and all(starmap(self._is_near, self._in_doubt(old[1::2], new[1::2])))

    def _identities(self, lines: list[bytes]) -> list[list[bytes]]:
        return [line.split(b"\t", self._exact_columns)[: self._exact_columns] for line in lines]

    def _in_doubt(self, was: list[bytes], now: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """The pairs that differ, bar those so close that rounding to floats cannot have made them so."""
        relative, absolute = self._tolerance.rel * 0.999 - 1e-15, self._tolerance.abs * 0.999
        for old, new in compress(zip(was, now, strict=True), map(operator.ne, was, now)):
            try:
                rough = float(old)
                gap, size = abs(rough - float(new)) + _UNDERFLOW, abs(rough)
            except ValueError:  # a string of JSON
                gap = size = math.nan
            if not (gap < relative * size or gap < absolute - 1e-15 * size):
                yield old, new

    def _is_near(self, was: bytes, now: bytes) -> bool:
        try:
            old, new = Decimal(was.decode("latin-1"), _WIDE), Decimal(now.decode("latin-1"), _WIDE)
            gap = _WIDE.subtract(old, new).copy_abs()
            largest = max(old.copy_abs(), new.copy_abs())
            return gap <= self._absolute or gap <= _WIDE.multiply(self._relative, largest)
        except decimal.DecimalException:
            return False


def _differing_batches(was: Iterable[Line], now: Iterable[Line]) -> Iterator[tuple[list[Line], list[Line]]]:
    """The lines that are not the same on both sides. Where one side has ended, its last batch is shorter."""
    olds: list[Line] = []
    news: list[Line] = []
    size = 0
    for old, new in zip_longest(was, now):
        if old is None or new is None:
            yield olds + [old] * bool(old), news + [new] * bool(new)
            return
        if old[1] != new[1]:
            olds.append(old)
            news.append(new)
            if (size := size + len(old[1]) + len(new[1])) >= _BATCH_BYTES:
                yield olds, news
                olds, news, size = [], [], 0
    yield olds, news
