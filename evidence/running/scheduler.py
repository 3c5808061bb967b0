"""Sees every wanted node to an end: reused, executed, failed or skipped."""

from collections.abc import Callable
from functools import cached_property

from evidence.execution.committing import Committer
from evidence.execution.dispatch import Dispatcher
from evidence.execution.executors import Executor
from evidence.execution.job import Feed, Filing, Job, Outcome
from evidence.execution.supervision import Stop
from evidence.planning.judge import Miss
from evidence.planning.preparation import Prepared
from evidence.planning.traversal import Traversal, Visit
from evidence.planning.walk import Settled
from evidence.records.cache import Decision
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.records.run import NodeSummary
from evidence.running.intermediates import Intermediates
from evidence.running.node_links import NodeLinks
from evidence.running.options import RunOptions
from evidence.running.order import depth_first
from evidence.running.reports import Failure, Listener
from evidence.store.cache_checks import Reusable
from evidence.store.objects import sharded

STOPPED = "the run stopped before it"
NOT_NEEDED = "nothing in this run needed it"


class Scheduler:
    def __init__(
        self,
        prepared: Prepared,
        options: RunOptions,
        committer: Committer,
        start_executor: Callable[[], Executor],
        stop: Stop,
        listener: Listener,
    ) -> None:
        """`start_executor` is called when the first job is due, so that a run of hits starts nothing."""
        self.failures: list[Failure] = []
        self.decisions: dict[str, Decision] = {}
        self.links = NodeLinks(prepared.store.runs, committer.run_id)
        self._prepared, self._options, self._committer = prepared, options, committer
        self._start_executor, self._stop, self._listener = start_executor, stop, listener
        self._dispatcher: Dispatcher | None = None
        self._held = Intermediates(f"{committer.scratch.store}/held")
        self._summaries: dict[str, NodeSummary] = {}
        self._visits: dict[str, Visit] = {}
        self._executed: dict[Digest, NodeSummary] = {}
        self._given: dict[str, list[Digest | None]] = {}
        self._keeps_all = all(step.notes.keep for step in prepared.steps.values())
        self._is_halted = self._is_stale = False
        self.traversal = self._new_traversal()

    def run(self) -> dict[str, NodeSummary]:
        self._traverse()
        while self._is_stale:
            # A dropped output came out differently when it was made again, and other nodes had been matched
            # against the old bytes. Decide everything anew, and drop nothing more, so that this ends.
            self._is_stale = self._held.may_drop = False
            self.traversal = self._new_traversal()
            self._traverse()
        walk = self.traversal.walk
        return {name: self._summary(name) for name in sorted(walk.nodes) if name not in walk.children}

    def _new_traversal(self) -> Traversal:
        options = self._options
        traversal = Traversal(
            self._prepared, list(options.until), use_cache=options.use_cache, earlier=self._made
        )
        if not self._keeps_all:
            traversal.walk.on_settled = lambda node_id: self._held.review(node_id, traversal)
        self._given.clear()
        return traversal

    def _traverse(self) -> None:
        walk = self.traversal.walk
        while True:
            for visit in self.traversal.visits():
                if isinstance(visit.ruling, Miss):
                    self._enqueue(visit, visit.ruling)
                else:
                    self._reuse(visit, visit.ruling)
            self._listener.progress(len(walk.settled), len(walk.nodes))
            if not self._dispatcher:
                return
            if (self._is_halted or self._stop.signal) and (waiting := self._dispatcher.withdraw_waiting()):
                for job in waiting:
                    walk.settle(job.node_id, Settled("skipped", reason=STOPPED, is_broken=True))
                continue
            if len(self._dispatcher) < self._dispatcher.executor.width:
                self.links.begin(self._summaries)
            for job, outcome in self._dispatcher.advance(self._may_start):
                if not (outcome.failure or self._is_halted or self._stop.signal):
                    # Keep the core busy while this is filed, with work that no order of dropping depends on.
                    self._dispatcher.start(lambda job: not self._is_intermediate(job))
                self._finish(job, outcome)

    def _made(self, key: Digest) -> Reusable | None:
        summary = self._executed.get(key)
        return self._committer.recall(summary) if summary else None

    def _reuse(self, visit: Visit, entry: Reusable) -> None:
        node, identity = visit.node, visit.identity
        trace = self._committer.reused(node.id, entry, visit.inputs.entries)
        # Another process's entry may stand in for what this one made and dropped.
        own = self._executed.get(identity.key) if entry.run == self._committer.run_id else None
        if own and node.id in self._held:
            self.traversal.dropped.discard(node.id)
        summary = NodeSummary(
            status=own.status if own else "reused",
            step=node.step,
            key=identity.key,
            node_fingerprint=identity.proof.node_fingerprint,
            trace=trace,
            digests=None if own or entry.dropped else "remembered" if entry.remembered else "recomputed",
            dropped=entry.dropped,
            reason=own.reason if own else None,
        )
        self._settle(node.id, summary, entry.outputs)

    def _enqueue(self, visit: Visit, miss: Miss) -> None:
        node, step = visit.node, self._prepared.steps[visit.node.step]
        if self._is_halted or self._stop.signal:
            self.traversal.walk.settle(node.id, Settled("skipped", reason=STOPPED, is_broken=True))
            return
        self.decisions[node.id], self._visits[node.id] = miss.decision, visit
        is_kept = self.traversal.is_kept(node)
        job = Job(
            node_id=node.id,
            node_fingerprint=visit.identity.proof.node_fingerprint,
            step=step.step,
            notes=step.notes,
            parameters=visit.inputs.parameters,
            feeds=[Feed(entry, self._location(entry)) for entry in visit.inputs.entries],
            variables=step.variables,
            environment=step.environment,
            objects=self._prepared.store.objects.root if is_kept else self._held.folder(node.id),
            filing=Filing(visit.identity, miss.replaces, is_dropped=not is_kept),
        )
        if self._dispatcher is None:
            self._dispatcher = Dispatcher(self._start_executor(), self._handed_over, self._begun)
        order_matters = bool(self._dispatcher) or not self._keeps_all  # and takes a while to work out
        self._dispatcher.add(job, self._place(node.id) if order_matters else 0)

    def _location(self, entry: Entry) -> str | None:
        if entry.sha256 is None or entry.node_id is None:
            return entry.sha256 and self._prepared.sources.locations[entry.sha256]
        is_held = entry.node_id in self._held and self._summaries[entry.node_id].dropped
        return sharded(
            self._held.folder(entry.node_id) if is_held else self._prepared.store.objects.root, entry.sha256
        )

    @cached_property
    def _places(self) -> dict[str, int]:
        return depth_first(self._prepared.loaded.plan)

    def _place(self, node_id: str) -> int:
        return self._places[self.traversal.walk.planned(node_id)]

    def _is_intermediate(self, job: Job) -> bool:
        return job.objects != self._prepared.store.objects.root

    def _may_start(self, job: Job) -> bool:
        """While an early node is slow, the other cores must not fill the disk with later intermediates."""
        assert self._dispatcher is not None
        if not self._is_intermediate(job):
            return True
        earliest = min(self._dispatcher.running.values())
        is_ahead = self._held.count_after(earliest) >= self._dispatcher.executor.width
        return not is_ahead or any(self._is_later_held(feed.entry.node_id, earliest) for feed in job.feeds)

    def _is_later_held(self, producer: str | None, place: int) -> bool:
        return producer is not None and producer in self._held and self._place(producer) >= place

    def _handed_over(self, job: Job) -> None:
        if self._is_intermediate(job):
            self._held.reserve(job.node_id, self._place(job.node_id))

    def _begun(self, job: Job) -> None:
        self._listener.started(self.decisions[job.node_id])

    def _finish(self, job: Job, outcome: Outcome) -> None:
        visit = self._visits.pop(job.node_id)
        summary = self._executed[visit.identity.key] = NodeSummary(
            status="failed" if outcome.failure else "ran",
            step=visit.node.step,
            key=visit.identity.key,
            node_fingerprint=job.node_fingerprint,
            trace=outcome.filed or self._committer.executed(job, outcome),
            dropped=self._is_intermediate(job) and not outcome.failure,
            reason=outcome.failure,
        )
        failure = None
        if outcome.failure:
            from evidence.running.hints import failure_of  # a run that succeeds starts faster without it

            project = self._prepared.project
            failure = failure_of(job, outcome, project.root, is_recorded=project.file.endswith(".toml"))
            self.failures.append(failure)
            self._is_halted |= not (self._options.keep_going or self._is_tolerated(job.node_id))
        self._listener.ended(job.node_id, failure)
        self._settle(job.node_id, summary, outcome.outputs)

    def _settle(self, node_id: str, summary: NodeSummary, outputs: list[Entry]) -> None:
        walk = self.traversal.walk
        if summary.dropped or node_id in self._given:
            digests = [entry.sha256 for entry in outputs]
            if self._given.setdefault(node_id, digests) != digests:
                self._is_stale = True
        self._summaries[node_id] = summary
        walk.settle(node_id, Settled(summary.status, outputs, summary.reason, summary.status == "failed"))

    def _is_tolerated(self, node_id: str) -> bool:
        """Whether some later step's trigger asks to run even though this node failed."""
        walk, stack, seen = self.traversal.walk, [node_id], set[str]()
        while stack:
            for consumer in set(walk.consumers(stack.pop())) - seen:
                trigger = self._prepared.steps[walk.nodes[consumer].step].step.behaviour.trigger
                if trigger in ("any_success", "all_done"):
                    return True
                seen.add(consumer)
                stack.append(consumer)
        return False

    def _summary(self, node_id: str) -> NodeSummary:
        state = self.traversal.walk.settled.get(node_id)
        if state and state.status != "skipped":
            return self._summaries[node_id]
        reason = state.reason if state else NOT_NEEDED
        return NodeSummary("skipped", self.traversal.walk.nodes[node_id].step, reason=reason)
