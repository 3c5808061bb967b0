"""What one node was run with, and what fed it, in the terms that a reader of a paper asks about."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from evidence.reading.run import Run
from evidence.records.environment import Environment
from evidence.records.node import Trace
from evidence.records.values import Arguments, references, show

_STEERING = ("condition", "fan-out")


class Settings(NamedTuple):
    seed: str | None
    """The value of the declared seed. No other parameter is ever called one."""
    others: Arguments
    """The parameters that are neither the seed nor inputs."""


def settings_of(run: Run, trace: Trace) -> Settings:
    name = run.steps[trace.step].definition.seed
    plain = [pair for pair in trace.execution.parameters if not any(references(pair[1]))]
    seed = next((show(value) for parameter, value in plain if parameter == name), None)
    return Settings(seed, [pair for pair in plain if pair[0] != name])


def environments_of(run: Run, trace: Trace) -> list[Environment]:
    """The declared one, and what only running the node revealed."""
    return [run.environment(trace), *([trace.observed] if trace.observed else [])]


def versioned(name: str, version: str) -> str:
    return f"{name} {version}".strip()


def programs_in(environments: Iterable[Environment]) -> list[str]:
    names = []
    for environment in environments:
        names += [versioned(tool.name, tool.version) for tool in environment.tools]
        names += [f"Python {environment.python}"] if environment.python else []
    return list(dict.fromkeys(names))


def packages_in(environments: Iterable[Environment]) -> list[str]:
    return list(dict.fromkeys(versioned(p.name, p.version) for each in environments for p in each.packages))


def duration_ms(trace: Trace) -> int:
    return sum(attempt.duration_ms for attempt in trace.attempts)


class Flow:
    """Which nodes fed which, by their files or by deciding a branch or a fan-out."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._planned = {node.id for node in run.plan.nodes}
        self._steering: dict[str, list[str]] = defaultdict(list)
        for edge in run.graph.edges:
            if edge.role in _STEERING and edge.port is not None:
                self._steering[edge.target].append(edge.source)

    def planned_as(self, node_id: str) -> str:
        """The node itself or, for an item of a fan-out, the node of the plan that it came from."""
        while node_id and node_id not in self._planned:
            node_id = node_id.rpartition(".")[0]
        return node_id

    def feeders(self, node_id: str) -> list[str]:
        run = self._run
        found = [entry.node_id for entry in run.inputs(run.trace(node_id)) if entry.node_id]
        steering = self._steering.get(self.planned_as(node_id), ())
        found += [other for other in steering if (node := run.manifest.nodes.get(other)) and node.trace]
        return list(dict.fromkeys(found))

    def lineage(self, node_id: str) -> list[str]:
        """The node, and then all that it came from, nearest first."""
        found, seen = [node_id], {node_id}
        for reached in found:
            fresh = [other for other in self.feeders(reached) if other not in seen]
            seen.update(fresh)
            found += fresh
        return found
