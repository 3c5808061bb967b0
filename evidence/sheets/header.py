"""Which row of a sheet names its columns, and what it calls them."""

from collections.abc import Sequence

from evidence.errors import UsageError
from evidence.records.canonical import Record
from evidence.sheets.grid import Line, column_letter
from evidence.sheets.row import column_key
from evidence.wording import listing

LAST_HEADER_ROW = 100
"""Counted in rows that hold something."""


class Header(Record, frozen=True):
    line: Line
    missing: list[str]
    """The columns that were asked for and are not in it."""

    @property
    def fit(self) -> tuple[int, int]:
        """Orders the ways of reading one file: the best has the columns asked for, and then most others."""
        return -len(self.missing), _filled(self.line)


def find_header(lines: Sequence[Line], columns: Sequence[str]) -> Header:
    """The first row with the columns asked for or, when none are, the first that is not a title."""
    top = lines[:LAST_HEADER_ROW]
    tabular = [line for line in top if _filled(line) > 1 and not line.cells[0].startswith("# ")]
    likeliest = Header((tabular or top)[0], list(columns))
    if not columns:
        return likeliest
    # A title may be one of the column names, as `Sample` over a sheet of samples.
    best = min((Header(line, _missing(line, columns)) for line in (*tabular, *top)), key=_gaps)
    return best if _gaps(best) < len(columns) else likeliest


def column_names(header: Header, columns: Sequence[str], name: str) -> list[str]:
    """By position, spelled as they were asked for. A column without a name has an empty one."""
    number, cells = header.line
    if header.missing:
        raise UsageError(
            f"{name}, row {number}: no column {listing(list(map(repr, header.missing)))}; "
            f"this row has {listing([repr(cell[:60]) for cell in cells if cell], 12)}",
            "name the columns so in the sheet, separated by commas, tabs or semicolons, or change columns=",
        )
    asked = {column_key(column): column for column in columns}
    names = [cell and (cell if cell in columns else asked.get(column_key(cell), cell)) for cell in cells]
    positions: dict[str, int] = {}
    for position, column in enumerate(names):
        if column and (first := positions.setdefault(column, position)) != position:
            raise UsageError(
                f"{name}, row {number}: columns {column_letter(first)} and {column_letter(position)} "
                f"are both {column!r}",
                "rename or delete one",
            )
    return names


def _filled(line: Line) -> int:
    return sum(map(bool, line.cells))


def _gaps(header: Header) -> int:
    return len(header.missing)


def _missing(line: Line, columns: Sequence[str]) -> list[str]:
    present = set(map(column_key, line.cells))
    return [column for column in columns if column_key(column) not in present]
