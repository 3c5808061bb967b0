"""Title, authors, licence and DOI: from CITATION.cff or from the user, and never invented."""

import datetime
import re
from collections.abc import Hashable, Sequence
from typing import Any

import msgspec

from evidence import wording
from evidence.errors import UsageError
from evidence.records.canonical import Record

CITATION_FILE = "CITATION.cff"
LARGEST_CITATION = 1 << 20

_ORCID = re.compile(r"(?:(?:https?://)?(?:www\.)?orcid\.org/)?((?:\d{4}-){3}\d{3}[\dX])/?", re.I | re.A)
_DOI = re.compile(r"(?:doi:\s*|(?:https?://)?(?:dx\.)?doi\.org/)?(10\.\d{4,9}(?:\.\d+)*/\S+)", re.I | re.A)


class Author(Record, frozen=True):
    name: str
    orcid: str = ""
    affiliation: str = ""
    is_person: bool = True


class Citation(Record, frozen=True):
    """Whatever nobody has stated is empty."""

    title: str = ""
    authors: list[Author] = []
    licences: list[str] = []
    doi: str = ""
    abstract: str = ""
    date: str = ""

    def over(self, other: "Citation") -> "Citation":
        """These values, and the other's where these are empty."""
        return Citation(*(getattr(self, name) or getattr(other, name) for name in self.__struct_fields__))


class _CffAuthor(Record, frozen=True, rename="kebab"):
    given_names: str = ""
    name_particle: str = ""
    family_names: str = ""
    name_suffix: str = ""
    name: str = ""
    alias: str = ""
    orcid: str = ""
    affiliation: str = ""


class _CffIdentifier(Record, frozen=True):
    type: str
    value: str


class _Cff(Record, frozen=True, rename="kebab"):
    title: str = ""
    authors: list[_CffAuthor] = []
    license: str | list[str] = ""
    license_url: str = ""
    doi: str = ""
    identifiers: list[_CffIdentifier] = []
    abstract: str = ""
    date_released: str = ""


def stated(title: str = "", authors: Sequence[str] = (), licence: str = "", doi: str = "") -> Citation:
    """From a command's options. An author is `Name`, or `Name <ORCID>`."""
    try:
        people = [_typed_author(_line(author)) for author in authors]
        return Citation(_line(title), people, [_line(licence)] if licence.strip() else [], _doi(doi))
    except ValueError as error:
        raise UsageError(str(error), "correct it, or leave it out") from None


def read_citation(path: str) -> Citation:
    import yaml  # slow to load, and many projects have no such file

    class Loader(yaml.SafeLoader):
        """Resolves only null, so that the surname No and the title 1.10 stay text."""

        yaml_implicit_resolvers = {}

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
            mapping = super().construct_mapping(node, deep)
            if "<<" in mapping:
                raise ValueError(f"the merge key `<<` near line {node.start_mark.line + 1} is not YAML 1.2")
            return {key: value for key, value in mapping.items() if value is not None}

    Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(?:~|null|)$"), ["~", "n", ""])
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_CITATION + 1)
        if len(data) > LARGEST_CITATION:
            raise ValueError(f"it is larger than the limit of {wording.size(LARGEST_CITATION)}")
        return _from_cff(msgspec.convert(yaml.load(data, Loader) or {}, _Cff))
    except RecursionError:
        problem = "it is nested too deeply"
    except (OSError, ValueError, yaml.YAMLError, msgspec.MsgspecError) as error:
        problem = str(error).replace('in "<byte string>", ', "at ")
    raise UsageError(f"cannot use {path}: {problem}", "mend it as UTF-8 YAML in the Citation File Format")


def _from_cff(cff: _Cff) -> Citation:
    licences = [cff.license or cff.license_url] if isinstance(cff.license, str) else cff.license
    dois = [cff.doi, *(identifier.value for identifier in cff.identifiers if identifier.type == "doi")]
    return Citation(
        title=_line(cff.title),
        authors=[_cff_author(author) for author in cff.authors],
        licences=[_line(licence) for licence in licences if licence.strip()],
        doi=_doi(next(filter(None, dois), "")),
        abstract=_line(cff.abstract),
        date=_date(cff.date_released),
    )


def _cff_author(author: _CffAuthor) -> Author:
    person = _line(f"{author.given_names} {author.name_particle} {author.family_names} {author.name_suffix}")
    if not (name := person or _line(author.name or author.alias)):
        raise ValueError("an author has no `family-names`, `given-names`, `name` or `alias`")
    return Author(name, _orcid(author.orcid), _line(author.affiliation), bool(person or not author.name))


def _typed_author(text: str) -> Author:
    name, bracket, orcid = text.partition("<")
    if not name.strip() or (bracket and not orcid.endswith(">")):
        raise ValueError(f"{text!r} is not an author, as in 'Ada Lovelace <0000-0002-1825-0097>'")
    return Author(name.strip(), _orcid(orcid.removesuffix(">")))


def _line(text: str) -> str:
    return " ".join(text.encode().decode().split())  # encoding refuses lone surrogates


def _orcid(text: str) -> str:
    if not text.strip():
        return ""
    if match := _ORCID.fullmatch(text.strip()):
        total = 0
        for digit in match[1][:-1].replace("-", ""):
            total = (total + int(digit)) * 2
        if "0123456789X"[(12 - total) % 11] == match[1][-1].upper():  # ISO 7064, MOD 11-2
            return f"https://orcid.org/{match[1].upper()}"
    raise ValueError(f"{text!r} is not an ORCID: its form or its check digit is wrong")


def _doi(text: str) -> str:
    if match := _DOI.fullmatch(_line(text)):
        return match[1]
    if text.strip():
        raise ValueError(f"{text!r} is not a DOI, as in 10.5281/zenodo.1234")
    return ""


def _date(text: str) -> str:
    try:
        return datetime.datetime.fromisoformat(text.strip()).date().isoformat() if text else ""
    except ValueError:
        raise ValueError(f"date-released {text!r} is not a date in the form 2024-01-31") from None
