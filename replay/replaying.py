"""`evidence replay`: verify, run every node again without the cache, and say what came out the same."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

from evidence.clock import new_id, timestamp
from evidence.errors import Refused
from evidence.records.attachments import Drift, Isolation, NodeVerdict, Replay
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.store.files import remove
from evidence.wording import count, listing
from replay.admission import admitted_scope, unverified, verified
from replay.classes import EXIT_CODES, Shown, classify, has_diverged, is_undecided
from replay.judging import Judging
from replay.keeping import Keeper, KeptFile
from replay.options import Listener, ReplayOptions
from replay.repeating import Round, repeat
from replay.source import Source, open_source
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
    with ExitStack() as leases:
        replaying = _Replaying(options, listener)
        try:
            with ExitStack() as reading:
                source, present = replaying.perform(ref, reading, leases)
            if replaying.isolation != "none":
                replaying.findings += source.harm(present)
        except Refused as refusal:
            replaying.findings += refusal.findings
            replaying.remarks += filter(None, [refusal.fix])
        return replaying.conclude()


class _Replaying:
    """Each stage sets what it has learnt, so a refusal at any point is reported with all that is known."""

    def __init__(self, options: ReplayOptions, listener: Listener) -> None:
        self.findings: list[Finding] = []
        self.remarks: list[str] = []
        self.isolation: Isolation = "none"
        self._options, self._listener, self._id = options, listener, new_id()
        self._source: Source | None = None
        self._is_verified = False
        self._drift: list[Drift] = []
        self._nodes: dict[str, NodeVerdict] = {}
        self._mask: Callable[[str], str] = str
        self._keeper: Keeper | None = None

    def perform(
        self, ref: str | None, reading: ExitStack, leases: ExitStack
    ) -> tuple[Source, frozenset[Digest]]:
        """Gives what is needed to check the source again."""
        options, listener = self._options, self._listener
        run, self._source = open_source(ref, options, reading)
        verification = verified(run, options, listener)
        self._is_verified = True
        self.remarks += unverified(run, verification)
        scope = admitted_scope(run, verification, options)
        workshop = Workshop(ref, run, verification, scope, options, listener, leases)
        self.isolation, self._drift, self._mask = (
            workshop.protection.level,
            workshop.drift,
            workshop.masker.text,
        )
        self._nodes = dict.fromkeys(scope.nodes, NodeVerdict("not-run"))
        self.remarks += workshop.rebuilt.remarks
        if workshop.findings:
            raise Refused(workshop.findings)
        self.remarks += _remarks(workshop)
        self._run_nodes(workshop)
        return self._source, verification.present

    def _run_nodes(self, workshop: Workshop) -> None:
        keeper = self._keeper = Keeper(f"{workshop.places.store}/replays/{self._id}")
        judging = Judging(workshop, keeper)
        try:
            with closing(repeat(workshop, Round(list(self._nodes), "replaying"))) as results:
                for repeated in results:
                    self._nodes[repeated.node_id] = judging.verdict(repeated)
        except BaseException:
            remove(keeper.folder)
            raise
        self.findings += judging.lacking
        if undecided := [node_id for node_id, node in self._nodes.items() if is_undecided(node)]:
            self.remarks.append(
                f"Shown neither to match nor to differ: {listing(undecided)}. Supply the recorded outputs "
                "with --from DIR, or ask for a bundle that has them."
            )

    def conclude(self) -> ReplayReport:
        record, keeper = self._record(), self._keeper
        if keeper is None:
            return ReplayReport(record)
        keeper.keep_record(record)
        if self._source and not self.findings:
            self._source.keep_beside(record)
        return ReplayReport(record, keeper.folder, keeper.files, keeper.logs)

    def _record(self) -> Replay:
        source, nodes, mask, is_partial = self._source, self._nodes, self._mask, bool(self._options.nodes)
        is_of_failed_run = source is not None and source.status == "failed" and not is_partial
        return Replay(
            schema="evidence-replay/1",
            id=self._id,
            finished=timestamp(),
            run=source.run if source else None,
            run_digest=source.digest if source else None,
            graph_fingerprint=source.graph_fingerprint if source else None,
            replay_class=classify(
                Shown(self.findings, self._is_verified, nodes, self._drift, is_of_failed_run)
            ),
            scope="partial" if is_partial else "full",
            isolation=self.isolation,
            drift=self._drift,
            nodes=nodes,
            findings=[Finding(f.code, mask(f.subject), mask(f.message)) for f in self.findings],
            remarks=list(map(mask, self.remarks)),
            first_diverged=next((node_id for node_id, node in nodes.items() if has_diverged(node)), None),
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
