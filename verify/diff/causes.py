"""The ingredients that differ between two runs, each said once however many nodes it touches."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from msgspec.structs import asdict

from evidence.definition.excerpt import source_diff
from evidence.planning import differences as compare
from evidence.reading.run import Run
from evidence.records.cache import Reason
from evidence.records.environment import Environment
from evidence.records.plan import Node, Part
from evidence.records.values import Value, references, show
from verify.diff.files import blaming
from verify.diff.report import Change

LARGEST_CODE = 4 << 20
"""Bytes in a file of code for which the changed lines are shown."""


def pipeline_parameters(a: Run, b: Run) -> list[Reason]:
    return list(compare.parameter_differences(a.notes.parameters, b.notes.parameters))


def machine_differences(a: Run, b: Run) -> list[Reason]:
    was, now = (asdict(run.provenance.ambient) for run in (a, b))
    old, new = (set(side.pop("cpu_features")) for side in (was, now))
    was["cpu features"], now["cpu features"] = (
        " ".join(sorted(only)) or None for only in (old - new, new - old)
    )
    return [Reason(fact, was[fact], now[fact]) for fact in was if was[fact] != now[fact]]


class Causes:
    """For two runs whose records have been checked, as far as they are asked about."""

    def __init__(self, a: Run, b: Run) -> None:
        self._runs = a, b
        self._planned = [{node.id: node for node in run.plan.nodes} for run in (a, b)]
        self._shared = self._planned[0].keys() & self._planned[1].keys()
        self._traced = set(a.recorded()) & set(b.recorded())
        self._excerpt = cache(self._source_diff)
        self._executed = cache(lambda node_id: list(self._as_executed(node_id)))

    def changes(self, among: Collection[str] | None = None) -> list[Change]:
        """In all nodes, or in these."""
        touched: dict[Reason, list[str]] = defaultdict(list)
        for node_id, reason in self._reasons(among):
            touched[reason] += [node_id] if node_id else []
        return [
            Change(r.field, r.was, r.now, r.detail, list(dict.fromkeys(ids))) for r, ids in touched.items()
        ]

    def _reasons(self, among: Collection[str] | None) -> Iterator[tuple[str | None, Reason]]:
        traced, shared = (
            ids if among is None else ids.intersection(among) for ids in (self._traced, self._shared)
        )
        has_traces = all(run.has_nodes for run in self._runs)
        said = set()
        for node_id in sorted(traced):
            for reason in self._executed(node_id):
                said.add((node_id, reason.field))
                yield node_id, reason
        for node_id in sorted(shared):
            was, now = (planned[node_id] for planned in self._planned)
            yield from ((node_id, r) for r in self._rewired(was, now) if (node_id, r.field) not in said)
            if node_id not in traced and not (has_traces and now.fan_out):
                yield from ((node_id, reason) for reason in self._as_planned(was, now))
        if not has_traces:
            yield from ((None, reason) for reason in self._run_wide())

    def _as_executed(self, node_id: str) -> Iterator[Reason]:
        runs = self._runs
        if runs[0].node(node_id).trace == runs[1].node(node_id).trace:
            return
        was, now = (compare.ingredients_of(run, node_id) for run in runs)
        yield from (reason for reason in compare.differences(was, now, self._excerpt) if not reason.node)
        yield from compare.environment_differences(
            *(run.trace(node_id).observed or Environment() for run in runs)
        )

    def _rewired(self, was: Node, now: Node) -> Iterator[Reason]:
        """A parameter that takes from another node than before, where both runs have both nodes."""
        old = dict(was.arguments)
        for name, value in now.arguments:
            if name in old and old[name] != value and self._taken(old[name]) != self._taken(value):
                before, after = (", ".join(self._taken(side)) or show(side) for side in (old[name], value))
                yield Reason(name, before[:200], after[:200])

    def _taken(self, value: Value) -> list[str]:
        outputs = (reference for reference in references(value) if reference[0] != "source")
        return [f"{reference[1]} ({reference[2]})" for reference in outputs if reference[1] in self._shared]

    def _as_planned(self, was: Node, now: Node) -> Iterator[Reason]:
        old, new = ([pair for pair in node.arguments if not _takes_outputs(pair[1])] for node in (was, now))
        yield from compare.parameter_differences(old, new)
        steps = self._runs[0].steps[was.step], self._runs[1].steps[now.step]
        if steps[0] != steps[1]:
            yield from compare.step_differences(*steps, self._excerpt)

    def _run_wide(self) -> Iterator[Reason]:
        """Without the nodes' records, sources and tools are known only for the run as a whole."""
        runs = self._runs
        yield from compare.input_differences(*([e for e in run.sources if e.role != "code"] for run in runs))
        yield from compare.environment_differences(*map(_whole_environment, runs))

    def _source_diff(self, part: Part) -> str:
        path = part.name if part.kind == "module" else part.name.rpartition(":")[0]
        was, now = (_code(run, path) for run in self._runs)
        return "" if was is None or now is None else source_diff(part, was, now)


def _code(run: Run, path: str) -> bytes | None:
    entry = next((entry for entry in run.code if entry.path == path), None)
    with blaming(f"run {run.id}"):
        return run.payload(entry) if entry and entry.size <= LARGEST_CODE else None


def _takes_outputs(value: Value) -> bool:
    return any(reference[0] != "source" for reference in references(value))


def _whole_environment(run: Run) -> Environment:
    every = run.provenance.environments.values()
    return Environment(
        tools=sorted((tool for each in every for tool in each.tools), key=repr),
        packages=sorted((package for each in every for package in each.packages), key=repr),
        variables=sorted((variable for each in every for variable in each.variables), key=repr),
        files=sorted((file for each in every for file in each.files), key=repr),
        python=max((each.python for each in every if each.python), default=None),
    )
