"""Writes a run's own files, unless the last run already says all that they would."""

from typing import NamedTuple

from evidence.errors import Refused
from evidence.planning.preparation import Prepared
from evidence.reading.run import Run
from evidence.records import run as layout
from evidence.records.cache import Decision, Decisions
from evidence.records.canonical import Digest, digest_of, encode, fingerprint
from evidence.records.identities import execution_fingerprint, graph_of
from evidence.records.node import Entry, index_of
from evidence.records.plan import GraphFile, PlanFile
from evidence.records.run import Manifest, NodeSummary, RunStatus
from evidence.running.options import RunOptions
from evidence.store.runs import Runs, timestamp


class Course(NamedTuple):
    """How a run went."""

    run_id: str
    started: str
    status: RunStatus
    nodes: dict[str, NodeSummary]
    decisions: dict[str, Decision]
    """For each node that was to be executed."""
    results: list[Entry]


class Filed(NamedTuple):
    run_id: str
    digest: Digest
    is_current: bool
    """It is the last run, and no other was written."""


def file_run(prepared: Prepared, options: RunOptions, course: Course) -> Filed:
    runs, plan = prepared.store.runs, prepared.loaded.plan
    planner = fingerprint(plan)
    plan_file = PlanFile(
        schema="evidence-plan/1", planner_fingerprint=planner, plan=plan, notes=prepared.loaded.notes
    )
    files = {
        layout.PLAN: encode(plan_file),
        layout.SOURCES: encode(index_of(prepared.sources.index())),
        layout.RESULTS: encode(index_of(course.results)),
    }
    if (last := runs.latest) and _says_the_same(last, files, course) and _is_whole(last, runs):
        return Filed(last.id, last.digest, is_current=True)
    return Filed(course.run_id, _write(prepared, options, course, files, planner), is_current=False)


def _says_the_same(last: Run, files: dict[str, bytes], course: Course) -> bool:
    def evidence(nodes: dict[str, NodeSummary]) -> dict[str, tuple[object, ...]]:
        return {
            name: (node.trace, node.key, node.node_fingerprint, node.dropped) for name, node in nodes.items()
        }

    return (
        last.manifest.status == course.status == "succeeded"
        and not course.decisions
        and all(last.manifest.files.get(name) == digest_of(data) for name, data in files.items())
        and evidence(last.manifest.nodes) == evidence(course.nodes)
    )


def _is_whole(last: Run, runs: Runs) -> bool:
    """The cache checked each node's folder a moment ago; what is left is that `last` still leads to them."""
    try:
        for name in layout.RUN_FILES:
            last.read(name, last.manifest.files.get(name))
    except Refused:
        return False
    traces = {name: node.trace for name, node in last.manifest.nodes.items() if node.trace}
    return runs.is_linked(last.id, traces) and not (
        runs.is_imported(last.id) or runs.has_strays(last.id, traces)
    )


def _write(
    prepared: Prepared, options: RunOptions, course: Course, files: dict[str, bytes], planner: Digest
) -> Digest:
    from evidence.running.provenance import provenance_of  # not needed when the last run is current

    runs, nodes = prepared.store.runs, course.nodes
    runs.begin(course.run_id)
    for node_id, node in nodes.items():
        if node.trace:
            runs.link_node(course.run_id, node_id, node.trace)
    graph, execution = graph_of(prepared.loaded.plan), execution_fingerprint(nodes)
    graph_file = GraphFile(schema="evidence-graph/1", graph_fingerprint=fingerprint(graph), graph=graph)
    decisions = [course.decisions[name] for name, node in nodes.items() if node.status in ("ran", "failed")]
    files = files | {
        layout.GRAPH: encode(graph_file),
        layout.DECISIONS: encode(Decisions("evidence-decisions/1", decisions)),
        layout.PROVENANCE: encode(provenance_of(prepared, options, planner, execution)),
    }
    manifest = Manifest(
        schema="evidence-run/1",
        run=course.run_id,
        status=course.status,
        started=course.started,
        finished=timestamp(),
        graph_fingerprint=graph_file.graph_fingerprint,
        planner_fingerprint=planner,
        execution_fingerprint=execution,
        files={name: digest_of(data) for name, data in files.items()},
        nodes=nodes,
    )
    runs.finish(course.run_id, files, data := encode(manifest))
    return digest_of(data)
