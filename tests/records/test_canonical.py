import json
import math
import weakref
from collections import OrderedDict

import msgspec
import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from evidence.records import cache, environment, node, plan, run  # noqa: F401  (they define the subclasses)
from evidence.records.canonical import Hashed, canonical_json, digest_of, fingerprint
from evidence.records.names import RelativePath, is_relative_path, portable_name
from evidence.records.values import is_well_formed, show, tag, untag
from tests.support import SHARED

exact_json = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.dates(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=10,
)


@pytest.mark.shared("conformance/jcs")
@pytest.mark.parametrize("name", ["arrays", "french", "unicode", "weird", "structures", "values"])
def test_the_reference_vectors(name):
    value = json.loads((SHARED / f"conformance/jcs/input/{name}.json").read_bytes())
    if name in ("structures", "values"):
        with pytest.raises(ValueError, match="cannot hold"):
            canonical_json(value)
    else:
        assert canonical_json(value) == (SHARED / f"conformance/jcs/output/{name}.json").read_bytes()


@given(exact_json)
def test_it_agrees_with_another_implementation(value):
    assert canonical_json(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("value", [1.0, math.nan, 2**53, {1: 2}, b"x", "\ud800", [{"a": {1.5}}]])
def test_what_it_cannot_encode_exactly_is_refused(value):
    with pytest.raises(ValueError):
        canonical_json(value)


@pytest.mark.parametrize("record_type", Hashed.__subclasses__())
def test_a_hashed_record_has_no_field_for_which_sorted_json_is_not_canonical(record_type):
    schema = json.dumps(msgspec.json.schema(record_type))
    assert '"number"' not in schema
    assert '"additionalProperties"' not in schema
    assert [other.domain for other in Hashed.__subclasses__()].count(record_type.domain) == 1


@given(st.lists(st.tuples(st.text(), st.none(), st.booleans())))
def test_a_fingerprint_is_over_the_canonical_domain_and_record(inputs):
    expected = rfc8785.dumps(["evidence/lineage/1", {"inputs": inputs}])
    assert fingerprint(node.Lineage(inputs)) == digest_of(expected)


@given(data)
def test_tagged_values_survive_json_exactly(value):
    tagged = json.loads(canonical_json(tag(value)))
    assert is_well_formed(tagged)
    assert repr(untag(tagged, show)) == repr(value)


def test_a_proxy_is_tagged_as_what_it_stands_for():
    settings = OrderedDict(depth=1)
    assert tag(weakref.proxy(settings)) == tag({"depth": 1})


def test_values_that_python_calls_equal_are_told_apart():
    alike = [1, 1.0, "1", True, [1], (1,), {"a": 1, "b": 2}, {"b": 2, "a": 1}, 0.0, -0.0]
    assert len({canonical_json(tag(value)) for value in alike}) == len(alike)


@given(st.text("ab./\0\n", max_size=8))
def test_both_tests_of_a_relative_path_agree(path):
    try:
        accepted = msgspec.convert(path, RelativePath) == path
    except msgspec.ValidationError:
        accepted = False
    assert accepted == is_relative_path(path)


@given(st.text(min_size=1), st.text(min_size=1))
def test_portable_names_are_plain_and_distinct(one, other):
    name = portable_name(one)
    assert name.isascii()
    assert not set(name) & set('/\\:%*?"<>| ')
    assert (name == portable_name(other)) == (one == other)
