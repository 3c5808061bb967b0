"""`evidence show`"""

from collections.abc import Iterable, Iterator

import click

from evidence.records.environment import Environment
from evidence.records.node import Entry
from evidence.records.values import references, show
from evidence.wording import listing, short, size
from evidence_cli import options
from evidence_cli.terminal import Reply, replies
from verify.browsing import NodeView, RunView, show_node, show_run, tally

_MOST_ROWS = 40
_LOG_LINES = 20


@click.command("show")
@options.run_argument
@click.option("--node", metavar="ID", help="Show this node's command, inputs, outputs and logs.")
@options.store
@replies
def command(run: str | None, node: str | None, store: str | None) -> Reply:
    """Show RUN (an id, a prefix, a folder or a bundle; by default the latest). To check it, use `verify`."""
    if node:
        node_view = show_node(node, run, store)
        return Reply(node_view, _node_lines(node_view))
    run_view = show_run(run, store)
    return Reply(run_view, _run_lines(run_view))


def _field(name: str, rows: Iterable[str]) -> Iterator[str]:
    rows = list(rows)
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [f"and {len(rows) - _MOST_ROWS:,} more; --json gives all"]
    for number, row in enumerate(rows):
        yield f"  {'' if number else name:11} {row}".rstrip()


def _file(entry: Entry, *, with_producer: bool) -> str:
    producer = f"  from {entry.node_id or entry.origin}" if with_producer else ""
    facts = f"{size(entry.size)}, {short(entry.sha256)}" if entry.sha256 else "folder"
    return f"{entry.path}  ({facts}){producer}"


def _run_lines(view: RunView) -> Iterator[str]:
    manifest = view.manifest
    counts = ", ".join(f"{number:,} {status}" for status, number in tally(manifest).items())
    yield f"Run {view.run} of {view.pipeline}: {manifest.status} ({counts})"
    yield from _field("digest", [view.digest])
    yield from _field("time", [f"{manifest.started} to {manifest.finished}"])
    yield from _field("parameters", (f"{name} = {value}" for name, value in view.parameters.items()))
    yield from _field("graph", [manifest.graph_fingerprint])
    yield from _field("planner", [manifest.planner_fingerprint])
    yield from _field("execution", [manifest.execution_fingerprint])
    yield from _field("results", (_file(entry, with_producer=True) for entry in view.results))
    failures_first = sorted(manifest.nodes.items(), key=lambda item: item[1].status != "failed")
    yield from _field(
        "nodes",
        (
            f"{node.status:7}  {name}"
            + (f": {node.reason}" if node.reason else " (outputs dropped)" * node.dropped)
            for name, node in failures_first
        ),
    )


def _node_lines(view: NodeView) -> Iterator[str]:
    summary, trace = view.summary, view.trace
    reason = f" ({summary.reason})" if summary.reason else ""
    yield f"Node {view.node} in run {view.run}: {summary.status}{reason}"
    if trace is None or view.environment is None:
        return
    plain = [(name, value) for name, value in trace.execution.parameters if not any(references(value))]
    yield from _field("executed by", [f"run {trace.run}, threads: {trace.execution.behaviour.threads}"])
    yield from _field("command", (trace.command or f"the Python function {trace.step}").splitlines())
    yield from _field("parameters", (f"{n} = {show(v)}{' (the seed)' * (n == view.seed)}" for n, v in plain))
    yield from _field("environment", _environment(view.environment))
    yield from _field("also used", _environment(trace.observed or Environment()))
    yield from _field("inputs", (_file(entry, with_producer=True) for entry in view.inputs))
    heading = "dropped" if summary.dropped else "outputs"
    yield from _field(heading, (_file(entry, with_producer=False) for entry in view.outputs))
    yield from _field(
        "attempts",
        (f"{a.started}, {a.duration_ms / 1000:.2f} s: {a.failure or 'succeeded'}" for a in trace.attempts),
    )
    if placement := trace.placement:
        yield from _field("job", [f"{placement.executor} {placement.job}, on {placement.cpu}"])
    yield from _field("cache key", [trace.key])
    for name, log in view.logs.items():
        yield from _field(name, log.splitlines()[-_LOG_LINES:])


def _environment(environment: Environment) -> Iterator[str]:
    yield from (f"{tool.name} {tool.version} ({short(tool.sha256)})" for tool in environment.tools)
    if environment.python:
        yield f"Python {environment.python}"
    if environment.packages:
        yield listing([f"{package.name} {package.version}" for package in environment.packages], 12)
    yield from (f"{variable.name}={variable.value or ''}" for variable in environment.variables)
    yield from (f"{file.name}, outside the evidence: not self-contained" for file in environment.files_read)
