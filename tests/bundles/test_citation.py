import pytest

from bundle.citation import LARGEST_CITATION, Author, Citation, read_citation, stated
from evidence.errors import UsageError

ORCID = "https://orcid.org/0000-0002-1825-0097"
CFF = f"""\
cff-version: 1.2.0
title: 1.10
authors:
  - given-names: Zoë
    name-particle: van
    family-names: No
    orcid: {ORCID}
    affiliation:
  - name: The Consortium
license: [MIT, CC-BY-4.0]
doi: null
identifiers:
  - {{type: url, value: "https://example.org"}}
  - {{type: doi, value: 10.5281/zenodo.1234}}
date-released: 2024-01-31
abstract: >
  Two
  lines.
"""
READ = Citation(
    "1.10",
    [Author("Zoë van No", ORCID), Author("The Consortium", is_person=False)],
    ["MIT", "CC-BY-4.0"],
    "10.5281/zenodo.1234",
    "Two lines.",
    "2024-01-31",
)


def read(tmp_path, data):
    (tmp_path / "CITATION.cff").write_bytes(data)
    return read_citation(str(tmp_path / "CITATION.cff"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_values_are_read_as_written(tmp_path, encoding, newline):
    assert read(tmp_path, CFF.replace("\n", newline).encode(encoding)) == READ


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (CFF.replace("0097", "0098").encode(), "check digit"),
        (CFF.replace("2024-01-31", "01/02/2024").encode(), "not a date"),
        (CFF.replace("doi: null", "doi: soon").encode(), "not a DOI"),
        (CFF.replace("name: The", "nom: The").encode(), "an author has no"),
        (CFF.replace("affiliation:", "<<: {affiliation: MIT}").encode(), "merge key"),
        (CFF.encode("latin-1"), "UTF-8"),
        (b"title: a: b", "line 1"),
        (b"authors: Ada", "authors"),
        (b"title: !!python/object/apply:os.getcwd []", "constructor"),
        (b"title: " + b"[" * 2000, "nested too deeply"),
        (b"#" * (LARGEST_CITATION + 1), "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_is_explained(tmp_path, data, problem):
    with pytest.raises(UsageError, match=problem):
        read(tmp_path, data)


def test_an_empty_file_states_nothing(tmp_path):
    assert read(tmp_path, b"# to do\n") == Citation()


def test_options_override_the_file_field_by_field():
    both = stated(authors=["Ada <0000-0002-1825-0097>", "Bo"], doi="https://doi.org/10.1000/x").over(READ)
    assert (both.title, both.doi) == ("1.10", "10.1000/x")
    assert both.authors == [Author("Ada", ORCID), Author("Bo")]
    with pytest.raises(UsageError, match="not an ORCID"):
        stated(authors=["Ada <ada@example.org>"])
