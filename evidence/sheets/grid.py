"""A sheet's bytes as rows of trimmed text, before any row is known to be the header."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from evidence.errors import UsageError

LARGEST_SHEET = 64 << 20
"""Bytes."""
MOST_CELLS = 10_000_000

_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")


class Line(NamedTuple):
    """A row that holds something. Empty cells at its end are left off."""

    number: int
    cells: list[str]


def trimmed(cell: str) -> str:
    return cell.strip() if cell.isascii() else _INVISIBLE.sub("", cell).strip()


def line_of(number: int, cells: list[str]) -> Line | None:
    cells = [trimmed(cell) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return Line(number, cells) if cells else None


def column_letter(index: int) -> str:
    """A, B, … Z, AA for 0, 1, … 25, 26."""
    return (column_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def text_of(data: bytes, name: str) -> str:
    fix = "save it as 'CSV UTF-8' or as xlsx"
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name}, row {line}: the text is not UTF-8", fix) from None
    if "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text: it holds zero bytes", fix)
    return text


def delimited_lines(text: str, delimiter: str, name: str, *, strict: bool) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if line := line_of(number, cells):
                yield line
    except csv.Error as error:
        if strict:
            raise UsageError(
                f"{name}, row {number + 1}: a quoted cell does not end where it should ({error})",
                'close the quote at the end of the cell, and write a quote inside a cell as ""',
            ) from None
