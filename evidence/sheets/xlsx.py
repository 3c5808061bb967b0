"""What an xlsx file shows that its cell values do not: zero padding, and formulas never worked out."""

import io
import posixpath
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from evidence.errors import UsageError
from evidence.sheets.grid import LARGEST_SHEET
from evidence.wording import size

_ADDRESS = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_PADDING = re.compile("0{2,20}")


def check_archive(data: bytes, name: str) -> None:
    with ZipFile(io.BytesIO(data)) as archive:
        archive.getinfo("xl/workbook.xml")
        if sum(member.file_size for member in archive.infolist()) > 4 * LARGEST_SHEET:
            raise UsageError(
                f"{name} unpacks to more than {size(4 * LARGEST_SHEET)}", "save the one worksheet as CSV"
            )


def padded_cells(data: bytes, name: str, title: str) -> Iterator[tuple[int, int, int]]:
    """The row, column and width of each number with a format such as `000`, which shows 7 as 007."""
    with ZipFile(io.BytesIO(data)) as archive:
        widths = _widths_by_style(archive)
        for _, cell in iterparse(archive.open(_member(archive, title))):
            if cell.tag.endswith("}c") and (address := _ADDRESS.fullmatch(cell.get("r", ""))):
                if cell.find("{*}f") is not None and cell.get("t") != "str" and not cell.findtext("{*}v"):
                    raise UsageError(
                        f"{name}, row {address[2]}, column {address[1]}: a formula has no saved result",
                        "open the file in a spreadsheet program and save it",
                    )
                if cell.get("t", "n") == "n" and (width := widths.get(cell.get("s", "0"))):
                    yield int(address[2]) - 1, _column_index(address[1]), width
            elif cell.tag.endswith("}row"):
                cell.clear()


def _column_index(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def _find(archive: ZipFile, member: str, path: str) -> list[Element]:
    return fromstring(archive.read(member)).findall(path) if member in archive.namelist() else []


def _widths_by_style(archive: ZipFile) -> dict[str, int]:
    formats = _find(archive, "xl/styles.xml", "{*}numFmts/{*}numFmt")
    codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in formats}
    styles = _find(archive, "xl/styles.xml", "{*}cellXfs/{*}xf")
    used = {str(number): codes.get(style.get("numFmtId"), "") for number, style in enumerate(styles)}
    return {number: len(code) for number, code in used.items() if _PADDING.fullmatch(code)}


def _member(archive: ZipFile, title: str) -> str:
    sheets = {sheet.get("name"): sheet for sheet in _find(archive, "xl/workbook.xml", "{*}sheets/{*}sheet")}
    links = {
        link.get("Id"): link.attrib["Target"] for link in _find(archive, "xl/_rels/workbook.xml.rels", "*")
    }
    link = "".join(value for key, value in sheets[title].items() if key.endswith("}id"))
    return posixpath.join("/xl", links[link]).lstrip("/")
