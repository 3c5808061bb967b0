"""`runs` and `show`. What they give is checked against the run's digest; payloads are not read."""

import os
from collections import Counter
from typing import get_args

from evidence.errors import Refused, UsageError
from evidence.reading.outline import outline_of
from evidence.records.canonical import Digest, Record
from evidence.records.environment import Environment
from evidence.records.node import INPUTS, OUTPUTS, Entry, Trace
from evidence.records.run import Manifest, NodeSummary, Status
from evidence.records.values import show
from evidence.store.store import Store
from verify.opening import open_run


class RunLine(Record, frozen=True):
    run: str
    status: str
    """`succeeded`, `failed` or `interrupted`; else `unfinished`, or what is wrong with its manifest."""
    digest: Digest | None = None
    nodes: dict[str, int] = {}
    """How many of each status."""


class RunView(Record, frozen=True):
    run: str
    digest: Digest
    pipeline: str
    parameters: dict[str, str]
    results: list[Entry]
    manifest: Manifest


class NodeView(Record, frozen=True):
    run: str
    node: str
    summary: NodeSummary
    seed: str | None = None
    """The name of its seed parameter."""
    trace: Trace | None = None
    environment: Environment | None = None
    inputs: list[Entry] = []
    outputs: list[Entry] = []
    logs: dict[str, str] = {}


def list_runs(store: str | None = None) -> list[RunLine]:
    """The runs of a store, oldest first."""
    if store and not os.path.exists(store):
        raise UsageError(f"there is no store {store}", "check the path")
    runs = Store.find(store).runs
    lines = []
    for run_id in runs.ids():
        try:
            run = runs.open(run_id)
        except Refused as refusal:
            lines.append(RunLine(run_id, refusal.findings[0].code))
        else:
            lines.append(RunLine(run_id, run.manifest.status, run.digest, tally(run.manifest)))
    return lines


def tally(manifest: Manifest) -> dict[str, int]:
    counts = Counter(node.status for node in manifest.nodes.values())
    return {status: counts[status] for status in get_args(Status) if status in counts}


def show_run(run: str | None = None, store: str | None = None) -> RunView:
    """A run's parameters, results and manifest."""
    with open_run(run, store) as opened:
        notes = outline_of(opened).notes
        parameters = {name: show(value) for name, value in notes.parameters}
        results = opened.results if opened.has_nodes else []
        return RunView(opened.id, opened.digest, notes.file, parameters, results, opened.manifest)


def show_node(node: str, run: str | None = None, store: str | None = None) -> NodeView:
    """One node's trace, environment, files and logs."""
    with open_run(run, store) as opened:
        summary = opened.node(node)
        if summary.trace is None or not opened.has_nodes:
            return NodeView(opened.id, node, summary)
        trace = opened.trace(node)
        logs = [name for name in trace.files if name not in (INPUTS, OUTPUTS)]
        return NodeView(
            run=opened.id,
            node=node,
            summary=summary,
            seed=outline_of(opened).steps[summary.step].definition.seed,
            trace=trace,
            environment=opened.environment(trace),
            inputs=opened.inputs(trace),
            outputs=opened.outputs(trace),
            logs={name: opened.node_file(trace, name).decode(errors="replace") for name in logs},
        )
