import collections
import dataclasses
import enum
import functools
import logging
import random
import re
import threading
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.definition.data import DEEPEST_DATA, changed_data, data_digest
from evidence.errors import StepDefinitionError


def digest(value):
    return data_digest(value, str)


@dataclasses.dataclass
class Box:
    content: object


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Forgetful(Box):
    def __getstate__(self):
        return None


def cycle(item):
    items = [item]
    items.append({"again": items})
    return items


def assortment():
    return [
        *(1, 1.0, True, "1", b"1", Path("1"), None, 0.0, -0.0, float("nan"), 10**5000, 1j, "\ud800"),
        *([], (), {}, set(), frozenset(), ["a", "b"], ["ab"], [["a"], "b"], {1: 2, 3: 4}, {3: 4, 1: 2}),
        *(collections.deque([1]), collections.deque([2]), collections.defaultdict(list)),
        *(collections.defaultdict(set), types.MappingProxyType({1: 2}), types.MappingProxyType({1: 3})),
        *({1: 2}.values(), {1: 3}.values(), bytearray(b"1"), range(2), range(3), cycle(1), cycle(2)),
        *(Box(1), Box(2), Forgetful(1), Forgetful(2), Box([threading.Lock(), 1]), Box([threading.Lock(), 2])),
        *((n for n in [1]), (n for n in [2])),
        *(Colour.RED, Colour.BLUE, re.compile("a"), re.compile("a", re.I), "a".join, "b".join, min, max),
        *(functools.partial(max, 1), functools.update_wrapper(functools.partial(max, 2), max)),
        *(functools.update_wrapper(functools.partial(max, 3), max), eval("lambda: 1"), eval("lambda: 2")),
        *(random.Random(1), random.Random(2), np.random.default_rng(1), np.random.default_rng(2)),
        *(logging.getLogger("a"), logging.getLogger("b"), np.float32(1), np.float32(2), np.sin, np.cos),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), np.array(1.5), np.array([]), np.array(["a"])),
        *(np.ones(1, np.longdouble), np.ma.array([1], mask=[0]), np.ma.array([1], mask=[1])),
        *(np.array([1], "M8[D]"), np.array([2], "M8[D]"), np.array([(1, 2.0)], "i1,f8")),
        *(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), pd.DataFrame({"a": [1]}, index=[5])),
        *(pd.DataFrame({"a": ["x"]}), pd.DataFrame({"a": ["y"]}), pd.Series([1]), pd.Series([1], name="a")),
        *(pd.Series([2**60, None], dtype="Int64"), pd.Series([2**60 + 1, None], dtype="Int64")),
        *(pd.Series(pd.Categorical(["a"], ["a", "b"])), pd.Series(pd.Categorical(["a"], ["b", "a"]))),
        *(pd.MultiIndex.from_tuples([(1, 2)]), pd.MultiIndex.from_tuples([(1, 3)])),
        *(pd.date_range("2020", periods=1, tz="UTC"), pd.date_range("2021", periods=1, tz="UTC")),
    ]


def test_different_values_differ_and_repeat():
    digests = list(map(digest, assortment()))
    assert [index for index, found in enumerate(digests) if digests.count(found) > 1] == []
    assert list(map(digest, assortment())) == digests


plain = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("s1:#", max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text("ab"), inner),
    max_leaves=6,
)


@given(plain, plain)
def test_plain_data_shares_a_digest_exactly_when_it_is_written_alike(one, other):
    assert (digest(one) == digest(other)) == (repr(one) == repr(other))
    assert digest(one) == digest(eval(repr(one)))


def test_the_state_of_a_process_wide_generator_is_no_part_of_what_holds_it():
    held = [random.choice, np.random.normal]
    before = digest(held)
    random.random(), np.random.random()
    assert digest(held) == before


def test_layout_in_memory_does_not_matter():
    grid = np.arange(6).reshape(2, 3)
    assert digest(grid) == digest(np.asfortranarray(grid))
    grown = pd.DataFrame({"a": [1]})
    grown["b"] = [2]
    assert digest(grown) == digest(pd.DataFrame({"a": [1], "b": [2]}))


def test_the_project_folder_is_masked_wherever_it_stands():
    def at(root):
        held = [Path(root, "a"), {f"{root}/b"}, Box(root), np.array([root]), pd.DataFrame({"path": [root]})]
        return data_digest(held, lambda text: text.replace(root, "<project>"))

    assert at("/one") == at("/another")


def test_shared_and_deep_data_is_hashed_once_and_without_recursion():
    def tower(base):
        for _ in range(5000):
            base = (base, base)
        return base

    assert digest(tower(1)) != digest(tower(2))


def test_data_past_the_nesting_limit_is_refused():
    value = []
    for _ in range(DEEPEST_DATA):
        value = [value]
    with pytest.raises(StepDefinitionError, match="nested more than"):
        digest(value)


def test_without_data_parts_nothing_has_changed():
    assert changed_data([], "/absent", str) == []
