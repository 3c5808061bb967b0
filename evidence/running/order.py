"""The order in which nodes get a core."""

from evidence.planning.walk import named_nodes
from evidence.records.plan import Plan, node_values


def depth_first(plan: Plan) -> dict[str, int]:
    """Each node's place when every sample is seen through before the next begins."""
    producers = {node.id: named_nodes(node_values(node)) for node in plan.nodes}
    taken = {producer for names in producers.values() for producer in names}
    places: dict[str, int] = {}
    stack = [(name, False) for name in reversed(producers) if name not in taken]
    while stack:
        name, is_explored = stack.pop()
        if is_explored:
            places.setdefault(name, len(places))
        elif name not in places:
            stack.append((name, True))
            stack += [(producer, False) for producer in reversed(producers[name]) if producer not in places]
    # A node goes with its last input, wherever the search met it: that frees the input soonest.
    for name in places:
        if producers[name]:
            places[name] = max(places[producer] for producer in producers[name])
    return places
