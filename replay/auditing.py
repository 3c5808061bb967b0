"""`evidence audit`: run nodes twice more, and say whether each repeats itself."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from msgspec.structs import replace

from evidence.clock import new_id, timestamp
from evidence.errors import Refused, UsageError
from evidence.reading.run import Run
from evidence.records.attachments import Audit, Drift, Isolation, NodeAudit, NodeVerdict
from evidence.records.canonical import Digest
from evidence.records.values import Arguments, tag
from evidence.wording import listing
from replay.admission import admitted_scope, unverified, verified
from replay.audit_verdicts import Seed, Trials, audit_verdict, other_seed, seed_remark
from replay.options import Listener, ReplayOptions
from replay.repeating import Repeated, Round, repeat
from replay.scope import chosen_nodes
from replay.source import Source, open_source
from replay.verdicts import Grounds, against_recorded
from replay.workshop import Workshop
from verify.compare import compare_outputs

SECONDS_APART = 1.1
"""So that a time stamp, or a seed taken from the clock, cannot come out the same twice."""


class AuditReport(NamedTuple):
    record: Audit
    is_kept: bool
    """The record now lies beside the run. A bundle takes none."""
    isolation: Isolation
    drift: list[Drift]
    remarks: list[str]

    @property
    def exit_code(self) -> int:
        return int(any(node.verdict == "not reproducible" for node in self.record.nodes.values()))


def audit(
    ref: str | None = None, options: ReplayOptions = ReplayOptions(), listener: Listener = Listener()
) -> AuditReport:
    """Audit `options.nodes`, or all that succeeded, from the records. Raises `Refused` if none can run."""
    with ExitStack() as leases:
        with ExitStack() as reading:
            report, source, present = _audited(ref, options, listener, reading, leases)
        if report.isolation != "none" and (harm := source.harm(present)):
            raise Refused(harm)
        return report._replace(is_kept=source.keep_beside(report.record))


def _audited(
    ref: str | None, options: ReplayOptions, listener: Listener, reading: ExitStack, leases: ExitStack
) -> tuple[AuditReport, Source, frozenset[Digest]]:
    """The report, and what is needed to check the source again."""
    run, source = open_source(ref, options, reading)
    verification = verified(run, options, listener)
    chosen = _succeeded(run, options.nodes)
    scope = admitted_scope(run, verification, options._replace(nodes=chosen))
    workshop = Workshop(ref, run, verification, scope, options, listener, leases)
    if workshop.findings:
        raise Refused(workshop.findings)
    found = _Auditing(workshop).verdicts(set(chosen))
    record = Audit(
        schema="evidence-audit/1",
        id=new_id(),
        finished=timestamp(),
        run=run.id,
        run_digest=run.digest,
        nodes=found,
    )
    report = AuditReport(
        record, False, workshop.protection.level, workshop.drift, unverified(run, verification)
    )
    return report, source, verification.present


def _succeeded(run: Run, names: Sequence[str]) -> list[str]:
    chosen = [node_id for node_id in chosen_nodes(run, names) if run.node(node_id).status != "failed"]
    if not chosen:
        problem = f"run {run.id} has no output of {listing(names) or 'anything'} to audit"
        raise UsageError(problem, "get it to succeed in `evidence run`")
    return chosen


class _Auditing:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._first: dict[str, Repeated] = {}

    def verdicts(self, wanted: set[str]) -> dict[str, NodeAudit]:
        """The first round also makes again the inputs that the evidence lacks, for all three."""
        workshop = self._workshop
        chosen = [node_id for node_id in workshop.scope.nodes if node_id in wanted]
        first = Round(list(workshop.scope.nodes), "first run", fresh=True, keeps_outputs=True)
        self._first = {repeated.node_id: repeated for repeated in self._results(first)}
        time.sleep(SECONDS_APART)
        second = Round(chosen, "second run", fresh=True, earlier=self._first)
        found = {again.node_id: self._verdict(again) for again in self._results(second)}

        seeds = {n: seed for n in chosen if (seed := self._seed(n)) and found[n].verdict == "reproducible"}
        parameters = {node_id: self._reseeded(node_id, seed) for node_id, seed in seeds.items()}
        third = second._replace(nodes=list(seeds), task="at another seed", parameters=parameters)
        for other in self._results(third) if seeds else ():
            remark = seed_remark(seeds[other.node_id], _failure(other), self._against_first(other))
            found[other.node_id] = replace(found[other.node_id], remark=workshop.masker.text(remark))
        return {node_id: found[node_id] for node_id in chosen}

    def _results(self, one: Round) -> Iterator[Repeated]:
        with closing(repeat(self._workshop, one)) as results:
            yield from results

    def _verdict(self, second: Repeated) -> NodeAudit:
        workshop, node_id = self._workshop, second.node_id
        first, recorded = self._first[node_id], workshop.scope.nodes[node_id]
        failure = _failure(first) or _failure(second)
        if failure and (lacking := workshop.lacking(node_id)):
            raise Refused(lacking)
        with workshop.shelf.locating(first.paths()) as locate:
            grounds = Grounds(locate, workshop.declared(node_id))
            retained = against_recorded(recorded.outputs, first.outputs, grounds)
        trials = Trials(
            seed=self._seed(node_id),
            threads=recorded.trace.execution.behaviour.threads,
            failure=failure,
            twice=self._against_first(second),
            retained=None if first.unlike else retained,
            has_drift=any(drift.declared for drift in workshop.drift),
        )
        verdict = audit_verdict(trials)
        return replace(verdict, message=workshop.masker.text(verdict.message))

    def _against_first(self, later: Repeated) -> NodeVerdict:
        first = self._first[later.node_id]
        paths = first.paths() | later.paths()
        declared = self._workshop.declared(later.node_id)
        return compare_outputs(first.outputs, later.outputs, lambda e: paths.get(e.sha256 or ""), declared)

    def _seed(self, node_id: str) -> Seed | None:
        trace = self._workshop.scope.nodes[node_id].trace
        name = self._workshop.run.steps[trace.step].definition.seed
        return Seed(name, int(dict(trace.execution.parameters)[name][1])) if name else None

    def _reseeded(self, node_id: str, seed: Seed) -> Arguments:
        parameters = self._workshop.scope.nodes[node_id].trace.execution.parameters
        return [(name, tag(other_seed(seed)) if name == seed.name else value) for name, value in parameters]


def _failure(repeated: Repeated) -> str | None:
    if repeated.outcome is None:
        return f"{listing(repeated.unlike)} could not be made again"
    return repeated.outcome.failure
