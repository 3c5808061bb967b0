"""PDF: every object that the document reaches, numbered in the order reached, with its stream inflated."""

import re
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

import pikepdf

from verify.compare.contrast import lines_difference
from verify.compare.streams import LARGEST_DOCUMENT, Line, Stream, in_memory, inflated, read_whole

_INFO_STAMPS = frozenset({"/CreationDate", "/ModDate", "/Creator", "/Producer", "/PTEX.Fullbanner"})
_XMP_NAMES = (
    rb"(xmp:(?:CreateDate|ModifyDate|MetadataDate|CreatorTool)|xmpMM:(?:Document|Instance)ID|pdf:Producer)"
)
_XMP_STAMP = re.compile(
    rb"""(?<=<)%b(?: xmlns:\w+="[^"<]*")?>[^<]*|(?<=\s)%b=(?:"[^"<]*"|'[^'<]*')""" % (_XMP_NAMES, _XMP_NAMES)
)

# qpdf's limits belong to the process, so they are set for one comparison at a time and then put back.
_limits_lock = threading.Lock()


def difference(was: Stream, now: Stream) -> str | None:
    with _limits_lock:
        usual = pikepdf.settings.set_qpdf_limits(
            max_stream_filters=1, flate_max_memory=LARGEST_DOCUMENT, png_max_memory=LARGEST_DOCUMENT
        )
        try:
            with _open(was) as old, _open(now) as new:
                return lines_difference(_Objects(old, was).lines(), _Objects(new, now).lines())
        except pikepdf.PdfError as error:
            raise ValueError(f"it is not a sound PDF: {str(error).rpartition(': ')[2]}") from None
        finally:
            pikepdf.settings.set_qpdf_limits(**usual)  # type: ignore[arg-type]


def _open(stream: Stream) -> pikepdf.Pdf:
    data = read_whole(stream)
    if not data.startswith(b"%PDF-") or not data[-1024:].rstrip().endswith(b"%%EOF"):
        raise ValueError("it is not a whole PDF")
    return pikepdf.open(in_memory(data), attempt_recovery=False, inherit_page_attributes=False)


class _Objects:
    def __init__(self, document: pikepdf.Pdf, origin: Stream) -> None:
        self._document = document
        self._origin = origin
        self._numbers: dict[tuple[int, int], int] = {}
        self._waiting: deque[tuple[str, Any]] = deque()

    def lines(self) -> Iterator[Line]:
        document = self._document
        if document.is_encrypted:
            raise ValueError("it is encrypted")
        yield "the version", document.pdf_version.encode()
        for number, page in enumerate(document.pages, 1):
            self._written(page.obj, f"page {number:,}")
        self._written(document.Root, "the catalogue")
        yield (
            "the properties",
            self._dictionary(document.trailer.get("/Info", {}), "the properties", _INFO_STAMPS),
        )
        while self._waiting:
            place, item = self._waiting.popleft()
            if isinstance(item, pikepdf.Stream):
                yield from ((place, part) for part in self._stream(item, place))
            else:
                yield place, self._direct(item, place)
        if warnings := document.get_warnings():
            raise pikepdf.PdfError(warnings[0])

    def _written(self, item: Any, place: str) -> bytes:
        if not (isinstance(item, pikepdf.Object) and item.is_indirect):
            return self._direct(item, place)
        if item.objgen not in self._numbers:
            self._numbers[item.objgen] = len(self._numbers)
            self._waiting.append((place, item))
        return b"%d R" % self._numbers[item.objgen]

    def _direct(self, item: Any, place: str) -> bytes:
        if isinstance(item, pikepdf.Dictionary):
            return self._dictionary(
                item, place, _INFO_STAMPS if place.endswith(" /PTEX.InfoDict") else frozenset()
            )
        if isinstance(item, pikepdf.Array):
            return b"[%b]" % b" ".join([self._written(element, place) for element in item])
        return item.unparse(resolved=True) if isinstance(item, pikepdf.Object) else str(item).encode()

    def _dictionary(self, item: Any, place: str, without: frozenset[str]) -> bytes:
        owner = place.partition(" /")[0]
        entries = [
            b"%a %b" % (key, self._written(value, f"{owner} {key}"))
            for key, value in sorted(item.items(), key=lambda entry: entry[0])
            if key not in without
        ]
        return b"<<%b>>" % b" ".join(entries)

    def _stream(self, item: pikepdf.Stream, place: str) -> Iterator[bytes]:
        yield self._dictionary(item.stream_dict, place, frozenset({"/Length"}))
        data = item.read_raw_bytes()
        is_deflated = item.get("/Filter") in (pikepdf.Name.FlateDecode, [pikepdf.Name.FlateDecode])
        is_xmp = place == "the catalogue /Metadata"
        for block in inflated([data], self._origin) if is_deflated and data else [data]:
            yield _XMP_STAMP.sub(b"", block) if is_xmp else block
        yield b"endstream"
