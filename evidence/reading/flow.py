"""Which of a run's nodes rest on which."""

from collections.abc import Callable, Collection, Iterable

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.identities import edges_into

_STEERING = ("condition", "fan-out")


class Flow:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._planned = {node.id: node for node in run.plan.nodes}

    def planned_as(self, node_id: str) -> str:
        """The node itself or, for an item of a fan-out, the node of the plan that it came from."""
        while node_id and node_id not in self._planned:
            node_id = node_id.rpartition(".")[0]
        return node_id

    def feeders(self, node_id: str) -> list[str]:
        """The nodes that gave it files, or that decided its branch or fan-out."""
        return self._before(node_id, lambda role: role in _STEERING)

    def lineage(self, node_id: str) -> list[str]:
        """The node, and then all that it came from, nearest first."""
        return _reach([node_id], self.feeders)

    def behind(self, node_ids: Iterable[str]) -> list[str]:
        """Their lineage, with all that the plan offers it: an input that was left out shows only by those."""
        return _reach(node_ids, lambda node_id: self._before(node_id, lambda role: True))

    def _before(self, node_id: str, counts: Callable[[str], bool]) -> list[str]:
        run, planned = self._run, self._planned.get(self.planned_as(node_id))
        found = [entry.node_id for entry in run.inputs(run.trace(node_id)) if entry.node_id]
        edges = edges_into(planned) if planned else ()
        found += [edge.source for edge in edges if edge.port is not None and counts(edge.role)]
        nodes = run.manifest.nodes
        return [other for other in dict.fromkeys(found) if other in nodes and nodes[other].trace]


def _reach(starts: Iterable[str], before: Callable[[str], list[str]]) -> list[str]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for reached in found:
        fresh = [other for other in before(reached) if other not in seen]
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
