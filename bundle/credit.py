"""Whose work a run is: as its project's citation file says, or as its bundle does."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec import Raw

from bundle.citation import CITATION_FILE, Author, Citation, read_citation
from evidence.reading.run import Run
from evidence.records.canonical import Record, decode
from evidence.records.run import IMPORTED
from evidence.store.folder_reader import FolderReader
from evidence.store.store import STORE_NAME
from verify.bundles import layout
from verify.bundles.reader import BundleReader
from verify.opening import place_of

_DOI_ADDRESS = "https://doi.org/"


class _Entity(Record, frozen=True, rename={"id": "@id"}):
    id: str
    name: Any = ""
    identifier: Any = ""
    author: list[dict[str, str]] = []


class _Crate(Record, frozen=True, rename={"graph": "@graph"}):
    graph: list[Raw]
    """A large run has tens of thousands, of which only the root and its authors are worth keeping."""

    def entities(self) -> Iterator[_Entity]:
        """Last first, since that is where export puts the root."""
        return (decode(bytes(entity), _Entity) for entity in reversed(self.graph))


def citation_of(run: Run) -> Citation:
    place = place_of(run)
    return _archived(place, run.notes.name) if isinstance(place, BundleReader) else project_citation(run)


def project_citation(run: Run) -> Citation:
    """Somebody else's run is never credited to this project."""
    place = place_of(run)
    if not isinstance(place, FolderReader) or place.read(IMPORTED) is not None:
        return Citation()
    project, name = os.path.split(place.store_root)
    path = os.path.join(project if name == STORE_NAME else "", CITATION_FILE)
    return read_citation(path) if os.path.exists(path) else Citation()


def _archived(bundle: BundleReader, untitled: str) -> Citation:
    try:
        crate = decode(bundle.require(layout.CRATE), _Crate)
        root = next(entity for entity in crate.entities() if entity.id == "./")
        ids = {link["@id"] for link in root.author}
        names = {entity.id: entity.name for entity in crate.entities() if entity.id in ids} if ids else {}
        authors = [Author(str(names[link["@id"]])) for link in root.author]
    except (ValueError, KeyError, StopIteration):
        return Citation()  # the crate only describes the evidence, which stands without it
    address = str(root.identifier)
    doi = unquote(address.removeprefix(_DOI_ADDRESS)) if address.startswith(_DOI_ADDRESS) else ""
    return Citation(title="" if root.name == untitled else str(root.name), authors=authors, doi=doi)
