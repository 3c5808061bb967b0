"""Whether a run's records are whole: present, unaltered, and in agreement with each other.

Every check reports what it finds and goes on, so one pass names all the damage.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from evidence.errors import Refused
from evidence.reading.plan_checks import Wiring, plan_agreements, sources_agree
from evidence.reading.run import Run
from evidence.records import run as layout
from evidence.records.canonical import Digest, fingerprint
from evidence.records.findings import Finding
from evidence.records.identities import execution_fingerprint, graph_of, lineage_fingerprint
from evidence.records.node import INPUTS, LOGS, OUTPUTS, TRACE, Entry, Trace
from evidence.records.run import NodeSummary, node_folder

_EXECUTED = ("ran", "failed")


class NodeEvidence(NamedTuple):
    trace: Trace
    inputs: list[Entry]
    outputs: list[Entry]


def check_records(run: Run, part: Collection[str] | None = None) -> Iterator[Finding]:
    """Everything but the payloads' bytes.

    Given a `part`, as `part_behind` finds one, the other nodes are passed over. So is what takes them all to
    tell: whether a file is unlisted, and whether the results are all that the plan asks for.
    """
    readers: dict[str, Callable[[], object]] = {
        layout.PROVENANCE: lambda: run.provenance,
        layout.GRAPH: lambda: run.graph_fingerprints,
        layout.PLAN: lambda: run.plan_file,
        layout.SOURCES: lambda: run.sources,
        layout.RESULTS: lambda: run.results,
        layout.DECISIONS: lambda: run.decisions,
    }
    required = layout.RUN_FILES if run.has_nodes else layout.STRUCTURE_FILES
    damage = [finding for member in required for finding in _refusals(readers[member])]
    yield from damage
    yield from _refusals(lambda: (run.audits(), run.replays()))
    flaws: list[Finding] = []
    if not damage:
        yield from _disagreements(layout.MANIFEST, _run_agreements(run))
        flaws += _disagreements(layout.PLAN, plan_agreements(run.plan))
        flaws += _disagreements(layout.SOURCES, {"list of sources": sources_agree(run.plan, run.sources)})
        yield from flaws

    node_ids = run.recorded(part)
    nodes: dict[str, NodeEvidence] = {}
    strays = set(run.reader.members() if part is None else ()) - {layout.MANIFEST, *required}
    for node_id in node_ids:
        yield from _read_node(run, node_id, nodes, strays)
    for member in sorted(strays):
        yield Finding("unlisted", member, "is not part of this run")
    if damage:
        return

    yield from _check_nodes(run, nodes)
    yield from _check_sizes(run, nodes)
    if run.has_nodes:
        executed = {name for name, node in run.manifest.nodes.items() if node.status in _EXECUTED}
        yield from _disagreements(layout.DECISIONS, {"list of nodes": run.decisions.keys() == executed})
        ungiven = list(_check_flow(run, nodes))
        yield from ungiven
        if not (flaws or ungiven) and len(nodes) == len(node_ids):
            yield from _check_wiring(run, nodes, with_results=part is None)


def _refusals(read: Callable[[], object]) -> list[Finding]:
    try:
        read()
    except Refused as refusal:
        return refusal.findings
    return []


def _read_node(run: Run, node_id: str, nodes: dict[str, NodeEvidence], strays: set[str]) -> Iterator[Finding]:
    """Add it to `nodes` if it can be read, and strike its files from `strays`."""
    folder = node_folder(node_id)
    try:
        trace = run.trace(node_id)
    except Refused as refusal:
        strays -= {f"{folder}/{name}" for name in (TRACE, INPUTS, OUTPUTS, *LOGS)}
        yield from refusal.findings
        return
    strays -= {f"{folder}/{name}" for name in (TRACE, *trace.files)}
    indexes = []
    for read in (run.inputs, run.outputs):
        try:
            indexes.append(read(trace))
        except Refused as refusal:
            yield from refusal.findings
    for name in trace.files:
        if name not in (INPUTS, OUTPUTS):
            yield from _refusals(partial(run.node_file, trace, name))
    if len(indexes) == 2:
        nodes[node_id] = NodeEvidence(trace, *indexes)


def _disagreements(subject: str, agreements: Mapping[str, bool]) -> Iterator[Finding]:
    for what, holds in agreements.items():
        if not holds:
            yield Finding("inconsistent", subject, f"its {what} does not agree with the other records")


def _run_agreements(run: Run) -> dict[str, bool]:
    manifest, provenance = run.manifest, run.provenance
    planned = {node.id: node.step for node in run.plan.nodes if not node.fan_out}
    fanned = tuple(f"{node.id}." for node in run.plan.nodes if node.fan_out)
    unplanned = manifest.nodes.keys() - planned.keys()
    failures = any(node.status == "failed" for node in manifest.nodes.values())
    return {
        "list of files": manifest.files.keys() == set(layout.RUN_FILES),
        "graph fingerprint": run.graph_fingerprints == {manifest.graph_fingerprint}
        and manifest.graph_fingerprint == fingerprint(graph_of(run.plan)),
        "planner fingerprint": manifest.planner_fingerprint
        == run.plan_file.planner_fingerprint
        == provenance.planner_fingerprint
        == fingerprint(run.plan),
        "execution fingerprint": manifest.execution_fingerprint
        == provenance.execution_fingerprint
        == execution_fingerprint(manifest.nodes),
        "list of environments": all(fingerprint(e) == name for name, e in provenance.environments.items()),
        "list of nodes": planned.items() <= {(name, node.step) for name, node in manifest.nodes.items()}
        and all(f"{node_id}.".startswith(fanned) for node_id in unplanned),
        "account of skipped nodes": all(
            (node.status == "skipped") == (node.trace is None) == (node.key is None)
            for node in manifest.nodes.values()
        ),
        "account of dropped outputs": not any(
            node.dropped and run.notes.steps[node.step].keep for node in manifest.nodes.values()
        ),
        "status": not (failures and manifest.status == "succeeded"),
    }


def _check_nodes(run: Run, nodes: Mapping[str, NodeEvidence]) -> Iterator[Finding]:
    definitions = {name: fingerprint(step.definition) for name, step in run.steps.items()}
    shared = (fingerprint(run.provenance.contract), fingerprint(run.provenance.policy))
    for node_id, node in nodes.items():
        summary, proof, execution = run.manifest.nodes[node_id], node.trace.proof, node.trace.execution
        step = run.steps[summary.step]
        agreements = _own_agreements(node_id, summary, node) | {
            "definition": proof.definition_fingerprint == definitions[summary.step]
            and proof.ports == [port.name for port in step.definition.outputs]
            and proof.adapter == execution.adapter == step.definition.adapter,
            "run": node.trace.run == run.id or summary.status == "reused",
            "kind of output": {(entry.port, entry.kind) for entry in node.outputs}
            <= {(port.name, port.kind) for port in step.definition.outputs},
            "behaviour": execution.behaviour == step.behaviour,
            "environment": proof.declared_environment_fingerprint in run.provenance.environments,
            "contract or policy": (proof.contract_fingerprint, proof.policy_fingerprint)
            == (execution.contract_fingerprint, execution.policy_fingerprint)
            == shared,
        }
        if not all(agreements.values()):
            yield from _disagreements(f"{node_folder(node_id)}/{TRACE}", agreements)


def _own_agreements(node_id: str, summary: NodeSummary, node: NodeEvidence) -> dict[str, bool]:
    trace, proof, execution = node.trace, node.trace.proof, node.trace.execution
    succeeded = trace.status == "succeeded"
    return {
        "node id": node_id == trace.node_id == proof.node_id == execution.node_id,
        "step": trace.step == summary.step,
        "status": succeeded == (summary.status != "failed")
        and [attempt.failure is None for attempt in trace.attempts[-1:]] == [succeeded],
        "exit code": not (succeeded and any(attempt.exit_code for attempt in trace.attempts[-1:])),
        "backend": proof.backend == execution.backend,
        "cache key": summary.key == trace.key == fingerprint(proof),
        "node fingerprint": summary.node_fingerprint == proof.node_fingerprint == fingerprint(execution),
        "input lineage": proof.input_lineage == execution.input_lineage == lineage_fingerprint(node.inputs),
        "list of outputs": {entry.port for entry in node.outputs} == set(proof.ports if succeeded else ()),
        "list of input paths": len({entry.path for entry in node.inputs}) == len(node.inputs),
        "list of output paths": len({(e.port, e.path) for e in node.outputs}) == len(node.outputs),
        "output identity": all(
            (entry.node_id, entry.node_fingerprint) == (node_id, proof.node_fingerprint)
            for entry in node.outputs
        ),
    }


def _check_sizes(run: Run, nodes: Mapping[str, NodeEvidence]) -> Iterator[Finding]:
    """The same bytes have one size, and only a folder has none."""
    sizes: dict[Digest | None, int] = {None: 0}
    for node_id, entries in ((None, run.sources), *((name, node.outputs) for name, node in nodes.items())):
        for entry in entries:
            is_sized = sizes.setdefault(entry.sha256, entry.size) == entry.size >= 0
            if not is_sized or (entry.role == "folder") != (entry.sha256 is None):
                member = layout.SOURCES if node_id is None else f"{node_folder(node_id)}/{OUTPUTS}"
                yield Finding("inconsistent", member, f"{entry.path} has a size that does not fit its digest")


def _check_wiring(run: Run, nodes: Mapping[str, NodeEvidence], *, with_results: bool) -> Iterator[Finding]:
    wiring = Wiring(run.plan, run.sources, {node_id: node.outputs for node_id, node in nodes.items()})
    for node_id, (trace, inputs, _) in nodes.items():
        if not wiring.fed(node_id, trace.step, trace.execution.parameters, inputs):
            message = "its parameters or inputs are not those that the plan gives it"
            yield Finding("inconsistent", f"{node_folder(node_id)}/{TRACE}", message)
    if with_results and not wiring.delivered(run.results):
        yield Finding("inconsistent", layout.RESULTS, "does not hold the results that the plan asks for")


def _check_flow(run: Run, nodes: Mapping[str, NodeEvidence]) -> Iterator[Finding]:
    """Each input and result is something that a source or a node of this run really gave."""

    def identity(entry: Entry, path: str | None) -> Entry:
        return replace(entry, path="", origin=path)

    given = {identity(entry, entry.path) for entry in run.sources}
    given.update(identity(entry, entry.path) for node in nodes.values() for entry in node.outputs)
    unread = set(run.traced()) - nodes.keys()
    for node_id, entries in (*((name, node.inputs) for name, node in nodes.items()), (None, run.results)):
        for entry in entries:
            if identity(entry, entry.origin) not in given and entry.node_id not in unread:
                member = layout.RESULTS if node_id is None else f"{node_folder(node_id)}/{INPUTS}"
                producer = entry.node_id or "the sources"
                yield Finding("inconsistent", member, f"{entry.path} is not what {producer} gave")
