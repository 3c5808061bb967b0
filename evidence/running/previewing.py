"""What a run would do, and why, with nothing executed."""

import os
from contextlib import ExitStack

from evidence.kinds import PathText
from evidence.planning.judge import Miss
from evidence.planning.preparation import Prepared
from evidence.planning.traversal import Traversal
from evidence.planning.walk import Settled
from evidence.records.cache import Decision
from evidence.records.canonical import Record
from evidence.records.plan import node_values
from evidence.records.values import leaves
from evidence.running.beginning import begin_reading
from evidence.running.opening import open_pipeline, store_of
from evidence.running.options import RunOptions


class Preview(Record, frozen=True):
    nodes: dict[str, Decision]
    """In an order in which they could run."""
    skipped: list[str]


def preview(
    pipeline: PathText | None = None, options: RunOptions = RunOptions(), *, focus: str | None = None
) -> Preview:
    """Decide every node as `run` would. Nothing is written but remembered digests.

    With `focus`, nodes that cannot bear on that one may be left undecided.
    """
    with ExitStack() as stack:
        asked = options._replace(until=[focus]) if focus else options
        reading = begin_reading(pipeline, options.settings, stack)
        prepared = open_pipeline(reading, store_of(reading.project, options), asked, stack)
        until = [focus] if focus and _depends_only_on_upstream(prepared) else options.until
        traversal = Traversal(prepared, list(until), use_cache=options.use_cache)
        for visit in traversal.visits():
            ruling = visit.ruling
            state = Settled("pending") if isinstance(ruling, Miss) else Settled("reused", ruling.outputs)
            traversal.walk.settle(visit.node.id, state)
    if os.path.isdir(prepared.store.root):
        prepared.store.memo.save()
    settled = traversal.walk.settled
    decisions = {
        node_id: Decision(node_id, "hit", "unchanged", [])
        if state.status == "reused"
        else traversal.decisions[node_id]
        for node_id, state in settled.items()
        if state.status in ("reused", "pending")
    }
    shown = decisions.keys() | traversal.walk.children.keys()
    return Preview(decisions, sorted(traversal.walk.nodes.keys() - shown))


def _depends_only_on_upstream(prepared: Prepared) -> bool:
    """With branches or dropped outputs, a node's fate also depends on who wants it."""
    plan = prepared.loaded.plan
    values = [value for _, value in plan.results]
    values += [value for node in plan.nodes for value in node_values(node)]
    has_choice = plan.branches or any(leaf[0] == "choice" for value in values for leaf in leaves(value))
    return not has_choice and all(step.notes.keep for step in prepared.steps.values())
