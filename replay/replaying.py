"""`evidence replay`: verify, run every node again without the cache, and say what came out the same."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.attachments import Drift, NodeVerdict, Replay
from evidence.records.findings import Finding
from evidence.records.node import Entry
from evidence.store.files import remove
from evidence.store.runs import new_id, timestamp
from evidence.wording import count, listing
from replay.admission import admitted_scope, harm_to_source, keep_beside, open_source, verified
from replay.classes import EXIT_CODES, Shown, classify
from replay.keeping import Keeper, KeptFile
from replay.options import Listener, ReplayOptions
from replay.repeating import Repeated, Round, repeat
from replay.verdicts import Grounds, judge
from replay.workshop import Workshop
from verify.verification import Verification


class ReplayReport(NamedTuple):
    record: Replay
    folder: str | None = None
    """Where the replay's own evidence is. None when nothing was run."""
    kept: list[KeptFile] = []
    logs: dict[str, list[str]] = {}
    """The paths of each node's logs."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.record.replay_class]


def replay(
    ref: str | None = None, options: ReplayOptions = ReplayOptions(), listener: Listener = Listener()
) -> ReplayReport:
    """Replay a run or a bundle. A refusal comes back as a class; a mistake in the arguments raises."""
    with ExitStack() as stack:
        replaying = _Replaying(ref, options, listener)
        try:
            replaying.perform(stack)
        except Refused as refusal:
            replaying.findings += refusal.findings
        return replaying.conclude()


class _Replaying:
    """Each stage sets what it has learnt, so a refusal at any point is reported with all that is known."""

    def __init__(self, ref: str | None, options: ReplayOptions, listener: Listener) -> None:
        self.findings: list[Finding] = []
        self._ref, self._options, self._listener, self._id = ref, options, listener, new_id()
        self._run: Run | None = None
        self._verification: Verification | None = None
        self._workshop: Workshop | None = None
        self._judging: _Judging | None = None

    def perform(self, stack: ExitStack) -> None:
        ref, options, listener = self._ref, self._options, self._listener
        run = self._run = open_source(ref, options, stack)
        verification = self._verification = verified(run, listener)
        scope = admitted_scope(run, verification, options)
        workshop = self._workshop = Workshop(ref, run, verification, scope, options, listener, stack)
        if workshop.findings:
            raise Refused(workshop.findings)
        judging = self._judging = _Judging(workshop, Keeper(f"{workshop.store.root}/replays/{self._id}"))
        try:
            with closing(repeat(workshop, Round(list(scope.nodes), "replaying"))) as results:
                for repeated in results:
                    judging.add(repeated)
        except BaseException:
            remove(judging.keeper.folder)
            raise
        if workshop.protection.level != "none":
            self.findings += harm_to_source(ref, run, verification, options)

    def conclude(self) -> ReplayReport:
        record, judging = self._record(), self._judging
        if judging is None:
            return ReplayReport(record)
        judging.keeper.keep_record(record)
        if self._run and not self.findings:
            keep_beside(self._run, record)
        return ReplayReport(record, judging.keeper.folder, judging.keeper.files, judging.keeper.logs)

    def _record(self) -> Replay:
        run, workshop = self._run, self._workshop
        mask = workshop.masker.text if workshop else str
        in_scope = list(workshop.scope.nodes) if workshop else []
        judged = self._judging.verdicts if self._judging else {}
        nodes = {node_id: judged.get(node_id, NodeVerdict("not-run")) for node_id in in_scope}
        drift = workshop.preflight.drift if workshop else []
        is_partial = len(in_scope) < len(run.traced()) if run and workshop else False
        return Replay(
            schema="evidence-replay/1",
            id=self._id,
            finished=timestamp(),
            run=run.id if run else None,
            run_digest=run.digest if run else None,
            graph_fingerprint=run.manifest.graph_fingerprint if run else None,
            replay_class=classify(
                Shown(self.findings, self._verification is not None, in_scope, nodes, drift)
            ),
            scope="partial" if is_partial or self._options.nodes else "full",
            isolation=workshop.protection.level if workshop else "none",
            drift=[Drift(d.field, d.was, d.now and mask(d.now), d.declared) for d in drift],
            nodes=nodes,
            findings=[Finding(f.code, mask(f.subject), mask(f.message)) for f in self.findings],
            remarks=list(map(mask, _remarks(workshop, self._verification)))
            if workshop and self._verification
            else [],
            first_diverged=next((n for n in in_scope if nodes[n].verdict == "different"), None),
        )


class _Judging:
    def __init__(self, workshop: Workshop, keeper: Keeper) -> None:
        self.verdicts: dict[str, NodeVerdict] = {}
        self.keeper = keeper
        self._workshop = workshop

    def add(self, repeated: Repeated) -> None:
        verdict, mask = self._verdict(repeated), self._workshop.masker.text
        notes = [verdict.message]
        if verdict.verdict == "different":
            if repeated.unlike:
                notes.append(f"it was fed {listing(repeated.unlike)}, made again and not as recorded")
            if outside := self._workshop.preflight.outside.get(repeated.node_id):
                notes.append(f"it read {listing(outside)}, outside the evidence")
        files = [replace(file, detail=mask(file.detail)) if file.detail else file for file in verdict.files]
        self.verdicts[repeated.node_id] = replace(verdict, message=mask("; ".join(notes)), files=files)

    def _verdict(self, repeated: Repeated) -> NodeVerdict:
        workshop, node_id, outcome = self._workshop, repeated.node_id, repeated.outcome
        if outcome is None:
            return NodeVerdict("not-run", None, f"{listing(repeated.unlike)} could not be made again")
        recorded = workshop.scope.nodes[node_id]
        declared = workshop.run.notes.steps[recorded.trace.step].compare
        self.keeper.keep_logs(node_id, outcome.logs)
        with workshop.shelf.locating(repeated.paths()) as locate:
            verdict = judge(recorded, outcome, Grounds(locate, declared, self._passed_on.get(node_id, ())))
            self.keeper.keep_differing(node_id, verdict, (recorded.outputs, outcome.outputs), locate)
        return verdict

    @cached_property
    def _passed_on(self) -> dict[str | None, set[str]]:
        """By node, the outputs that are left out, are no results, and feed a node with outputs to judge."""
        workshop, passed_on = self._workshop, dict[str | None, set[str]]()
        results = {(entry.node_id, entry.origin) for entry in workshop.run.results}
        fed: Iterator[Entry] = (
            e for node in workshop.scope.nodes.values() if node.outputs for e in node.inputs
        )
        for entry in fed:
            if entry.sha256 not in workshop.shelf.present and (entry.node_id, entry.origin) not in results:
                passed_on.setdefault(entry.node_id, set()).add(entry.origin or "")
        return passed_on


def _remarks(workshop: Workshop, verification: Verification) -> Iterator[str]:
    run, scope, protection = workshop.run, workshop.scope, workshop.protection
    if run.manifest.status != "succeeded":
        ending = "failed" if run.manifest.status == "failed" else "was interrupted"
        yield f"The recorded run {ending}; only what it executed is replayed."
    if skipped := sorted(run.manifest.nodes.keys() - set(run.traced())):
        yield f"Skipped in the recorded run, and so here: {listing(skipped)}."
    if protection.level == "source-protected":
        yield f"The host is not isolated: {protection.shortfall}."
    entries = [
        *run.sources,
        *(entry for node in scope.nodes.values() for entry in node.inputs + node.outputs),
    ]
    if supplied := sorted({e.origin or e.path for e in entries if e.sha256 in verification.supplied}):
        yield f"From outside the evidence, matched by digest: {listing(supplied, len(supplied))}."
    if remade := sorted({producer for producers in scope.waits_for.values() for producer in producers}):
        yield f"Outputs that the evidence leaves out are made again, to feed later nodes: {listing(remade)}."
    if outside := workshop.preflight.outside:
        files = sorted({name for names in outside.values() for name in names})
        read = f"{count(len(files), 'file')} by absolute path ({listing(files)})"
        yield f"Not self-contained: {listing(sorted(outside))} read {read}, which the evidence does not hold."
