"""What one node's replay shows, beside what was recorded of it."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from evidence.execution.job import Outcome
from evidence.execution.supervision import INTERRUPTED
from evidence.reading.checks import NodeEvidence
from evidence.records.attachments import FileVerdict, NodeVerdict
from evidence.records.node import Entry
from evidence.records.plan import Comparison
from replay.classes import LEFT_OUT, NEVER_FINISHED, SAME_FAILURE
from verify.compare import compare_outputs
from verify.compare.outputs import node_verdict


class Grounds(NamedTuple):
    """What the outputs of one node are judged with."""

    locate: Callable[[Entry], str | None]
    declared: Mapping[str, Comparison]
    passed_on: Collection[str | None] = ()
    """Intermediate outputs that the evidence leaves out, and whose new bytes feed later nodes."""


def judge(recorded: NodeEvidence, outcome: Outcome, grounds: Grounds) -> NodeVerdict:
    was, now = recorded.trace.attempts[-1].failure, outcome.failure
    if recorded.trace.status == "succeeded":
        if now:
            return NodeVerdict("different", None, f"the step failed: {now}")
        verdict = compare_outputs(recorded.outputs, outcome.outputs, grounds.locate, grounds.declared)
        if verdict.verdict != "different" or not grounds.passed_on:
            return verdict
        excused = _beyond_telling(recorded.outputs, outcome.outputs, grounds)
        return node_verdict([excused.get(file.path, file) for file in verdict.files])
    if was == INTERRUPTED:
        ending = f"failed: {now}" if now else "succeeded"
        return NodeVerdict(
            "not-compared", NEVER_FINISHED, f"the recorded run was interrupted here; now it {ending}"
        )
    if was == now:
        return NodeVerdict("not-compared", SAME_FAILURE, f"the step failed, as it did when recorded: {now}")
    ending = f"failed otherwise: {now}" if now else "succeeded"
    return NodeVerdict("different", None, f"the step failed when recorded ({was}), and now it {ending}")


def _beyond_telling(was: list[Entry], now: list[Entry], grounds: Grounds) -> dict[str, FileVerdict]:
    """Intermediates whose digests differ, where a rule might have found them equal but for the lost bytes.

    Any other file with another digest differs for certain. Which rules apply shows when the new bytes are
    compared with themselves.
    """
    by_path = {entry.path: entry for entry in now}
    trial = compare_outputs(was, now, lambda entry: grounds.locate(by_path[entry.path]), grounds.declared)
    is_declared = {
        entry.path: entry.port in grounds.declared
        and entry.executable == by_path.get(entry.path, entry).executable
        for entry in was
    }
    detail = "its digest differs and the recorded bytes are left out, so what it feeds is judged instead"
    return {
        file.path: replace(file, verdict="not-compared", rule=LEFT_OUT, detail=detail)
        for file in trial.files
        if file.path in grounds.passed_on
        and file.replayed not in (None, file.recorded)
        and (file.verdict == "equal" or is_declared[file.path])
    }
