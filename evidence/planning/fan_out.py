"""Turns an `ev.map` into nodes, once the list that it runs over exists."""

from collections.abc import Mapping

from evidence.records.names import item_labels
from evidence.records.plan import Node
from evidence.records.values import Value, show, tag, untag

LARGEST_FAN_OUT = 1_000_000


def expand(node: Node, seed: str | None, over: Value) -> dict[object, Node]:
    """One node for each item, by the item's label. Raises ValueError if `over` cannot be fanned out."""
    assert node.fan_out
    if over[0] not in ("list", "tuple", "dict"):
        raise ValueError(f"it is given {show(over):.80}, not a list or a dict")
    if len(over[1]) > LARGEST_FAN_OUT:
        raise ValueError(f"it is given more than {LARGEST_FAN_OUT:,} items")
    values = [item for _, item in over[1]] if over[0] == "dict" else over[1]
    parameter = node.fan_out.parameter
    if parameter == seed and any(value[0] != "int" for value in values):
        raise ValueError(f"its seed ({seed}) would not be an int")
    keys = item_labels(untag(over, lambda reference: reference))
    return {
        key: Node(
            f"{node.id}.{key}", node.step, [*node.arguments, (parameter, value)], node.files, node.build
        )
        for key, value in zip(keys, values, strict=True)
    }


def gathered(children: Mapping[object, str], port: str) -> Value:
    """What the result of a fan-out stands for."""
    return ["dict", [[tag(key), ["output", child, port]] for key, child in children.items()]]
