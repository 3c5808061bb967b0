"""Writes a run's own files, unless the last run already says all that they would."""

from operator import attrgetter
from typing import NamedTuple

from evidence.clock import timestamp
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
from evidence.running.wholeness import is_whole, note_written
from evidence.store.spreading import for_each

_EVIDENCE_OF = attrgetter("trace", "key", "node_fingerprint", "dropped")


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


class Premises(NamedTuple):
    """What is known of a run's files before any node is decided."""

    planner: Digest
    files: dict[str, bytes]
    precedent: Run | None
    """The last run, if it succeeded with this very plan and these sources, and still checks out."""


def premises_of(prepared: Prepared) -> Premises:
    store, plan = prepared.store, prepared.loaded.plan
    planner = fingerprint(plan)
    plan_file = PlanFile(
        schema="evidence-plan/1", planner_fingerprint=planner, plan=plan, notes=prepared.loaded.notes
    )
    files = {layout.SOURCES: encode(index_of(prepared.sources.index())), layout.PLAN: encode(plan_file)}
    last = store.runs.latest
    stands = last and last.manifest.status == "succeeded" and _holds(last, files) and is_whole(last, store)
    return Premises(planner, files, last if stands else None)


def file_run(prepared: Prepared, options: RunOptions, premises: Premises, course: Course) -> Filed:
    results = {layout.RESULTS: encode(index_of(course.results))}
    if (last := premises.precedent) and _holds(last, results) and _went_the_same(last, course):
        return Filed(last.id, last.digest, is_current=True)
    digest = _write(prepared, options, course, premises.files | results, premises.planner)
    note_written(digest, prepared.store)
    return Filed(course.run_id, digest, is_current=False)


def _holds(run: Run, files: dict[str, bytes]) -> bool:
    return all(run.manifest.files.get(name) == digest_of(data) for name, data in files.items())


def _went_the_same(last: Run, course: Course) -> bool:
    was = last.manifest.nodes
    return (
        course.status == "succeeded"
        and not course.decisions
        and was.keys() == course.nodes.keys()
        and all(_EVIDENCE_OF(was[name]) == _EVIDENCE_OF(node) for name, node in course.nodes.items())
    )


def _write(
    prepared: Prepared, options: RunOptions, course: Course, files: dict[str, bytes], planner: Digest
) -> Digest:
    from evidence.running.provenance import provenance_of  # not needed when the last run is current

    runs, nodes = prepared.store.runs, course.nodes
    runs.begin(course.run_id)
    traces = [(node_id, node.trace) for node_id, node in nodes.items() if node.trace]
    for_each(lambda traced: runs.link_node(course.run_id, *traced), traces)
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
