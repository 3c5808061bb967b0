"""A sample sheet's rows: the same however it was saved, or an error with the row and column."""

import unicodedata
from collections.abc import Sequence
from itertools import islice
from types import EllipsisType

from evidence.errors import UsageError
from evidence.sheets.grid import LARGEST_SHEET, MOST_CELLS, Line, column_letter, delimited_lines, text_of
from evidence.sheets.header import LAST_HEADER_ROW, column_names, find_header
from evidence.sheets.row import Row
from evidence.wording import listing, size

__all__ = ["Key", "Row", "read_sheet"]

Key = str | Sequence[str] | EllipsisType | None
"""The columns that tell rows apart. `...` stands for the first column, and None for no check."""

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_FORMULA_ERRORS = frozenset({"#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"})


def read_sheet(
    data: bytes,
    name: str,
    columns: Sequence[str] | None = None,
    key: Key = ...,
    worksheet: str | None = None,
) -> list[Row]:
    """The rows of the sheet that was saved as `data`. `name` is for messages."""
    if len(data) > LARGEST_SHEET:
        raise UsageError(
            f"{name} is larger than a sheet may be ({size(LARGEST_SHEET)})", "give it to a step as a Table"
        )
    wanted = _names(columns, "columns")
    keys = wanted[:1] if key is ... else _names(key, "key")
    wanted += [column for column in keys if column not in wanted]
    if data.startswith(_WORKBOOK_SIGNATURES):
        lines = _worksheet_lines(data, name, wanted, worksheet)
    else:
        lines = _text_lines(text_of(data, name), name, wanted)
    if not lines:
        raise UsageError(f"{name} is empty", "give it a row of column names, and a row for each sample")

    header = find_header(lines, wanted)
    names = column_names(header, wanted, name)
    body = [line for line in lines if line.number > header.line.number]
    if not body:
        raise UsageError(f"{name} has no rows below its header, row {header.line.number}", "add one")
    if len(body) * len(names) > MOST_CELLS:
        raise UsageError(f"{name} has more than {MOST_CELLS:,} cells", "give it to a step as a Table")
    _check_layout(header.line, body, name)
    rows = [_row(line, names, name) for line in body]
    _check_keys(rows, keys or (list(rows[0])[:1] if key is ... else []))
    return rows


def _names(given: str | Sequence[str] | None, option: str) -> list[str]:
    names = [given] if isinstance(given, str) else given or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name for name in names):
        raise UsageError(f"{option}={given!r} does not name columns", f'write {option}=["sample"]')
    return list(names)


def _text_lines(text: str, name: str, columns: Sequence[str]) -> list[Line]:
    def fit(delimiter: str) -> tuple[int, int]:
        top = list(islice(delimited_lines(text, delimiter, name, strict=False), LAST_HEADER_ROW))
        if not top:
            return LAST_HEADER_ROW, 0  # nothing but this separator
        header = find_header(top, columns)
        if columns or header.fit[1] < 2:
            return header.fit
        # With no names to look for, the first row that splits is the header, whatever later cells hold.
        return LAST_HEADER_ROW - top.index(header.line), header.fit[1]

    delimiter = max(",\t;" if name.lower().endswith(".csv") else "\t,;", key=fit)
    return list(delimited_lines(text, delimiter, name, strict=True))


def _worksheet_lines(data: bytes, name: str, columns: Sequence[str], chosen: str | None) -> list[Line]:
    from evidence.sheets.workbook import worksheets  # most sheets are text, and start-up time counts

    found = worksheets(data, name, chosen)
    fitting = [title for title, lines in found.items() if not find_header(lines, columns).missing]
    if len(fitting) > 1:
        raise UsageError(
            f"{name} has several worksheets that could be meant: {listing(list(map(repr, fitting)))}",
            f"choose one with worksheet={fitting[0]!r}",
        )
    if fitting:
        return found[fitting[0]]
    return max(found.values(), key=lambda lines: find_header(lines, columns).fit, default=[])


def _check_layout(header: Line, body: Sequence[Line], name: str) -> None:
    """Refuse the rows that would otherwise pass for samples."""
    previous, width = header, len(header.cells)
    for line in body:
        where = f"{name}, row {line.number}"
        if line.cells == header.cells:
            raise UsageError(f"{where} repeats the header", "delete the row")
        if line.cells[0].startswith(("#", "```")):
            raise UsageError(
                f"{where} starts with {line.cells[0][:60]!r}, which could be a comment or a value",
                "delete the row or that mark; comments may stand above the header",
            )
        if len(line.cells) == 1 < width and any(line.cells[0].count(mark) == width - 1 for mark in ",;\t"):
            raise UsageError(
                f"{where} is one cell, {line.cells[0][:60]!r}", "separate it as the header is separated"
            )
        if line.number > previous.number + 1 and len(line.cells) == 1 < len(previous.cells):
            raise UsageError(
                f"{where} holds only {line.cells[0][:60]!r}, apart from the table: a note or a sample?",
                "move a note above the header; put a sample directly below the others",
            )
        previous = line
    if body[-1].cells[0].casefold().rstrip(":") in _TOTALS and _has_gap_that_others_fill(body):
        raise UsageError(
            f"{name}, row {body[-1].number} looks like a row of totals, not a sample",
            "delete the row or, if it is a sample, move it up",
        )


def _has_gap_that_others_fill(body: Sequence[Line]) -> bool:
    *others, last = ({position for position, cell in enumerate(line.cells) if cell} for line in body)
    return bool(others and set.intersection(*others) - last)


def _row(line: Line, names: Sequence[str], name: str) -> Row:
    for position, cell in enumerate(line.cells):
        if position >= len(names) and cell:
            raise UsageError(
                f"{name}, row {line.number}, column {column_letter(position)}: "
                f"{cell[:60]!r} is beyond the last named column, {names[-1]!r}",
                "name that column, quote a cell that holds the separator, or find the header with columns=",
            )
        if cell in _FORMULA_ERRORS and names[position]:
            raise UsageError(
                f"{name}, row {line.number}, column {names[position]!r}: a formula gave {cell}",
                "mend the cell",
            )
    cells = line.cells + [""] * (len(names) - len(line.cells))
    named = {column: cell for column, cell in zip(names, cells, strict=True) if column}
    return Row(named, name, line.number)


def _check_keys(rows: Sequence[Row], keys: Sequence[str]) -> None:
    if not keys:
        return
    where = f"column {listing(list(map(repr, keys)))}"
    otherwise = "or name the columns that tell rows apart with key=[...] (key=None for none)"
    seen: dict[tuple[str, ...], Row] = {}
    for row in rows:
        identity = tuple(unicodedata.normalize("NFC", row[column]) for column in keys)
        if not any(identity):
            raise UsageError(f"{row.sheet}, row {row.number}, {where}: empty", f"fill it in, {otherwise}")
        if (first := seen.setdefault(identity, row)) is not row:
            raise UsageError(
                f"{row.sheet}, rows {first.number} and {row.number}, {where}: "
                f"duplicate {', '.join(map(repr, identity))}",
                f"rename or delete one, {otherwise}",
            )
