"""Which class a replay earns. The weakest that applies is given."""

from collections.abc import Mapping, Sequence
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
"""The rule for a node that failed when recorded, and so has no outputs to compare, and fails so again."""
DIGEST_ONLY = "digest-only"
"""The rule for an output with another digest, which only the bytes that are left out could have judged."""
LEFT_OUT = "left-out"
"""The same for an intermediate, when what its new bytes feed is judged in its place."""


class Shown(NamedTuple):
    """All that bears on the class."""

    findings: Sequence[Finding]
    is_verified: bool = False
    """Every record, and every payload that is present, was checked against its digest."""
    nodes: Mapping[str, NodeVerdict] = {}
    """Every node in scope. One that was never reached is `not-run`."""
    drift: Sequence[Drift] = ()
    is_of_failed_run: bool = False
    """The whole of a run that failed was asked for. It can have failed between its nodes."""


def has_diverged(node: NodeVerdict) -> bool:
    return node.verdict == "different" or node.rule == SAME_FAILURE


def is_undecided(node: NodeVerdict) -> bool:
    return any(file.rule == DIGEST_ONLY for file in node.files)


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
    nodes = shown.nodes.values()
    if shown.is_of_failed_run or any(map(has_diverged, nodes)):
        return "diverged"
    if any(map(is_undecided, nodes)):
        return "incomplete-evidence"
    if not nodes or any(node.verdict == "not-run" for node in nodes):
        return "cannot-run"
    if any(node.verdict != "identical" for node in nodes):
        return "equivalent-under-rules"
    return "equivalent-with-drift" if any(drift.declared for drift in shown.drift) else "equivalent"
