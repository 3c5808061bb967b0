"""The rows in which two tables, or two VCF files, differ."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest

from evidence.records.node import Entry
from evidence.records.plan import Comparison, Tolerance
from verify.compare.contrast import common_prefix, excerpt
from verify.compare.streams import PARSE_ERRORS, Stream, opened, starts_with, text_lines
from verify.compare.tolerance import Nearness
from verify.diff.report import Row, Rows

MOST_LISTED = 100
MOST_HELD = 32 << 20
"""Bytes of rows that await their match. Past it, only the first difference is shown."""

_ROW_OVERHEAD = 100
_MOST_KEY_COLUMNS = 3
_NAME = re.compile(r"\.(?:csv|tsv|tab|bed|bedgraph|gff3?|gtf|g?vcf)(?:\.b?gz)?$", re.IGNORECASE)
_MEDIA_TYPES = ("text/tab-separated-values", "text/csv", "text/x-vcf")

Key = Callable[[bytes], object]


def is_table(entry: Entry) -> bool:
    return bool(_NAME.search(entry.path)) or (entry.role == "file" and entry.media_type in _MEDIA_TYPES)


def changed_rows(was: str, now: str, declared: Comparison | None) -> Rows | None:
    """None where rows would not explain the difference, or cannot be read."""
    with open(was, "rb") as old_file, open(now, "rb") as new_file:
        try:
            old, new = opened(old_file, os.path.getsize(was)), opened(new_file, os.path.getsize(now))
            is_vcf = starts_with(old, b"##fileformat=VCF")
            return _compare(_rows(old, is_vcf), _rows(new, is_vcf), is_vcf, declared)
        except PARSE_ERRORS:
            return None


def _rows(stream: Stream, is_vcf: bool) -> Iterator[bytes]:
    rows = (line.rstrip(b"\r\n") for _, line in text_lines(stream))
    return (row for row in rows if not row.startswith(b"##")) if is_vcf else rows


def _compare(
    old: Iterator[bytes], new: Iterator[bytes], is_vcf: bool, declared: Comparison | None
) -> Rows | None:
    old_head, new_head = list(islice(old, 1)), list(islice(new, 1))
    unmatched = _unmatched(chain(old_head, old), chain(new_head, new))
    if unmatched is None:
        return None
    removed, added = list((+unmatched).elements()), list((-unmatched).elements())
    pairs = _paired(removed, added, [_variant] if is_vcf else _leading_columns(b"".join(old_head)))
    if isinstance(declared, Tolerance) and pairs:
        is_near = Nearness(declared, is_json=False, exact_columns=5 if is_vcf else 0)
        if not (pairs := [(a, b) for a, b in pairs if a is None or b is None or not is_near(a, b)]):
            return None
    gone, fresh = (sum(pair[side] is None for pair in pairs) for side in (1, 0))
    heading = excerpt(old_head[0]) if old_head and old_head == new_head else None
    return Rows(gone, fresh, len(pairs) - gone - fresh, heading, [_shown(*p) for p in pairs[:MOST_LISTED]])


def _unmatched(old: Iterable[bytes], new: Iterable[bytes]) -> Counter[bytes] | None:
    """How many times more each row is in `old` than in `new`. None if they are the same, row for row.

    Reading both in step holds only the rows whose match has not yet come by.
    """
    balance: Counter[bytes] = Counter()
    held, is_same = 0, True
    for was, now in zip_longest(old, new):
        if was == now:
            continue
        is_same = False
        for row, step in ((was, 1), (now, -1)):
            if row is not None:
                count = balance.pop(row, 0)
                held += (len(row) + _ROW_OVERHEAD) * (1 if count * step >= 0 else -1)
                if count + step:
                    balance[row] = count + step
        if held > MOST_HELD:
            raise ValueError("too many rows differ")
    return None if is_same else balance


def _variant(row: bytes) -> object:
    fields = row.split(b"\t", 5)
    return (*fields[:2], *fields[3:5])


def _leading_columns(first_row: bytes) -> list[Key]:
    separator = b"\t" if b"\t" in first_row else max(b",", b";", key=first_row.count)

    def leading(count: int) -> Key:
        return lambda row: tuple(row.split(separator, count)[:count])

    return [leading(count) for count in range(1, min(_MOST_KEY_COLUMNS, first_row.count(separator)) + 1)]


def _paired(
    removed: list[bytes], added: list[bytes], keys: list[Key]
) -> list[tuple[bytes | None, bytes | None]]:
    """A row that went and one that came are one changed row if they, and no others, share a key."""
    for key in keys:
        old, new = ({key(row): row for row in rows} for rows in (removed, added))
        if (len(old), len(new)) == (len(removed), len(added)):
            return [(old.get(name), new.get(name)) for name in old | new]
    return [*((row, None) for row in removed), *((None, row) for row in added)]


def _shown(was: bytes | None, now: bytes | None) -> Row:
    column = common_prefix(was or b"", now or b"")
    return Row(*(row if row is None else excerpt(row or b"(a blank line)", column) for row in (was, now)))
