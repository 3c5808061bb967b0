"""A run as a reader thinks of it: step by step, with all the nodes of a step folded together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from evidence.reading.run import Run
from evidence.records.identities import edges_into


class Stage(NamedTuple):
    step: str
    nodes: list[str]
    after: list[str]
    """The steps that feed it in the plan."""
    sources: list[str]


def outline(run: Run) -> list[Stage]:
    """Each step after those that feed it, and otherwise in the order in which they are written."""
    step_of = {node.id: node.step for node in run.plan.nodes}
    stages = {step: Stage(step, [], [], []) for step in step_of.values()}
    for node_id, node in run.manifest.nodes.items():
        stages.setdefault(node.step, Stage(node.step, [], [], [])).nodes.append(node_id)
    needs: dict[str, set[frozenset[str]]] = {step: set() for step in stages}
    for planned in run.plan.nodes:
        stage, edges = stages[planned.step], list(edges_into(planned))
        feeders = [step_of[edge.source] for edge in edges if edge.port is not None and edge.source in step_of]
        stage.sources.extend(edge.source for edge in edges if edge.port is None)
        stage.after.extend(feeders)
        needs[planned.step].add(frozenset(feeders))
    written = {step: (run.notes.steps[step].file, run.notes.steps[step].line, step) for step in stages}
    return [
        Stage(step, nodes, list(dict.fromkeys(after)), list(dict.fromkeys(sources)))
        for step, nodes, after, sources in map(stages.__getitem__, _ordered(needs, written))
    ]


def _ordered(
    needs: Mapping[str, set[frozenset[str]]], written: Mapping[str, tuple[str, int, str]]
) -> Iterator[str]:
    """Nodes never form a loop, but steps may. It is broken at a step that has a node that could start."""
    waiting = {step: set[str]().union(*each) - {step} for step, each in needs.items()}
    fed = defaultdict(list)
    for step, others in waiting.items():
        for other in others:
            fed[other].append(step)
    ready = [written[step] for step, others in waiting.items() if not others]
    heapify(ready)
    while waiting:
        if ready:
            step = heappop(ready)[2]
        else:
            startable = [s for s in waiting if any(waiting.keys().isdisjoint(each) for each in needs[s])]
            step = min(startable or waiting, key=written.__getitem__)
        del waiting[step]
        yield step
        for other in fed[step]:
            if other in waiting:
                waiting[other].discard(step)
                if not waiting[other]:
                    heappush(ready, written[other])
