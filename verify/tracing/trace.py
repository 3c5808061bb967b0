"""`evidence trace`: where a file came from, by its content alone."""

import os
from collections.abc import Collection, Sequence

from evidence.errors import UsageError
from evidence.reading.run import Run
from evidence.records.canonical import Digest, Record
from evidence.records.node import Entry
from evidence.records.values import show
from verify.facts import environments_of, packages_in, programs_in, settings_of
from verify.intact import open_intact
from verify.tracing.history import makers_of
from verify.tracing.standing import Candidate, Judge, Standing, forms_of


class Input(Record, frozen=True):
    path: str
    sha256: Digest | None
    node: str | None
    """Null for a source."""


class Maker(Record, frozen=True, kw_only=True):
    step: str
    code: str
    """`file:line`"""
    definition_fingerprint: Digest
    command: str | None
    seed: str | None
    parameters: dict[str, str]
    programs: list[str]
    packages: list[str]
    inputs: list[Input]
    after: list[str]
    """The nodes that fed it, or that decided its branch or fan-out."""


class Part(Record, frozen=True):
    run: str
    verified: int
    nodes: int
    """So many of this run's nodes were verified, of so many that it executed or reused."""


class Tracing(Record, frozen=True, kw_only=True):
    file: str
    against: str
    """The run by which it is current or not."""
    project_checked: bool
    standing: Standing
    also: list[str] = []
    """Other files of its run that have the same bytes."""
    nodes: dict[str, Maker] = {}
    """The node that made it, and then all that led to that one."""
    sources: list[Input] = []
    partly_verified: list[Part] = []
    """The runs of which only the part that this answer rests on was verified."""


def trace(file: str, ref: str | None = None, *, store: str | None = None) -> Tracing:
    """Look in the latest run, or in the run or bundle `ref`, and then in the other runs of its store."""
    if not os.path.isfile(file):
        problem = "is a folder" if os.path.isdir(file) else "is not a file"
        raise UsageError(f"{file} {problem}", "give one file; for a run or a bundle, use `evidence show`")
    forms = forms_of(file)
    with open_intact(ref, store, about=lambda run: makers_of(run, forms)) as (reference, verification):
        judge = Judge(reference, is_latest=ref is None, part=verification.part)
        ((standing, sighting),) = judge.judge([Candidate(file, file, forms)])
        nodes, also = {}, []
        parts: dict[Run, Collection[str] | None] = {reference: verification.part}
        if sighting:
            run, (entry, *others), part = sighting
            parts[run] = part
            flow = judge.flow(run)
            lineage = flow.lineage(entry.node_id) if entry.node_id else []
            nodes = {node_id: _maker(run, node_id, flow.upstream(node_id).feeders) for node_id in lineage}
            also = [f"{e.path} ({e.node_id or 'a source'})" for e in others]
        sources = {each.path: each for maker in nodes.values() for each in maker.inputs if not each.node}
        return Tracing(
            file=file,
            against=reference.id,
            project_checked=judge.looks_at_project,
            standing=standing,
            also=also,
            nodes=nodes,
            sources=list(sources.values()),
            partly_verified=[Part(r.id, len(p), len(r.traced())) for r, p in parts.items() if p is not None],
        )


def _maker(run: Run, node_id: str, feeders: Sequence[str]) -> Maker:
    record = run.trace(node_id)
    notes, environments = run.notes.steps[record.step], environments_of(run, record)
    seed, others = settings_of(run, record)
    return Maker(
        step=record.step,
        code=f"{notes.file}:{notes.line}",
        definition_fingerprint=record.proof.definition_fingerprint,
        command=record.command,
        seed=seed,
        parameters={name: show(value) for name, value in others},
        programs=programs_in(environments),
        packages=packages_in(environments),
        inputs=[_input(entry) for entry in run.inputs(record) if entry.sha256],
        after=list(feeders),
    )


def _input(entry: Entry) -> Input:
    return Input(entry.origin or entry.path, entry.sha256, entry.node_id)
