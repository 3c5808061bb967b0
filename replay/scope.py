"""Which nodes are to run, in which order, and which bytes they lack. Decided from the records alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from evidence.errors import UsageError, did_you_mean
from evidence.reading.checks import NodeEvidence
from evidence.reading.run import Run, refuse
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.names import OUTSIDE
from evidence.records.node import Entry


class Scope(NamedTuple):
    nodes: dict[str, NodeEvidence]
    """Each after those that feed it."""
    waits_for: dict[str, set[str]]
    """For each node, those that must first make again the inputs that the evidence leaves out."""


def chosen_nodes(run: Run, names: Sequence[str]) -> list[str]:
    """Those that the run executed: all, or the ones with these ids or of these steps."""
    nodes, executed = run.manifest.nodes, run.traced()
    chosen = [] if names else executed
    for name in names:
        named = [name] if name in nodes else [n for n in nodes if nodes[n].step == name]
        if not named:
            raise UsageError(f"run {run.id} has no node {name!r}", did_you_mean(name, nodes))
        if not (traced := [node_id for node_id in named if nodes[node_id].status != "skipped"]):
            raise UsageError(
                f"{name} was skipped in run {run.id} ({nodes[named[0]].reason})", "choose a node that ran"
            )
        chosen += traced
    return chosen


def scope_of(
    run: Run, chosen: Collection[str], present: Collection[Digest], part: Collection[str] | None = None
) -> Scope:
    """`present` are the payloads that are to hand, and `part` the nodes that were verified, if not all."""
    nodes = {}
    for node_id in run.recorded(part):
        trace = run.trace(node_id)
        nodes[node_id] = NodeEvidence(trace, run.inputs(trace), run.outputs(trace))
    waits_for: dict[str, set[str]] = {}
    pending = list(chosen)
    while pending:
        if (node_id := pending.pop()) not in waits_for:
            absent = _absent(nodes[node_id].inputs, present)
            waits_for[node_id] = {entry.node_id for entry in absent if entry.node_id is not None}
            pending += waits_for[node_id]
    return Scope({node_id: nodes[node_id] for node_id in _in_order(nodes) if node_id in waits_for}, waits_for)


def _absent(entries: Sequence[Entry], present: Collection[Digest]) -> list[Entry]:
    return [entry for entry in entries if entry.sha256 and entry.sha256 not in present]


def _in_order(nodes: Mapping[str, NodeEvidence]) -> list[str]:
    """Nodes that fed each other would each replay alone, though nothing ever made their bytes."""
    producers = {
        node_id: sorted({entry.node_id for entry in node.inputs if entry.node_id is not None})
        for node_id, node in nodes.items()
    }
    try:
        return list(TopologicalSorter(producers).static_order())
    except CycleError as cycle:
        raise refuse("inconsistent", cycle.args[1][0], "is recorded as feeding on its own output") from None


def code_of(run: Run, scope: Scope) -> list[Entry]:
    """What Python steps import. A command that was lowered into the plan needs none of it."""
    steps = (run.steps[node.trace.step] for node in scope.nodes.values())
    is_needed = any(step.definition.template is None for step in steps)
    return [entry for entry in run.code if is_needed and not entry.path.startswith(OUTSIDE)]


def absent_sources(run: Run, scope: Scope, present: Collection[Digest]) -> Iterator[Finding]:
    """What no step can make again."""
    inputs = [entry for node in scope.nodes.values() for entry in node.inputs if entry.node_id is None]
    absent = {entry.origin or entry.path: entry for entry in _absent(inputs + code_of(run, scope), present)}
    for name, entry in sorted(absent.items()):
        why = run.reader.left_out.get(entry.sha256 or "", f"not carried ({run.reader.mode})")
        yield Finding(
            "absent", name, f"is not here: {why}; supply it with --from DIR (sha256 {entry.sha256})"
        )
