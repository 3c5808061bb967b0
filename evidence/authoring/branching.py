"""What `ev.branch` means for the nodes around it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from evidence.records.plan import Node, node_values
from evidence.records.values import Value, leaves, map_leaves, references


def unused_choices(choices: Sequence[Value], nodes: Sequence[Node], results: Sequence[Value]) -> list[Value]:
    """A branch whose result goes nowhere still decides which side runs."""
    if not choices:
        return []
    values = [*results, *(value for node in nodes for value in node_values(node))]
    values += [side for choice in choices for side in choice[1:]]
    used = {id(leaf) for value in values for leaf in leaves(value)}
    return sorted((choice for choice in choices if id(choice) not in used), key=repr)


def guard_sides(nodes: Sequence[Node], choices: Sequence[Value], tolerant: Collection[str]) -> list[Node]:
    """A step whose trigger allows for skipped inputs may take both sides without making both run."""
    by_id = {node.id: node for node in nodes}
    guards: dict[str, tuple[Value, bool]] = {}
    for _, condition, then, otherwise in choices if tolerant else ():
        for side, other, taken_when in ((then, otherwise, True), (otherwise, then, False)):
            if side[0] in ("output", "gather") and side[1] not in _upstream([condition, other], by_id):
                guards[side[1]] = condition, taken_when

    def guarded(leaf: Value) -> Value:
        if leaf[0] not in ("output", "gather") or leaf[1] not in guards:
            return leaf
        condition, taken_when = guards[leaf[1]]
        return ["choice", condition, leaf, ["none"]] if taken_when else ["choice", condition, ["none"], leaf]

    return [
        replace(node, arguments=[(name, map_leaves(value, guarded)) for name, value in node.arguments])
        if node.step in tolerant
        else node
        for node in nodes
    ]


def _upstream(values: Iterable[Value], nodes: Mapping[str, Node]) -> set[str]:
    found: set[str] = set()
    pending = list(values)
    while pending:
        for reference in references(pending.pop()):
            if reference[0] != "source" and reference[1] not in found:
                found.add(reference[1])
                pending += node_values(nodes[reference[1]])
    return found
