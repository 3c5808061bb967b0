"""What the page shows of a file: a figure, the top of a table, or the first lines of a text."""

import csv
import re
from base64 import b64encode
from io import StringIO
from itertools import islice
from typing import Literal, NamedTuple
from urllib.parse import quote

from bundle.leaks import search_for
from evidence import wording
from evidence.reading.run import Run
from evidence.records.node import Entry

LARGEST_FIGURE = 8 << 20
ALL_FIGURES = 32 << 20
"""Bytes. Past this, the page would be too heavy to send."""
MOST_ROWS = 12
MOST_COLUMNS = 12
LONGEST_CELL = 40
LONGEST_LINE = 1000
_HEAD = 1 << 16

_NOT_SHOWN = "Not a format that this page shows."
_PDF = "application/pdf"
_RASTERS = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
_FIGURES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")
_NUMBER = re.compile(r"[-+]?(?:\d[\d,]*+\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?%?|NA|NaN|nan|\.|")
_SVG_ROOT = re.compile(rb"<svg\b[^>]{0,4000}>")
_LENGTH = rb"(\d{1,6}(?:\.\d{1,12})?)"


class Table(NamedTuple):
    heading: list[str]
    """Empty where the first row looks like data."""
    rows: list[list[str]]
    numeric: list[bool]


class Preview(NamedTuple):
    form: Literal["image", "download", "table", "text", "none"]
    content: str = ""
    """A `data:` address, or the text."""
    table: Table | None = None
    note: str = ""


def is_figure(entry: Entry) -> bool:
    return entry.path.lower().endswith(_FIGURES) or (entry.kind == "Figure" and entry.role == "file")


def is_table(entry: Entry) -> bool:
    return entry.path.lower().endswith((".csv", ".tsv")) or (entry.kind == "Table" and entry.role == "file")


class Previews:
    """For a run whose payloads have been checked. It shows only what the run's reader gives out."""

    def __init__(self, run: Run, *, draws_pdfs: bool) -> None:
        """How a PDF is drawn depends on the machine's fonts, which a bundle's bytes must not."""
        self._run, self._draws_pdfs = run, draws_pdfs
        self._room = ALL_FIGURES
        self._secrets_in = search_for(run).secrets_in

    def of(self, entry: Entry) -> Preview:
        file = self._run.reader.open_payload(entry.sha256 or "")
        if file is None:
            return Preview("none", note="Not included here; the evidence identifies it by its digest.")
        with file:
            head = file.read(_HEAD)
        if is_figure(entry) and _media_type(head):
            return self.figure(self._run.payload(entry) if self.has_room(entry.size) else None)
        if held := self._secrets_in(head):
            return _withheld(held)
        if b"\0" in head or not head:
            return Preview("none", note=_NOT_SHOWN if head else "The file is empty.")
        text, is_whole = head.decode("utf-8-sig", errors="replace"), entry.size <= len(head)
        if entry.media_type == "text/x-vcf" or entry.path.endswith(".vcf"):
            return _table(re.sub(r"(?m)^##.*\n?", "", text), is_whole) or _lines(text, is_whole)
        return (_table(text, is_whole) if is_table(entry) else None) or _lines(text, is_whole)

    def has_room(self, size: int) -> bool:
        return size <= min(LARGEST_FIGURE, self._room)

    def figure(self, data: bytes | None) -> Preview:
        if data is None:
            return Preview("none", note="Too large to show on this page.")
        if held := self._secrets_in(data):
            return _withheld(held)
        media_type, note = _media_type(data[:_HEAD]), ""
        if media_type is None:
            return Preview("none", note=_NOT_SHOWN)
        drawn = _drawn(data) if media_type == _PDF and self._draws_pdfs else None
        if drawn and self.has_room(len(drawn[0])):
            media_type, (data, pages) = "image/png", drawn
            note = f"The first of {pages:,} pages." if pages > 1 else ""
        self._room -= len(data)
        encoded = b64encode(data).decode()
        if media_type == _PDF:
            return Preview("download", f"data:application/octet-stream;base64,{encoded}")
        address = f"data:{media_type};base64,{encoded}"
        return Preview(
            "image", _framed(address, data) if media_type == "image/svg+xml" else address, note=note
        )


def _withheld(secrets: list[str]) -> Preview:
    return Preview("none", note=f"Not shown, as it holds {wording.listing(secrets)}.")


def _drawn(pdf: bytes) -> tuple[bytes, int] | None:
    try:
        from bundle.report.pdf_pages import first_page
    except ImportError:  # the pdf extra is not installed
        return None
    return first_page(pdf)


def _media_type(head: bytes) -> str | None:
    for magic, media_type in (*_RASTERS.items(), (b"%PDF-", _PDF)):
        if head.startswith(magic):
            return media_type
    return "image/svg+xml" if b"<svg" in head else None


def _framed(address: str, svg: bytes) -> str:
    """Inside an `<image>` of our own, an SVG's scripts stay dead even if it is opened in a tab of its own."""
    root = match[0] if (match := _SVG_ROOT.search(svg, 0, _HEAD)) else b""
    box = re.search(rb"""viewBox=["'][-\d.]++[ ,]++[-\d.]++[ ,]++%b[ ,]++%b""" % (_LENGTH, _LENGTH), root)
    sides = [re.search(rb"""\s%b=["']%b[a-z"']""" % (side, _LENGTH), root) for side in (b"width", b"height")]
    lengths = [float(n) for n in (box.groups() if box else [side[1] for side in sides if side])]
    height = round(800 * lengths[1] / lengths[0]) if len(lengths) == 2 and all(lengths) else 600
    size = f'width="800" height="{height}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 800 {height}"><image {size} href="'
    return f"data:image/svg+xml,{quote(frame)}{address}{quote(chr(34) + '/></svg>')}"


def _table(text: str, is_whole: bool) -> Preview | None:
    first = text.partition("\n")[0]
    delimiter = "\t" if "\t" in first else max(",;", key=first.count)
    is_quoted = delimiter != "\t" or first.startswith('"')
    lines = StringIO(text, newline="")
    try:
        reader = csv.reader(lines, delimiter=delimiter, quotechar='"' if is_quoted else None)
        rows = [row for row in reader if row]
    except csv.Error:
        return None
    rows = rows if is_whole else rows[:-1]
    if not rows or (columns := max(map(len, rows[: MOST_ROWS + 1]))) < 2:
        return None
    width = min(columns, MOST_COLUMNS)
    top = [
        [wording.clipped(c, LONGEST_CELL) for c in (row + [""] * width)[:width]]
        for row in rows[: MOST_ROWS + 1]
    ]
    heading = [] if any(cell and _NUMBER.fullmatch(cell) for cell in top[0]) else top[0]
    body = top[bool(heading) :][:MOST_ROWS]
    numeric = [all(_NUMBER.fullmatch(row[at]) for row in body) for at in range(width)]
    total = len(rows) - bool(heading)
    note = wording.count(total, "row") if is_whole and total == len(body) else f"The first {len(body)} rows"
    note += f" of {total:,}" * (is_whole and total > len(body))
    note += f", {width} of {columns:,} columns" * (columns > width)
    return Preview("table", table=Table(heading, body, numeric), note=f"{note}.")


def _lines(text: str, is_whole: bool) -> Preview:
    lines = list(islice(StringIO(text, newline=None), MOST_ROWS + 1))
    shown = "\n".join(wording.clipped(line.rstrip("\n"), LONGEST_LINE) for line in lines[:MOST_ROWS])
    return Preview("text", shown, note="" if is_whole and shown == text.rstrip("\n") else "The beginning.")
