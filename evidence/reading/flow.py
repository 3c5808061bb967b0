"""Which of a run's nodes rest on which."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.identities import edges_into

_STEERING = ("condition", "fan-out")


class Upstream(NamedTuple):
    sources: tuple[str, ...]
    feeders: tuple[str, ...]
    """The nodes that gave it files, or that decided its branch or fan-out."""
    offered: tuple[str, ...]
    """The other nodes that the plan names for it."""


class Flow:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._planned = {node.id: node for node in run.plan.nodes}
        self._upstream: dict[str, Upstream] = {}

    def planned_as(self, node_id: str) -> str:
        """The node itself or, for an item of a fan-out, the node of the plan that it came from."""
        while node_id and node_id not in self._planned:
            node_id = node_id.rpartition(".")[0]
        return node_id

    def upstream(self, node_id: str) -> Upstream:
        """What lies just before a node. Skipped nodes are left out."""
        if node_id not in self._upstream:
            run, planned = self._run, self._planned.get(self.planned_as(node_id))
            inputs = run.inputs(run.trace(node_id))
            edges = [edge for edge in edges_into(planned) if edge.port is not None] if planned else []
            feeders = [entry.node_id for entry in inputs if entry.node_id is not None]
            feeders += [edge.source for edge in edges if edge.role in _STEERING]
            self._upstream[node_id] = Upstream(
                tuple(dict.fromkeys(entry.port for entry in inputs if entry.node_id is None)),
                self._traced(feeders),
                self._traced({edge.source for edge in edges}.difference(feeders)),
            )
        return self._upstream[node_id]

    def lineage(self, node_id: str) -> list[str]:
        """The node, and then all that it came from, nearest first."""
        return self._reach([node_id], lambda before: before.feeders)

    def behind(self, node_ids: Iterable[str]) -> list[str]:
        """Their lineage, and what the plan offers it: only that can show an input to have been left out."""
        return self._reach(node_ids, lambda before: before.feeders + before.offered)

    def _traced(self, node_ids: Iterable[str]) -> tuple[str, ...]:
        nodes = self._run.manifest.nodes
        return tuple(name for name in dict.fromkeys(node_ids) if name in nodes and nodes[name].trace)

    def _reach(self, starts: Iterable[str], follow: Callable[[Upstream], Iterable[str]]) -> list[str]:
        found = list(dict.fromkeys(starts))
        seen = set(found)
        for reached in found:
            fresh = [other for other in follow(self.upstream(reached)) if other not in seen]
            seen.update(fresh)
            found += fresh
        return found


def part_behind(run: Run, node_ids: Collection[str]) -> frozenset[str] | None:
    """The nodes to check for a question about these. None stands for all, also where damage hides the way."""
    try:
        part = frozenset(Flow(run).behind(node_ids))
    except Refused:
        return None
    return None if part.issuperset(run.recorded()) else part
