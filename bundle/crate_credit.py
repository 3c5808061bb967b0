"""Who made a crate, what it is called, and under which licence, in schema.org's terms."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from bundle.citation import Citation
from evidence.reading.run import Run
from evidence.records.canonical import Record

Entity = dict[str, Any]

NO_LICENCE = "no licence stated"


class Link(Record, frozen=True, rename={"target": "@id"}):
    """A fifth of a dict's size, where the root alone may have one for every file."""

    target: str


def links(targets: Iterable[str]) -> list[Link]:
    return list(map(Link, targets))


def credit(citation: Citation, run: Run) -> tuple[Entity, list[Entity]]:
    """The root's properties, and the entities that they point to."""
    authors: dict[str, Entity] = {}
    employers: dict[str, Entity] = {}
    for number, author in enumerate(citation.authors, 1):
        name, kind = author.orcid or f"#author/{number}", "Person" if author.is_person else "Organization"
        authors[name] = {"@id": name, "@type": kind, "name": author.name}
        if author.affiliation:
            employer = f"#organisation/{quote(author.affiliation, safe='')}"
            employers[employer] = {"@id": employer, "@type": "Organization", "name": author.affiliation}
            authors[name]["affiliation"] = Link(employer)
    licences = {_address(name): {"@type": "CreativeWork", "name": name} for name in citation.licences}
    root: Entity = {
        "name": citation.title or run.notes.name,
        "description": citation.abstract or run.notes.description or f"The evidence of run {run.id}.",
        "datePublished": citation.date or run.manifest.finished[:10],
        "license": links(licences) or NO_LICENCE,
    }
    root |= {"author": links(authors)} if authors else {}
    root |= {"identifier": f"https://doi.org/{quote(citation.doi)}"} if citation.doi else {}
    described = ({"@id": address} | rest for address, rest in licences.items())
    return root, [*authors.values(), *employers.values(), *described]


def _address(licence: str) -> str:
    """Only a licence that SPDX knows is given an address there."""
    from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression  # slow to load

    if licence.startswith(("https://", "http://")):
        return quote(licence, safe=":/?#&=%+@,;~")
    try:
        known: str = canonicalize_license_expression(licence)
    except InvalidLicenseExpression:
        known = ""
    if known and " " not in known and not known.startswith("LicenseRef-"):
        return f"https://spdx.org/licenses/{known}"
    return f"#licence/{quote(licence, safe='')}"
