"""A run's own files, and whether the last run already says all that they would."""

from operator import attrgetter, eq
from typing import NamedTuple, TypeVar, cast

from msgspec import Raw

from evidence.clock import timestamp
from evidence.planning.preparation import Prepared
from evidence.reading.run import Run
from evidence.records import run as layout
from evidence.records.cache import Decision, Decisions
from evidence.records.canonical import Digest, Hashed, digest_of, encode, fingerprint_stored
from evidence.records.identities import execution_fingerprint, graph_of
from evidence.records.node import Entry, index_of
from evidence.records.plan import GraphFile, PlanFile
from evidence.records.run import Manifest, NodeSummary, RunStatus
from evidence.running.options import RunOptions
from evidence.running.wholeness import Wholeness

H = TypeVar("H", bound=Hashed)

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


class Draft(NamedTuple):
    files: dict[str, bytes]
    manifest: bytes


class Premises(NamedTuple):
    """What is known of a run's files before any node is decided."""

    planner: Digest
    files: dict[str, bytes]
    last_alike: Run | None
    """The last run, if it succeeded with this very plan and these sources. It may have been damaged since."""


def premises_of(prepared: Prepared) -> Premises:
    plan, planner = _encoded(prepared.loaded.plan)
    plan_file = PlanFile(
        schema="evidence-plan/1", planner_fingerprint=planner, plan=plan, notes=prepared.loaded.notes
    )
    files = {layout.SOURCES: encode(index_of(prepared.sources.index())), layout.PLAN: encode(plan_file)}
    last = prepared.store.runs.latest
    stands = last and last.manifest.status == "succeeded" and _holds(last, files)
    return Premises(planner, files, last if stands else None)


def _encoded(record: H) -> tuple[H, Digest]:
    """A stand-in for it in its file, and its fingerprint: a large record is encoded once for both."""
    raw = Raw(encode(record))
    return cast(H, raw), fingerprint_stored(type(record), raw)


def current_run(premises: Premises, course: Course, wholeness: Wholeness) -> Run | None:
    """The last run, if it already says all that this one would."""
    last = premises.last_alike
    is_same = last and _holds(last, _results(course)) and _went_the_same(last, course)
    return last if is_same and wholeness.holds() else None


def _results(course: Course) -> dict[str, bytes]:
    return {layout.RESULTS: encode(index_of(course.results))}


def _holds(run: Run, files: dict[str, bytes]) -> bool:
    return all(run.manifest.files.get(name) == digest_of(data) for name, data in files.items())


def _went_the_same(last: Run, course: Course) -> bool:
    """Both have their nodes in the order of their ids."""
    was, now = last.manifest.nodes, course.nodes
    return (
        course.status == "succeeded"
        and not course.decisions
        and list(was) == list(now)
        and all(map(eq, map(_EVIDENCE_OF, was.values()), map(_EVIDENCE_OF, now.values())))
    )


def draft(prepared: Prepared, options: RunOptions, premises: Premises, course: Course) -> Draft:
    from evidence.running.provenance import provenance_of  # not needed when the last run is current

    nodes, planner = course.nodes, premises.planner
    graph, shape = _encoded(graph_of(prepared.loaded.plan))
    graph_file = GraphFile(schema="evidence-graph/1", graph_fingerprint=shape, graph=graph)
    execution = execution_fingerprint(nodes)
    decisions = [course.decisions[name] for name, node in nodes.items() if node.status in ("ran", "failed")]
    files = {
        **premises.files,
        **_results(course),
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
        graph_fingerprint=shape,
        planner_fingerprint=planner,
        execution_fingerprint=execution,
        files={name: digest_of(data) for name, data in files.items()},
        nodes=nodes,
    )
    return Draft(files, encode(manifest))
