"""Properties of the classes. tests/verifier/test_classes.py has a case for each."""

from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from evidence.records.attachments import MEANINGS, NodeVerdict, ReplayClass, Verdict
from evidence.records.findings import Finding
from replay.classes import CANNOT_RUN, EXIT_CODES, NO_PAYLOADS, Shown, classify


def test_every_class_has_a_meaning_and_an_exit_code():
    assert set(MEANINGS) == set(EXIT_CODES) == set(get_args(ReplayClass))


@given(
    codes=st.lists(st.sampled_from([*sorted(CANNOT_RUN), NO_PAYLOADS, "altered", "unsupported"]), max_size=1),
    is_verified=st.booleans(),
    nodes=st.dictionaries(st.sampled_from("ab"), st.sampled_from(get_args(Verdict)).map(NodeVerdict)),
)
def test_nothing_is_equivalent_with_a_digest_unchecked_or_a_node_unrun(codes, is_verified, nodes):
    found = classify(Shown([Finding(code, "", "") for code in codes], is_verified, nodes))
    all_ran = nodes and all(node.verdict != "not-run" for node in nodes.values())
    none_differs = all(node.verdict != "different" for node in nodes.values())
    assert (EXIT_CODES[found] == 0) == bool(is_verified and not codes and all_ran and none_differs)
