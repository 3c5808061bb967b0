"""Opening two runs, checking them, and drawing the conclusion."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import NamedTuple

from evidence.errors import Refused, UsageError
from evidence.reading.checks import check_records
from evidence.reading.payloads import payloads
from evidence.reading.run import Run, refuse
from evidence.records.canonical import Digest, digest_of, encode
from evidence.records.node import index_of
from evidence.records.run import MANIFEST, RESULTS
from evidence.store.runs import Runs
from evidence.store.store import Store
from verify.diff.causes import Causes, machine_differences, pipeline_parameters
from verify.diff.files import Opened, blaming
from verify.diff.outputs import Outputs
from verify.diff.report import Agreement, Conclusion, Diff, NodeDiff, ResultDiff, Side
from verify.opening import open_run
from verify.remembering import RememberingRun

_NO_RESULTS = digest_of(encode(index_of([])))


def diff(a: str | None = None, b: str | None = None, store: str | None = None) -> Diff:
    """Compare two runs or bundles. `b` defaults to the latest run, and `a` to the one before that.

    Raises `Refused` for a damaged record, result or compared file.
    """
    if a is None or b is None:
        runs = Store.find(store).runs
        b = runs.resolve(b)
        a = a or _previous(runs, b)
    checked = _checked(a, store), _checked(b, store)
    with ExitStack() as cleanup:
        was, now = (_opened(each, store, cleanup) for each in checked)
        changes = Causes(was.run, now.run).changes()
        for side in (was, now):
            if side.run.has_nodes:
                side.check([entry for entry in side.run.results if entry.node_id])
        outputs = Outputs(was, now)
        nodes = outputs.nodes()
        results = outputs.results() if was.run.has_nodes and now.run.has_nodes else None
        layers = _layers(was.run, now.run, nodes)
        return Diff(
            verdict=_conclusion(was.run, now.run, nodes, results),
            a=_side(was.run),
            b=_side(now.run),
            layers=layers,
            first_layer=next((layer for layer, found in layers.items() if found == "differs"), None),
            parameters=pipeline_parameters(was.run, now.run),
            changes=changes,
            machine=machine_differences(was.run, now.run),
            nodes=nodes,
            results=results or {},
        )


def _previous(runs: Runs, run_id: str) -> str:
    """Unfinished runs are passed over: they have nothing to compare."""
    ids = [
        other for other in runs.ids() if other < run_id and os.path.lexists(f"{runs.path(other)}/{MANIFEST}")
    ]
    if not ids:
        raise UsageError("there is no earlier run to compare with", "name two runs or bundles")
    return ids[-1]


class _Checked(NamedTuple):
    """Little of a run is kept from its check, so that two large ones are never in memory at once."""

    ref: str
    digest: Digest
    absences: dict[Digest, str | None]


def _checked(ref: str, store: str | None) -> _Checked:
    with blaming(ref), open_run(ref, store) as opened:
        run = RememberingRun(opened.reader, opened)
        if findings := list(check_records(run)):
            raise Refused(findings)
        return _Checked(ref, run.digest, {digest: each.absence for digest, each in payloads(run).items()})


def _opened(checked: _Checked, store: str | None, cleanup: ExitStack) -> Opened:
    with blaming(checked.ref):
        opened = cleanup.enter_context(open_run(checked.ref, store))
        if opened.digest != checked.digest:
            raise refuse("altered", MANIFEST, "changed while it was being read")
    run = RememberingRun(opened.reader, opened)
    run.forget()
    scratch = cleanup.enter_context(TemporaryDirectory(prefix="evidence-"))
    return Opened(checked.ref, run, checked.absences, scratch)


def _side(run: Run) -> Side:
    manifest = run.manifest
    fingerprints = manifest.graph_fingerprint, manifest.planner_fingerprint, manifest.execution_fingerprint
    return Side(run.id, run.digest, manifest.status, run.reader.mode, *fingerprints)


def _layers(a: Run, b: Run, nodes: Mapping[str, NodeDiff]) -> dict[str, Agreement]:
    def identities(run: Run) -> dict[str, object]:
        return {
            "graph": run.manifest.graph_fingerprint,
            "plan": run.manifest.planner_fingerprint,
            "execution": run.manifest.execution_fingerprint,
            "environment": run.provenance.environments.keys(),
            "cache keys": {node_id: node.key for node_id, node in run.manifest.nodes.items()},
        }

    was, now = identities(a), identities(b)
    layers: dict[str, Agreement] = {name: "same" if was[name] == now[name] else "differs" for name in was}
    verdicts = {node.verdict for node in nodes.values()} - {"identical", "not-run"}
    layers["outputs"] = "differs" if verdicts - {"unknown"} else "unknown" if verdicts else "same"
    return layers


def _conclusion(
    a: Run, b: Run, nodes: Mapping[str, NodeDiff], results: Mapping[str, ResultDiff] | None
) -> Conclusion:
    verdicts: set[str]
    if results:
        verdicts = {result.verdict for result in results.values()}
    elif results is None and (a.plan.results or b.plan.results):
        # The index of results is not here, but the manifest holds its digest.
        is_same = a.manifest.files[RESULTS] == b.manifest.files[RESULTS] != _NO_RESULTS
        verdicts = {"identical" if is_same else "unknown"}
    else:
        verdicts = {node.verdict for node in nodes.values()}
    if verdicts & {"different", "added", "removed"}:
        return "different"
    if {a.manifest.status, b.manifest.status} != {"succeeded"}:
        return "incomplete"
    return "unknown" if "unknown" in verdicts else "same"
