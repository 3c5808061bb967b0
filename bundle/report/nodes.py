"""Each node's evidence as data. The page's script draws one at a time, so 10,000 cost it nothing."""

import ast
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from bundle.leaks import search_for
from bundle.methods.english import naturally
from bundle.outline import Stage
from evidence.reading.run import Run
from evidence.records.attachments import NodeVerdict
from evidence.records.canonical import Digest, Record
from evidence.records.node import LOGS, Entry, Trace
from evidence.records.values import show
from verify.facts import duration_ms, environments_of, packages_in, programs_in, settings_of

MOST_FILES = 200
"""Inputs, or outputs, of one node."""
LONGEST_TEXT = 4000
LARGEST_CODE = 1 << 20
LOG_TAIL = 16 << 10
ALL_LOGS = 4 << 20
"""Bytes. Nodes share these equally, but one that failed always gets its whole tail."""

File = tuple[str, int, Digest | None, str | None]
"""Path, size, digest and, for an input, the node that made it."""


class Software(Record, frozen=True):
    programs: list[str]
    packages: list[str]


class Node(Record, frozen=True, omit_defaults=True):
    id: str
    step: str
    status: str
    reason: str | None = None
    verdict: str | None = None
    difference: str | None = None
    run: str | None = None
    """Where another run than this one executed it."""
    ms: int | None = None
    command: str | None = None
    seed: str | None = None
    parameters: list[tuple[str, str]] = []
    software: int | None = None
    inputs: list[File] = []
    outputs: list[File] = []
    unlisted: tuple[int, int] | None = None
    """How many more inputs and outputs there are."""
    logs: list[tuple[str, str, bool]] = []
    """Name, text, and whether that is only its end."""
    key: Digest | None = None


class Step(Record, frozen=True):
    code: str
    threads: int
    source: str | None
    """Of a Python step, where the evidence carries its file."""


def nodes_json(run: Run, stages: Sequence[Stage], verdicts: Mapping[str, NodeVerdict]) -> Iterator[bytes]:
    """In pieces, since it is most of a large page: its `nodes`, `steps` and `software`."""
    reader = _NodeReader(run, verdicts)
    ids = (node_id for stage in stages for node_id in sorted(stage.nodes, key=naturally))
    yield b'{"nodes":['
    for position, node_id in enumerate(ids):
        yield (b"," if position else b"") + _for_script(reader.node(node_id))
    notes, sources = run.notes.steps, dict(_python_sources(run))
    steps = [
        (name, Step(f"{notes[name].file}:{notes[name].line}", step.behaviour.threads, sources.get(name)))
        for name, step in run.steps.items()
    ]
    yield b'],"steps":%b,"software":%b}' % (_for_script(steps), _for_script(reader.software))


def _for_script(value: object) -> bytes:
    """JSON that is safe inside a `<script>` element: it holds no `<`."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def _python_sources(run: Run) -> Iterator[tuple[str, str]]:
    """Parsed, never run."""
    secrets_in = search_for(run).secrets_in
    for entry in run.code:
        notes = run.notes.steps.items()
        steps = {each.line: name for name, each in notes if each.function and each.file == entry.path}
        if not steps or entry.size > LARGEST_CODE or (data := run.payload(entry)) is None:
            continue
        lines = data.splitlines()
        try:
            tree = ast.parse(data)
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # written for another Python
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                if first in steps:
                    source = b"\n".join(lines[first - 1 : node.end_lineno])
                    if not secrets_in(source):
                        yield steps[first], _clipped(source.decode(errors="replace"))


class _NodeReader:
    def __init__(self, run: Run, verdicts: Mapping[str, NodeVerdict]) -> None:
        self.software: list[Software] = []
        self._run, self._verdicts = run, verdicts
        self._positions: dict[tuple[Digest, bytes], int] = {}
        self._traced = set(run.recorded())
        logs = sum(name in run.trace(node_id).files for node_id in self._traced for name in LOGS)
        self._log_share = min(LOG_TAIL, ALL_LOGS // max(logs, 1))

    def node(self, node_id: str) -> Node:
        run, summary, verdict = self._run, self._run.manifest.nodes[node_id], self._verdicts.get(node_id)
        if node_id not in self._traced:
            return Node(node_id, summary.step, summary.status, summary.reason)
        trace = run.trace(node_id)
        seed, others = settings_of(run, trace)
        inputs, outputs = run.inputs(trace), run.outputs(trace)
        unlisted = max(0, len(inputs) - MOST_FILES), max(0, len(outputs) - MOST_FILES)
        return Node(
            id=node_id,
            step=summary.step,
            status=summary.status,
            reason=summary.reason or ("its outputs were not kept" if summary.dropped else None),
            verdict=verdict.verdict if verdict else None,
            difference=(verdict.message or verdict.rule) if verdict else None,
            run=None if trace.run == run.id else trace.run,
            ms=duration_ms(trace),
            command=trace.command and _clipped(trace.command),
            seed=seed,
            parameters=[(name, _clipped(show(value))) for name, value in others],
            software=self._software(trace),
            inputs=[_file(entry, entry.node_id) for entry in inputs[:MOST_FILES]],
            outputs=[_file(entry, None) for entry in outputs[:MOST_FILES]],
            unlisted=unlisted if any(unlisted) else None,
            logs=[self._log(trace, name) for name in LOGS if name in trace.files],
            key=trace.key,
        )

    def _software(self, trace: Trace) -> int:
        key = trace.proof.declared_environment_fingerprint, msgspec.json.encode(trace.observed)
        if key not in self._positions:
            environments = environments_of(self._run, trace)
            self._positions[key] = len(self.software)
            self.software.append(Software(programs_in(environments), packages_in(environments)))
        return self._positions[key]

    def _log(self, trace: Trace, name: str) -> tuple[str, str, bool]:
        data = self._run.node_file(trace, name)
        room = LOG_TAIL if trace.status == "failed" else self._log_share
        return name, data[max(0, len(data) - room) :].decode(errors="replace"), len(data) > room


def _file(entry: Entry, producer: str | None) -> File:
    return entry.origin or entry.path, entry.size, entry.sha256, producer


def _clipped(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}… (cut short here)"
