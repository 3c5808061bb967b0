"""The pictures in a Word document, as its text shows them."""

import os
import posixpath
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from evidence import wording
from evidence.errors import UsageError
from verify.manuscript.inclusions import Findings, Inclusion, first_file

LARGEST_PART = 64 << 20
"""Bytes of XML in one part of a document, unpacked."""
LARGEST_PICTURES = 2 << 30
"""Bytes in all of its pictures, unpacked."""

_PICTURES = {"blip", "svgBlip", "imagedata"}
_UNSEEN = {"del", "moveFrom", "Fallback"}
"""Tracked deletions, and the stand-ins that are kept for older programs."""
_NOT_FILES = {"tbl": "typed table", "chart": "Word chart", "OLEObject": "embedded object"}
_NOTES = ("footnotes", "endnotes")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, EOFError, LookupError, RuntimeError, ValueError)
"""Also raised for an absent part, a password, and an encoding that expat does not have."""


def read_docx(path: str, findings: Findings, scratch: str) -> None:
    """Embedded pictures are copied into `scratch`."""
    try:
        with zipfile.ZipFile(path) as archive:
            _Document(archive, findings, scratch).read(path)
    except _DAMAGE as error:
        fix = "save it again from Word as a .docx without a password"
        raise UsageError(f"{path} is not a readable Word document ({error})", fix) from None


def _local(name: str) -> str:
    """Without the namespace, which differs between Word's strict and transitional formats."""
    return name.rpartition("}")[2]


class _Document:
    def __init__(self, archive: zipfile.ZipFile, findings: Findings, scratch: str) -> None:
        self._archive, self._findings, self._scratch = archive, findings, scratch
        self._copies: dict[str, str] = {}
        self._unpacked = 0

    def read(self, path: str) -> None:
        main = self._parts("", ("officeDocument",))[0]
        for part in (main, *self._parts(main, _NOTES)):
            links = self._links(part)
            for label, element in self._pictures(self._xml(part)):
                ids = {_local(name): value for name, value in element.attrib.items()}
                if (link := links.get(ids.get("embed") or ids.get("link") or ids.get("id", ""))) is not None:
                    where = f"{path}, picture {len(self._findings.inclusions) + 1}"
                    self._findings.add(self._inclusion(part, link, label, where))

    def _pictures(self, root: Element) -> Iterator[tuple[str, Element]]:
        """Each with the name of the file that it was inserted from, where the document kept that."""
        pending, label = [root], ""
        while pending:
            element = pending.pop()
            tag = _local(element.tag)
            if tag in _NOT_FILES:
                self._findings.unchecked[_NOT_FILES[tag]] += 1
            elif tag == "cNvPr":
                names = (element.get("name", ""), element.get("descr", ""))
                label = next((name for name in names if 1 < len(posixpath.splitext(name)[1]) <= 5), "")
            elif tag in _PICTURES:
                # Word keeps an SVG with a PNG that it drew itself; the SVG is the author's file.
                yield label, next((e for e in element.iter() if _local(e.tag) == "svgBlip"), element)
                label = ""
            if tag not in _UNSEEN and tag not in _PICTURES:
                pending += reversed(element)

    def _inclusion(self, part: str, link: Element, label: str, where: str) -> Inclusion:
        if link.get("TargetMode") == "External":
            name = unquote(link.get("Target", "")).replace("\\", "/")
            places = [name.removeprefix(scheme) for scheme in ("file://", "file:///")]
            local = (place for place in places if not place.startswith("//"))  # never another machine's share
            return Inclusion(
                "figure", name, where, first_file(os.path.join(self._findings.folder, p) for p in local)
            )
        member = _target(part, link)
        return Inclusion("figure", label or member, where, self._copy(member))

    def _copy(self, member: str) -> str:
        if member not in self._copies:
            self._unpacked += self._archive.getinfo(member).file_size
            if self._unpacked > LARGEST_PICTURES:
                raise self._findings.too_much(f"holds more than {wording.size(LARGEST_PICTURES)} of pictures")
            self._copies[member] = os.path.join(self._scratch, str(len(self._copies)))
            with self._archive.open(member) as source, open(self._copies[member], "wb") as copy:
                shutil.copyfileobj(source, copy)
        return self._copies[member]

    def _parts(self, owner: str, types: tuple[str, ...]) -> list[str]:
        links = self._links(owner).values()
        return [_target(owner, link) for link in links if link.get("Type", "").rpartition("/")[2] in types]

    def _links(self, part: str) -> dict[str, Element]:
        folder, name = posixpath.split(part)
        member = posixpath.join(folder, "_rels", f"{name}.rels")
        if part and member not in self._archive.NameToInfo:
            return {}
        return {link.get("Id", ""): link for link in self._xml(member)}

    def _xml(self, member: str) -> Element:
        if self._archive.getinfo(member).file_size > LARGEST_PART:
            raise self._findings.too_much(f"holds more than {wording.size(LARGEST_PART)} of XML in {member}")
        data = self._archive.read(member)
        if b"<!DOCTYPE" in data.replace(b"\0", b""):  # its entities could grow without bound
            raise ParseError(f"{member} has a document type declaration")
        return fromstring(data)


def _target(part: str, link: Element) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), link.get("Target", ""))).lstrip("/")
