"""Whether a plan makes sense in itself, and whether a run did what its plan says."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from evidence.records.inputs import Artifact, Inputs, lay_out
from evidence.records.node import Entry
from evidence.records.plan import OWN_NAME, Node, Plan, Source, node_values
from evidence.records.results import result_entries
from evidence.records.values import Arguments, Value, leaves, map_leaves, references


def plan_agreements(plan: Plan) -> dict[str, bool]:
    ports = {step.definition.name: [port.name for port in step.definition.outputs] for step in plan.steps}
    offered: set[tuple[str, ...]] = {("source", source.id) for source in plan.sources}
    for node in plan.nodes:
        offered.update(("gather" if node.fan_out else "output", node.id, port) for port in ports[node.step])
    taken = {node.id: _references(node_values(node)) for node in plan.nodes}
    wanted = _references([*(value for _, value in plan.results), *plan.branches])
    is_closed = all(
        ref[0] != "input" and tuple(ref) in offered for refs in (wanted, *taken.values()) for ref in refs
    )
    names = (len(ports), len(taken), len({source.id for source in plan.sources}))
    return {
        "list of names": names == (len(plan.steps), len(plan.nodes), len(plan.sources)),
        "list of references": is_closed,
        "order of nodes": not is_closed or _is_acyclic(taken),
    }


def _references(values: Iterable[Value]) -> list[Value]:
    return [reference for value in values for reference in references(value)]


def _is_acyclic(taken: Mapping[str, list[Value]]) -> bool:
    producers = {name: [ref[1] for ref in refs if ref[0] != "source"] for name, refs in taken.items()}
    try:
        TopologicalSorter(producers).prepare()
    except CycleError:
        return False
    return True


def sources_agree(plan: Plan, entries: Sequence[Entry]) -> bool:
    """Each source of the plan, and no other, is indexed from its own path and with its own kind."""
    indexed = _by_port(entry for entry in entries if entry.role != "code")
    return (
        indexed.keys() == {source.id for source in plan.sources}
        and not any(entry.node_id or entry.node_fingerprint for entry in entries)
        and all(_is_index_of(source, indexed[source.id]) for source in plan.sources)
    )


def _is_index_of(source: Source, entries: list[Entry]) -> bool:
    heads = [entry for n, entry in enumerate(entries) if n == 0 or entry.role == "mate"]
    return (
        source.paths == [head.path for head in heads]
        and all(entry.kind == source.kind for entry in entries)
        and all(head.media_type == source.media_type or head.role == "folder" for head in heads)
        and source.shape in ("any", *(("folder",) if heads[0].role == "folder" else ("file", "reads")))
    )


def _by_port(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.port].append(entry)
    return grouped


class Wiring:
    """What a sound plan gives each node, from what the sources and the other nodes gave.

    Branches and fan-outs turn on payloads, which may be absent. What passes through one is only required to
    come from a producer that the plan names there.
    """

    def __init__(self, plan: Plan, sources: Sequence[Entry], outputs: Mapping[str, list[Entry]]) -> None:
        self._plan = plan
        self._nodes = {node.id: node for node in plan.nodes}
        indexed = _by_port(sources)
        self._sources = {source.id: Artifact(indexed[source.id], source.build) for source in plan.sources}
        self._outputs = {node_id: _by_port(entries) for node_id, entries in outputs.items()}

    def fed(self, node_id: str, step: str, parameters: Arguments, inputs: list[Entry]) -> bool:
        """Whether these are the parameters and inputs that the plan gives this node."""
        node = self._nodes.get(node_id)
        if node and not node.fan_out and all(map(_is_fixed, node_values(node))):
            return lay_out(node, self._resolve) == Inputs(parameters, inputs)
        return _names_only_inputs(parameters, inputs) and any(
            node.step == step
            and self._has_arguments(node, parameters)
            and self._allows(node_values(node), inputs)
            for node in self._planned(node_id)
        )

    def _has_arguments(self, node: Node, parameters: Arguments) -> bool:
        names = [name for name, _ in node.arguments] + ([node.fan_out.parameter] if node.fan_out else [])
        fixed = replace(node, arguments=[item for item in node.arguments if _is_fixed(item[1])], files=[])
        given = dict(parameters)
        return names == [name for name, _ in parameters] and all(
            map_leaves(value, _unnumbered) == map_leaves(given[name], _unnumbered)
            for name, value in lay_out(fixed, self._resolve).parameters
        )

    def delivered(self, results: list[Entry]) -> bool:
        """Whether these are the results that the plan asks for."""
        wanted = self._plan.results
        if all(_is_fixed(value) for _, value in wanted):
            return result_entries(wanted, self._resolve) == results
        named = [(path, value) for path, value in wanted if _is_fixed(value) and not path.endswith(OWN_NAME)]
        return set(result_entries(named, self._resolve)) <= set(results) and self._allows(
            [value for _, value in wanted], results
        )

    def _resolve(self, reference: Value) -> Artifact | None:
        if reference[0] == "source":
            return self._sources[reference[1]]
        entries = self._outputs.get(reference[1], {}).get(reference[2])
        return Artifact(entries, self._nodes[reference[1]].build) if entries else None

    def _planned(self, node_id: str) -> Iterator[Node]:
        """The node of the plan with this id or, failing that, each fan-out that it may have come from."""
        if node_id in self._nodes:
            yield self._nodes[node_id]
            return
        while node_id := node_id.rpartition(".")[0]:
            if (node := self._nodes.get(node_id)) and node.fan_out:
                yield node

    def _allows(self, values: Iterable[Value], entries: Iterable[Entry]) -> bool:
        named = {tuple(reference[1:]) for reference in _references(values)}
        return all(
            any((node.id, port) in named for node in self._planned(producer))
            if producer
            else (port,) in named
            for producer, port in {(entry.node_id, entry.port) for entry in entries}
        )


def _is_fixed(value: Value) -> bool:
    return all(leaf[0] not in ("choice", "gather") for leaf in leaves(value))


def _unnumbered(leaf: Value) -> Value:
    """Which numbered folder an input is staged in depends on the node's other inputs."""
    if leaf[0] != "input":
        return leaf
    return ["input", leaf[1], [path.rpartition("/")[2] for path in leaf[2]], leaf[3]]


def _names_only_inputs(parameters: Arguments, inputs: list[Entry]) -> bool:
    staged = {(entry.kind, entry.path) for entry in inputs}
    return all(
        reference[0] == "input" and all((reference[1], path) in staged for path in reference[2])
        for reference in _references(value for _, value in parameters)
    )
