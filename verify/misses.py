"""`why-cache-missed`: the decision that a run would make now, or that a past run made."""

import os
from contextlib import suppress

from evidence.errors import Refused, UsageError, did_you_mean
from evidence.kinds import PathText
from evidence.reading.run import Run, refuse
from evidence.records.cache import Decision, Reason
from evidence.records.run import DECISIONS
from evidence.running.options import RunOptions
from evidence.store.store import Store
from verify.opening import open_run


def why_cache_missed(
    node: str, pipeline: PathText | None = None, options: RunOptions = RunOptions()
) -> Decision:
    """What `run` would decide for this node. The pipeline is read, but no step is executed."""
    from evidence.running.previewing import preview  # needs POSIX, which asking about a past run does not

    foreseen = preview(pipeline, options, focus=node)
    if node in foreseen.nodes:
        return foreseen.nodes[node]
    if node in foreseen.skipped:
        return _skipped(node, "it is on the side of a branch that is not taken")
    for name, decision in foreseen.nodes.items():
        # It may belong to a fan-out whose list is yet to be made.
        if node.startswith(f"{name}.") and decision.decision != "hit":
            return Decision(node, "miss", decision.cause, decision.reasons)
    raise UsageError(
        f"the pipeline has no node {node!r}", did_you_mean(node, [*foreseen.nodes, *foreseen.skipped])
    )


def past_decision(node: str, run: str | None = None, store: PathText | None = None) -> Decision:
    """What a run decided for this node, from that run's own records."""
    with open_run(run, os.fspath(store) if store else None) as opened:
        return _decision_in(opened, node)


def last_miss(node: str, store: Store) -> tuple[str, Decision] | None:
    """If the latest run executed this node: that run's id, and why."""
    with suppress(Refused, UsageError):
        run = store.runs.open()
        if run.node(node).status in ("ran", "failed"):
            return run.id, _decision_in(run, node)
    return None


def _decision_in(run: Run, node: str) -> Decision:
    summary = run.node(node)
    if summary.status == "reused":
        return Decision(node, "hit", "unchanged", [])
    if summary.status == "skipped":
        return _skipped(node, summary.reason or "")
    if node not in run.decisions:
        raise refuse("inconsistent", DECISIONS, f"does not say why {node} was executed")
    return run.decisions[node]


def _skipped(node: str, why: str) -> Decision:
    return Decision(node, "miss", "skipped", [Reason("node", None, None, why)])
