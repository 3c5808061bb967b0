import datetime
import enum
import inspect
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest

from evidence.authoring.settings import convert
from evidence.errors import UsageError
from evidence.kinds import File, Reads, Table
from evidence_cli.options import parse_settings


class Model(enum.Enum):
    FAST = "hky"
    FULL = 2


@pytest.mark.parametrize(
    ("given", "annotation", "expected"),
    [
        ("1e-5", float, 1e-5),
        ("1e-5", str, "1e-5"),
        ("no", bool, False),
        ("no", str, "no"),
        ("010", str, "010"),
        (" a ", str, " a "),
        ("-10", int, -10),
        ("2024-01-01", datetime.date, datetime.date(2024, 1, 1)),
        ("2024-01-01", str, "2024-01-01"),
        ("a/b", Path, Path("a/b")),
        ("2", Literal[1, 2], 2),
        ("hky", Model, Model.FAST),
        ("FULL", Model, Model.FULL),
        ("none", int | None, None),
        ("3", Annotated[int | None, "depth"], 3),
        ("3", int | float, 3),
        ("1, 2", list[float], [1.0, 2.0]),
        ("", list[int], []),
        ("1,a", tuple[int, str], (1, "a")),
        ("1,2", tuple[int, ...], (1, 2)),
        (1, float, 1.0),
        (1, float | int, 1),
        ((1, 2), list[int], [1, 2]),
        ({"a": 1}, dict[str, int], {"a": 1}),
        (3, Any, 3),
    ],
)
def test_the_annotation_decides(given, annotation, expected):
    assert repr(convert("x", given, annotation)) == repr(expected)


@pytest.mark.parametrize(
    ("given", "annotation"),
    [
        *((text, int) for text in ("1e-5", "no", "010", "2024-01-01", "1.0", "", "1,000")),
        *((text, float) for text in ("0,5", "1e999", "1e-999")),
        ("maybe", bool),
        ("01/02/2024", datetime.date),
        ("3", Literal[1, 2]),
        ("3", int | str),
        ("[a, b]", list[str]),
        ("1", tuple[int, int]),
        ("3", inspect.Parameter.empty),
        ("", File),
        (True, int),
        (True, Literal[1]),
        (1.5, int),
        (None, int),
        (3, str),
        ([1.5], list[int]),
        (3, dict[str, int]),
        (File("a"), Table),
    ],
)
def test_nothing_is_guessed(given, annotation):
    with pytest.raises(UsageError, match="depth cannot be set to"):
        convert("depth", given, annotation)


def test_a_kind_names_a_source():
    assert repr(convert("x", "a.tsv", Table)) == "Table('a.tsv')"
    assert convert("x", "a.fq,b.fq", Reads).paths == ("a.fq", "b.fq")


def test_settings_are_split_at_the_first_equals_sign():
    assert parse_settings(["a=b=c", "d="]) == {"a": "b=c", "d": ""}


@pytest.mark.parametrize("items", [["seed"], ["=1"], ["seed=1", "seed=2"]])
def test_malformed_settings_are_refused(items):
    with pytest.raises(UsageError, match="--set"):
        parse_settings(items)
