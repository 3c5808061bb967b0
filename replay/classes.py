"""Which class a replay earns. The weakest that applies is given."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evidence.records.attachments import Drift, NodeVerdict, ReplayClass
from evidence.records.findings import Finding

NO_PAYLOADS = "no-payloads"
NOTHING_EXECUTED = "nothing-executed"
CANNOT_RUN = frozenset({"no-tool", "no-package", "no-secret", "no-file", "untrusted", NOTHING_EXECUTED})
"""The codes of findings that are no fault in the evidence."""

EXIT_CODES: dict[ReplayClass, int] = {
    "equivalent": 0,
    "equivalent-with-drift": 0,
    "equivalent-under-rules": 0,
    "diverged": 1,
    "structural-only": 3,
    "incomplete-evidence": 3,
    "cannot-run": 3,
    "unsupported": 3,
}

SAME_FAILURE = "same-failure"
NEVER_FINISHED = "never-finished"
"""The rules for a node that has no recorded outputs to compare."""
LEFT_OUT = "left-out"
"""The rule for an intermediate that only the bytes which the evidence leaves out could have judged."""


class Shown(NamedTuple):
    """All that bears on the class."""

    findings: Sequence[Finding]
    is_verified: bool = False
    """Every record, and every payload that is present, was checked against its digest."""
    in_scope: Collection[str] = ()
    """The nodes to be replayed: all or some of those that the recorded run executed."""
    nodes: Mapping[str, NodeVerdict] = {}
    drift: Sequence[Drift] = ()


def classify(shown: Shown) -> ReplayClass:
    codes = {finding.code for finding in shown.findings}
    if "unsupported" in codes:
        return "unsupported"
    if codes - CANNOT_RUN - {NO_PAYLOADS} or not shown.is_verified:
        return "incomplete-evidence"
    if NO_PAYLOADS in codes:
        return "structural-only"
    if codes:
        return "cannot-run"
    verdicts = {node.verdict for node in shown.nodes.values()}
    if "different" in verdicts:
        return "diverged"
    unrun = [n for n in shown.in_scope if n not in shown.nodes or shown.nodes[n].verdict == "not-run"]
    if unrun or not shown.in_scope:
        return "cannot-run"
    if all(shown.nodes[node_id].rule in (SAME_FAILURE, NEVER_FINISHED) for node_id in shown.in_scope):
        return "diverged"  # failures alone show nothing to be equivalent
    if verdicts & {"equal", "not-compared"}:
        return "equivalent-under-rules"
    return "equivalent-with-drift" if any(drift.declared for drift in shown.drift) else "equivalent"
