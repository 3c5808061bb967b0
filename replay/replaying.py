"""`evidence replay`: verify, run every node again without the cache, and say what came out the same."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.attachments import NodeVerdict, Replay
from evidence.records.findings import Finding
from evidence.store.files import remove
from evidence.store.runs import new_id, timestamp
from evidence.wording import count, listing
from replay.admission import admitted_scope, harm_to_source, keep_beside, open_source, unverified, verified
from replay.classes import EXIT_CODES, Shown, classify, has_diverged, is_undecided
from replay.judging import Judging
from replay.keeping import Keeper, KeptFile
from replay.options import Listener, ReplayOptions
from replay.repeating import Round, repeat
from replay.workshop import Workshop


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
            replaying.remarks += filter(None, [refusal.fix])
        return replaying.conclude()


class _Replaying:
    """Each stage sets what it has learnt, so a refusal at any point is reported with all that is known."""

    def __init__(self, ref: str | None, options: ReplayOptions, listener: Listener) -> None:
        self.findings: list[Finding] = []
        self.remarks: list[str] = []
        self._ref, self._options, self._listener, self._id = ref, options, listener, new_id()
        self._run: Run | None = None
        self._is_verified = False
        self._workshop: Workshop | None = None
        self._judging: Judging | None = None

    def perform(self, stack: ExitStack) -> None:
        ref, options, listener = self._ref, self._options, self._listener
        run = self._run = open_source(ref, options, stack)
        verification = verified(run, options, listener)
        self._is_verified = True
        self.remarks += unverified(run, verification)
        scope = admitted_scope(run, verification, options)
        workshop = self._workshop = Workshop(ref, run, verification, scope, options, listener, stack)
        self.remarks += workshop.rebuilt.remarks
        if workshop.findings:
            raise Refused(workshop.findings)
        self.remarks += _remarks(workshop)
        judging = self._judging = Judging(workshop, Keeper(f"{workshop.places.store}/replays/{self._id}"))
        try:
            with closing(repeat(workshop, Round(list(scope.nodes), "replaying"))) as results:
                for repeated in results:
                    judging.add(repeated)
        except BaseException:
            remove(judging.keeper.folder)
            raise
        self.findings += judging.lacking
        if undecided := [node_id for node_id, node in judging.verdicts.items() if is_undecided(node)]:
            self.remarks.append(
                f"Shown neither to match nor to differ: {listing(undecided)}. Supply the recorded outputs "
                "with --from DIR, or ask for a bundle that has them."
            )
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
        drift = workshop.drift if workshop else []
        is_partial = len(in_scope) < len(run.traced()) if run and workshop else False
        is_of_failed_run = bool(run and run.manifest.status == "failed" and not self._options.nodes)
        shown = Shown(self.findings, self._is_verified, in_scope, nodes, drift, is_of_failed_run)
        return Replay(
            schema="evidence-replay/1",
            id=self._id,
            finished=timestamp(),
            run=run.id if run else None,
            run_digest=run.digest if run else None,
            graph_fingerprint=run.manifest.graph_fingerprint if run else None,
            replay_class=classify(shown),
            scope="partial" if is_partial or self._options.nodes else "full",
            isolation=workshop.protection.level if workshop else "none",
            drift=drift,
            nodes=nodes,
            findings=[Finding(f.code, mask(f.subject), mask(f.message)) for f in self.findings],
            remarks=list(map(mask, self.remarks)),
            first_diverged=next((n for n in in_scope if has_diverged(nodes[n])), None),
        )


def _remarks(workshop: Workshop) -> Iterator[str]:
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
    if supplied := sorted({e.origin or e.path for e in entries if e.sha256 in workshop.shelf.supplied}):
        yield f"From outside the evidence, matched by digest: {listing(supplied, len(supplied))}."
    if remade := sorted({producer for producers in scope.waits_for.values() for producer in producers}):
        yield f"Outputs that the evidence leaves out are made again, to feed later nodes: {listing(remade)}."
    observed = {node_id: node.trace.observed for node_id, node in scope.nodes.items()}
    if outside := {
        node_id: seen.files_read for node_id, seen in observed.items() if seen and seen.files_read
    }:
        files = sorted({file.name for files in outside.values() for file in files})
        read = f"{count(len(files), 'file')} by absolute path ({listing(files)})"
        yield f"Not self-contained: {listing(sorted(outside))} read {read}, which the evidence does not hold."
