"""What a run would do, and why, with nothing executed."""

import os

from evidence.kinds import PathText
from evidence.planning.judge import Miss
from evidence.planning.traversal import Traversal
from evidence.planning.walk import Settled
from evidence.records.cache import Decision
from evidence.records.canonical import Record
from evidence.running.opening import open_pipeline
from evidence.running.options import RunOptions


class Preview(Record, frozen=True):
    nodes: dict[str, Decision]
    """In an order in which they could run."""
    skipped: list[str]


def preview(pipeline: PathText | None = None, options: RunOptions = RunOptions()) -> Preview:
    """Decide every node as `run` would. Nothing is written but remembered digests."""
    prepared = open_pipeline(pipeline, options)
    traversal = Traversal(prepared, list(options.until), use_cache=options.use_cache)
    for node, _, _, ruling in traversal.visits():
        state = Settled("pending") if isinstance(ruling, Miss) else Settled("reused", ruling.outputs)
        traversal.walk.settle(node.id, state)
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
