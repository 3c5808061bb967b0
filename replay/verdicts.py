"""What one node's replay shows, beside what was recorded of it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from evidence.execution.job import Outcome
from evidence.reading.checks import NodeEvidence
from evidence.records.attachments import FileVerdict, NodeVerdict
from evidence.records.node import Entry
from evidence.records.plan import Comparison
from replay.classes import DIGEST_ONLY, LEFT_OUT, SAME_FAILURE
from verify.compare import compare_outputs
from verify.compare.indexes.judge import data_names
from verify.compare.outputs import Locate, node_verdict

_UNDECIDED = {
    LEFT_OUT: "its digest differs and the recorded bytes are left out, so what it feeds is judged instead",
    DIGEST_ONLY: "its digest differs; whether its content does cannot be told without the recorded bytes",
}


class Grounds(NamedTuple):
    """What the outputs of one node are judged with."""

    locate: Locate
    declared: Mapping[str, Comparison]
    passed_on: Collection[str | None] = ()
    """Intermediate outputs that the evidence leaves out, and whose new bytes feed later nodes."""


def judge(recorded: NodeEvidence, outcome: Outcome, grounds: Grounds) -> NodeVerdict:
    was, now = recorded.trace.attempts[-1].failure, outcome.failure
    if recorded.trace.status == "succeeded":
        if now:
            return NodeVerdict("different", None, f"the step failed: {now}")
        return against_recorded(recorded.outputs, outcome.outputs, grounds)
    if was == now:
        return NodeVerdict("not-compared", SAME_FAILURE, f"the step failed, as it did when recorded: {now}")
    ending = f"failed otherwise: {now}" if now else "succeeded"
    return NodeVerdict("different", None, f"the step failed when recorded ({was}), and now it {ending}")


def against_recorded(was: list[Entry], now: list[Entry], grounds: Grounds) -> NodeVerdict:
    """As `compare_outputs`, but a file is not called different where only its lost bytes could tell."""
    verdict = compare_outputs(was, now, grounds.locate, grounds.declared)
    if verdict.verdict != "different":
        return verdict
    undecided = _beyond_telling(was, now, grounds)

    def excused(file: FileVerdict) -> FileVerdict:
        rule = LEFT_OUT if file.path in grounds.passed_on else DIGEST_ONLY
        return replace(file, verdict="not-compared", rule=rule, detail=_UNDECIDED[rule])

    return node_verdict([excused(file) if file.path in undecided else file for file in verdict.files])


def _beyond_telling(was: list[Entry], now: list[Entry], grounds: Grounds) -> set[str]:
    """The outputs with other digests that a rule might have found equal, but for the lost bytes.

    Any other differs for certain. Which rules apply shows when the new bytes are compared with themselves.
    """
    lost = {entry.path for entry in was if entry.sha256 and not grounds.locate(entry)}
    if not lost:
        return set()
    remade = {entry.path: entry for entry in now}
    trial = compare_outputs(was, now, lambda entry: grounds.locate(remade[entry.path]), grounds.declared)
    declared = {
        entry.path
        for entry in was
        if entry.port in grounds.declared and entry.executable == remade.get(entry.path, entry).executable
    }
    return {
        file.path
        for file in trial.files
        if lost.intersection([file.path, *data_names(file.path)])
        and file.replayed
        and (file.verdict == "equal" or (file.verdict == "different" and file.path in declared))
    }
