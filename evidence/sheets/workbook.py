"""The worksheets of an xlsx file, as text."""

import datetime
import io
import zlib
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from evidence.errors import UsageError, did_you_mean
from evidence.sheets.grid import MOST_CELLS, Line, line_of
from evidence.sheets.xlsx import check_archive, padded_cells


def worksheets(data: bytes, name: str, chosen: str | None) -> dict[str, list[Line]]:
    """The chosen worksheet or, without a choice, every visible one that holds something."""
    try:
        check_archive(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        found = {title: _lines(book, title, data, name) for title in _titles(book, name, chosen)}
    except (CalamineError, BadZipFile, ParseError, KeyError, zlib.error) as error:
        raise UsageError(
            f"{name} cannot be read as xlsx: {error}",
            "save it as CSV, or again as xlsx without a password",
        ) from None
    return {title: lines for title, lines in found.items() if lines}


def _titles(book: CalamineWorkbook, name: str, chosen: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if chosen is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    titles = [sheet.name for sheet in sheets]
    if chosen not in titles:
        raise UsageError(f"{name} has no worksheet {chosen!r}", did_you_mean(str(chosen), titles))
    return [chosen]


def _lines(book: CalamineWorkbook, title: str, data: bytes, name: str) -> list[Line]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    if sheet.total_height * sheet.total_width > MOST_CELLS:
        raise UsageError(
            f"{name} spans more than {MOST_CELLS:,} cells", "delete stray cells far from the table"
        )
    rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    for down, across, width in padded_cells(data, name, title):
        if down < len(rows) and across < len(rows[down]) and rows[down][across].isdecimal():
            rows[down][across] = rows[down][across].zfill(width)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        # A cell merged down over several rows belongs to each of them.
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(row):
                row[left] = rows[top][left]
    return [line for number, row in enumerate(rows, 1) if (line := line_of(number, row))]


def _shown(cell: object) -> str:
    match cell:
        case CellError():
            return cell.value
        case bool():
            return "TRUE" if cell else "FALSE"
        case float():
            return f"{cell:.15g}"  # a spreadsheet keeps fifteen digits
        case datetime.datetime() if cell.time() == datetime.time():
            return str(cell.date())
    return str(cell)
