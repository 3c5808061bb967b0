"""Writes a run's own files, unless the last run already says all that they would."""

from collections.abc import Mapping
from typing import NamedTuple

from evidence.errors import Refused
from evidence.planning.preparation import Prepared
from evidence.reading.run import Run
from evidence.records import run as layout
from evidence.records.canonical import Digest, digest_of, encode, fingerprint
from evidence.records.identities import graph_of
from evidence.records.node import Entry, index_of
from evidence.records.plan import GraphFile, PlanFile
from evidence.records.run import NodeSummary
from evidence.store.runs import Runs


class Statement(NamedTuple):
    """What a run says of its plan, sources and results: the files that do not depend on when it ran."""

    files: dict[str, bytes]
    planner_fingerprint: Digest


def statement_of(prepared: Prepared, results: list[Entry]) -> Statement:
    plan, notes = prepared.loaded.plan, prepared.loaded.notes
    planner = fingerprint(plan)
    files = {
        layout.PLAN: encode(
            PlanFile(schema="evidence-plan/1", planner_fingerprint=planner, plan=plan, notes=notes)
        ),
        layout.SOURCES: encode(index_of(prepared.sources.index())),
        layout.RESULTS: encode(index_of(results)),
    }
    return Statement(files, planner)


def graph_file(prepared: Prepared) -> GraphFile:
    graph = graph_of(prepared.loaded.plan)
    return GraphFile(schema="evidence-graph/1", graph_fingerprint=fingerprint(graph), graph=graph)


def is_current(last: Run, runs: Runs, statement: Statement, nodes: Mapping[str, NodeSummary]) -> bool:
    """Whether `last` is whole, and is what this run would write.

    The cache checked each node's folder a moment ago; what is left is that `last` still leads to them.
    """
    manifest = last.manifest
    if manifest.status != "succeeded" or manifest.nodes.keys() != nodes.keys():
        return False
    if any(manifest.files.get(name) != digest_of(data) for name, data in statement.files.items()):
        return False
    for node_id, node in nodes.items():
        then = manifest.nodes[node_id]
        if (then.trace, then.key, then.node_fingerprint, then.dropped) != (
            node.trace,
            node.key,
            node.node_fingerprint,
            node.dropped,
        ) or (node.trace and not runs.is_linked(last.id, node_id, node.trace)):
            return False
    try:
        for name in layout.RUN_FILES:
            last.read(name, manifest.files.get(name))
    except Refused:
        return False
    return not runs.is_imported(last.id)
