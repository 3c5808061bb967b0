"""Runs nodes again, each from its retained inputs, or from those made again where the evidence has none."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from evidence.errors import EvidenceError
from evidence.execution.dispatch import Dispatcher
from evidence.execution.job import Feed, Outcome
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.records.values import Arguments
from evidence.store.files import remove
from evidence.store.objects import sharded
from replay.workshop import Workshop


class Interrupted(EvidenceError):
    exit_code = 130


class Repeated(NamedTuple):
    node_id: str
    outcome: Outcome | None
    """None if it could not be given its inputs."""
    objects: str
    unlike: list[str]
    """The inputs that had to be made again, and did not come out as recorded."""

    @property
    def outputs(self) -> list[Entry]:
        return self.outcome.outputs if self.outcome else []

    def paths(self) -> dict[Digest, str]:
        """Where the bytes of its outputs are."""
        return {entry.sha256: sharded(self.objects, entry.sha256) for entry in self.outputs if entry.sha256}


class Round(NamedTuple):
    """One execution of each of some nodes."""

    nodes: Sequence[str]
    task: str
    fresh: bool = False
    keeps_outputs: bool = False
    """Otherwise a node's outputs last only until the caller, and the nodes that need them, have had them."""
    earlier: Mapping[str, Repeated] = {}
    """Where to take inputs that the evidence lacks from, in place of this round."""
    parameters: Mapping[str, Arguments] = {}


def repeat(workshop: Workshop, wanted: Round) -> Generator[Repeated]:
    with workshop.stop.on_signals(), closing(workshop.start_executor(fresh=wanted.fresh)) as executor:
        yield from _Repetition(workshop, wanted, Dispatcher(executor)).results()


class _Repetition:
    def __init__(self, workshop: Workshop, wanted: Round, dispatcher: Dispatcher) -> None:
        self._workshop, self._round, self._dispatcher = workshop, wanted, dispatcher
        self._done = dict(wanted.earlier)
        self._needs = {
            node_id: set() if wanted.earlier else workshop.scope.waits_for[node_id]
            for node_id in wanted.nodes
        }
        self._consumers = defaultdict(list)
        for node_id, producers in self._needs.items():
            for producer in producers:
                self._consumers[producer].append(node_id)
        self._awaited = Counter({node_id: len(producers) for node_id, producers in self._needs.items()})
        self._users = Counter({node_id: 1 + len(self._consumers[node_id]) for node_id in wanted.nodes})
        # A stack, so that what was made again is used, and removed, before more is made.
        self._ready = [node_id for node_id in reversed(wanted.nodes) if not self._awaited[node_id]]
        self._started: dict[str, list[str]] = {}

    def results(self) -> Iterator[Repeated]:
        shelf, nodes = self._workshop.shelf, self._workshop.scope.nodes
        shelf.reserve(entry for node_id in self._round.nodes for entry in nodes[node_id].inputs)
        for count, repeated in enumerate(self._ended(), start=1):
            self._workshop.listener.progress(self._round.task, count, len(self._round.nodes))
            yield repeated
            shelf.release(nodes[repeated.node_id].inputs)
            self._settle(repeated)

    def _ended(self) -> Iterator[Repeated]:
        dispatcher = self._dispatcher
        self._workshop.listener.progress(self._round.task, 0, len(self._round.nodes))
        while self._ready or dispatcher:
            while self._ready and len(self._started) < dispatcher.executor.width:
                if unfed := self._start(self._ready.pop()):
                    yield unfed
            ended = list(dispatcher.advance())
            if self._workshop.stop.signal:
                raise Interrupted("it was interrupted, so nothing is concluded and no record is kept")
            for job, outcome in ended:
                if outcome.is_mishap:
                    raise EvidenceError(
                        f"the cluster could not run {job.node_id}: {outcome.failure}", "try again"
                    )
                yield Repeated(job.node_id, outcome, job.objects, self._started.pop(job.node_id))

    def _start(self, node_id: str) -> Repeated | None:
        """Gives its result at once if an input is not to be had."""
        workshop, shelf = self._workshop, self._workshop.shelf
        inputs = workshop.scope.nodes[node_id].inputs
        remade = self._remade(node_id)
        absent = [entry for entry in inputs if entry.sha256 and entry.sha256 not in shelf.present]
        found = {entry.path: remade.get((entry.node_id, entry.origin)) for entry in absent}
        unlike = [
            f"{entry.origin} of {entry.node_id}"
            for entry in absent
            if not (feed := found[entry.path]) or feed.entry.sha256 != entry.sha256
        ]
        if not all(found.values()):
            return Repeated(node_id, None, "", unlike)
        feeds = [
            Feed(replace(entry, sha256=feed.entry.sha256, size=feed.entry.size), feed.location)
            if (feed := found.get(entry.path))
            else Feed(entry, entry.sha256 and shelf.path(entry))
            for entry in inputs
        ]
        self._started[node_id] = unlike
        self._dispatcher.add(workshop.job(node_id, feeds, self._round.parameters.get(node_id)))
        return None

    def _remade(self, node_id: str) -> dict[tuple[str | None, str | None], Feed]:
        producers = [self._done[producer] for producer in self._workshop.scope.waits_for[node_id]]
        return {
            (producer.node_id, output.path): Feed(output, sharded(producer.objects, output.sha256))
            for producer in producers
            for output in producer.outputs
            if output.sha256
        }

    def _settle(self, repeated: Repeated) -> None:
        node_id = repeated.node_id
        for consumer in self._consumers[node_id]:
            self._done[node_id] = repeated
            self._awaited[consumer] -= 1
            if not self._awaited[consumer]:
                self._ready.append(consumer)
        for used in () if self._round.keeps_outputs else (node_id, *self._needs[node_id]):
            self._users[used] -= 1
            if not self._users[used]:
                remove((repeated if used == node_id else self._done.pop(used)).objects)
