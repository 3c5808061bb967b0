from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.records.attachments import Drift, NodeVerdict, ReplayClass, Verdict
from evidence.records.findings import Finding
from replay.classes import CANNOT_RUN, EXIT_CODES, NO_PAYLOADS, SAME_FAILURE, Shown, classify

IDENTICAL, EQUAL, DIFFERENT = NodeVerdict("identical"), NodeVerdict("equal", "vcf"), NodeVerdict("different")
FAILED_AGAIN = NodeVerdict("not-compared", SAME_FAILURE)
DECLARED, AMBIENT = Drift("tool x", "1", "2", declared=True), Drift("cpu", "a", "b", declared=False)


def shown(*nodes, codes=(), drift=()):
    named = {f"n{number}": node for number, node in enumerate(nodes)}
    return Shown([Finding(code, "x", "y") for code in codes], True, list(named), named, drift)


CASES = [
    ("equivalent", shown(IDENTICAL)),
    ("equivalent", shown(IDENTICAL, drift=[AMBIENT])),
    ("equivalent-with-drift", shown(IDENTICAL, drift=[DECLARED])),
    ("equivalent-under-rules", shown(IDENTICAL, EQUAL, drift=[DECLARED])),
    ("equivalent-under-rules", shown(NodeVerdict("not-compared", "not_compared"))),
    ("equivalent-under-rules", shown(IDENTICAL, FAILED_AGAIN)),
    ("diverged", shown(FAILED_AGAIN)),
    ("diverged", shown(EQUAL, DIFFERENT, NodeVerdict("not-run"))),
    ("cannot-run", shown(codes=["no-tool", "untrusted"])),
    ("cannot-run", shown(IDENTICAL, NodeVerdict("not-run"))),
    ("cannot-run", shown()),
    ("structural-only", shown(codes=[NO_PAYLOADS])),
    ("incomplete-evidence", shown(codes=["absent", "no-tool"])),
    ("incomplete-evidence", shown(IDENTICAL, codes=["a code of the future"])),
    ("incomplete-evidence", shown(IDENTICAL)._replace(is_verified=False)),
    ("unsupported", shown(codes=["missing", "unsupported"])),
]


@pytest.mark.parametrize(("expected", "facts"), CASES)
def test_the_weakest_class_that_applies_is_given(expected, facts):
    assert classify(facts) == expected


def test_every_class_has_a_case_and_an_exit_code():
    assert {expected for expected, _ in CASES} == set(EXIT_CODES) == set(get_args(ReplayClass))


@given(
    codes=st.lists(st.sampled_from([*sorted(CANNOT_RUN), NO_PAYLOADS, "altered", "unsupported"]), max_size=1),
    is_verified=st.booleans(),
    in_scope=st.sets(st.sampled_from("ab")),
    nodes=st.dictionaries(st.sampled_from("ab"), st.sampled_from(get_args(Verdict)).map(NodeVerdict)),
)
def test_nothing_is_equivalent_with_a_digest_unchecked_or_a_node_unrun(codes, is_verified, in_scope, nodes):
    found = classify(Shown([Finding(code, "", "") for code in codes], is_verified, in_scope, nodes))
    all_ran = in_scope and all(n in nodes and nodes[n].verdict != "not-run" for n in in_scope)
    none_differs = all(node.verdict != "different" for node in nodes.values())
    assert (EXIT_CODES[found] == 0) == bool(is_verified and not codes and all_ran and none_differs)
