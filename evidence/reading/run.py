"""A run's records, each checked against the hash chain as it is read."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, TypeVar, get_args

from evidence.errors import Refused, UsageError, did_you_mean
from evidence.reading.reader import Reader
from evidence.records import run as layout
from evidence.records.attachments import Audit, Replay
from evidence.records.cache import Decision, Decisions
from evidence.records.canonical import Digest, Record, decode, digest_of, fingerprint
from evidence.records.environment import Environment
from evidence.records.findings import Finding
from evidence.records.node import INPUTS, OUTPUTS, TRACE, Entry, Index, Trace
from evidence.records.plan import GraphFile, PipelineNotes, Plan, PlanFile, Step, node_values
from evidence.records.run import Manifest, NodeSummary, Provenance, node_folder
from evidence.records.values import is_well_formed

R = TypeVar("R", bound=Record)


class _Versioned(Record, frozen=True):
    schema: Any = None


def refuse(code: str, subject: str, message: str) -> Refused:
    return Refused([Finding(code, subject, message)])


def parse(data: bytes, record_type: type[R], subject: str) -> R:
    """Decode a file that names its schema, telling an unknown version from damage."""
    try:
        return decode(data, record_type)
    except ValueError as error:
        problem = str(error)
    (known,) = get_args(record_type.__annotations__["schema"])
    try:
        schema = decode(data, _Versioned).schema
    except ValueError:
        schema = None
    if isinstance(schema, str) and schema != known:
        message = f"has schema {schema[:80]!r}; this version of evidence reads {known!r}"
        raise refuse("unsupported", subject, message)
    raise refuse("malformed", subject, f"is not a valid record: {problem}")


def _manifest(reader: Reader) -> tuple[Digest, Manifest]:
    data = reader.read(layout.MANIFEST)
    if data is None:
        message = "is missing: the run is unfinished, or it was removed"
        fix = "let it finish or run again, or name another run; `evidence runs` lists them"
        raise Refused([Finding("unfinished", layout.MANIFEST, message)], fix)
    return digest_of(data), parse(data, Manifest, layout.MANIFEST)


class Run:
    """Gives out only records that the run digest vouches for, and raises `Refused` for any other."""

    def __init__(self, reader: Reader, opened: "Run | None" = None) -> None:
        """If this run is `opened` already, through whatever reader, its manifest is not read again."""
        self.reader = reader
        self.digest: Digest
        self.manifest: Manifest
        self.digest, self.manifest = (opened.digest, opened.manifest) if opened else _manifest(reader)
        self.id = self.manifest.run

    @property
    def has_nodes(self) -> bool:
        """Whether the nodes' records, the results' index and the decisions came with it."""
        return self.reader.mode != "without-artifacts"

    def read(self, member: str, expected: Digest | None) -> bytes:
        if expected is None:
            raise refuse("inconsistent", member, "is required, but no record holds its digest")
        data = self.reader.read(member)
        if data is None:
            raise refuse("missing", member, "is missing")
        if digest_of(data) != expected:
            raise refuse("altered", member, "does not match its recorded digest")
        return data

    def _top(self, member: str, record_type: type[R]) -> R:
        return parse(self.read(member, self.manifest.files.get(member)), record_type, member)

    @cached_property
    def provenance(self) -> Provenance:
        return self._top(layout.PROVENANCE, Provenance)

    @cached_property
    def graph_fingerprints(self) -> set[Digest]:
        """The one that the snapshot states, and the one that its graph hashes to."""
        file = self._top(layout.GRAPH, GraphFile)
        return {file.graph_fingerprint, fingerprint(file.graph)}

    @cached_property
    def plan_file(self) -> PlanFile:
        file = self._top(layout.PLAN, PlanFile)
        values = [value for _, value in (*file.plan.results, *file.notes.parameters)] + file.plan.branches
        values += [value for node in file.plan.nodes for value in node_values(node)]
        if not all(map(is_well_formed, values)):
            raise refuse("malformed", layout.PLAN, "holds a value that is not validly tagged")
        steps = {step.definition.name for step in file.plan.steps}
        used = {node.step for node in file.plan.nodes} | {node.step for node in self.manifest.nodes.values()}
        if not used <= steps <= file.notes.steps.keys():
            raise refuse("inconsistent", layout.PLAN, "does not define every step of the run")
        return file

    @property
    def plan(self) -> Plan:
        return self.plan_file.plan

    @property
    def notes(self) -> PipelineNotes:
        return self.plan_file.notes

    @cached_property
    def steps(self) -> dict[str, Step]:
        return {step.definition.name: step for step in self.plan.steps}

    @cached_property
    def results(self) -> list[Entry]:
        """By the project path that each was put at."""
        return self._top(layout.RESULTS, Index).files

    @cached_property
    def sources(self) -> list[Entry]:
        """Every source file and, with the role `code`, every project file that loading the pipeline read."""
        return self._top(layout.SOURCES, Index).files

    @property
    def code(self) -> list[Entry]:
        return [entry for entry in self.sources if entry.role == "code"]

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        return {decision.node: decision for decision in self._top(layout.DECISIONS, Decisions).nodes}

    def node(self, node_id: str) -> NodeSummary:
        """Look up an id that a user typed."""
        if node_id not in self.manifest.nodes:
            raise UsageError(
                f"run {self.id} has no node {node_id!r}", did_you_mean(node_id, self.manifest.nodes)
            )
        return self.manifest.nodes[node_id]

    def traced(self) -> list[str]:
        """The ids of the nodes that have evidence: all but the skipped."""
        return [node_id for node_id, node in self.manifest.nodes.items() if node.status != "skipped"]

    def recorded(self, part: Collection[str] | None = None) -> list[str]:
        """Those among them whose records came with the run: all, or the ones in `part`."""
        traced = self.traced() if self.has_nodes else []
        return traced if part is None else [node_id for node_id in traced if node_id in part]

    def trace(self, node_id: str) -> Trace:
        member = f"{node_folder(node_id)}/{TRACE}"
        trace = parse(self.read(member, self.node(node_id).trace), Trace, member)
        if not all(is_well_formed(value) for _, value in trace.execution.parameters):
            raise refuse("malformed", member, "holds a value that is not validly tagged")
        return trace

    def node_file(self, trace: Trace, name: str) -> bytes:
        """One of `trace.files`, such as a log."""
        return self.read(f"{node_folder(trace.node_id)}/{name}", trace.files.get(name))

    def inputs(self, trace: Trace) -> list[Entry]:
        return self._index(trace, INPUTS)

    def outputs(self, trace: Trace) -> list[Entry]:
        return self._index(trace, OUTPUTS)

    def _index(self, trace: Trace, name: str) -> list[Entry]:
        member = f"{node_folder(trace.node_id)}/{name}"
        return parse(self.read(member, trace.files.get(name)), Index, member).files

    def environment(self, trace: Trace) -> Environment:
        found = self.provenance.environments.get(trace.proof.declared_environment_fingerprint)
        if found is None:
            raise refuse("inconsistent", layout.PROVENANCE, f"lacks the environment of {trace.node_id}")
        return found

    def payload(self, entry: Entry) -> bytes | None:
        """A small payload, whole and checked; None if it is not here."""
        file = self.reader.open_payload(entry.sha256) if entry.sha256 else None
        if file is None:
            return None
        with file:
            data = file.read(entry.size + 1)
        if digest_of(data) != entry.sha256:
            raise refuse("altered", entry.path, "does not match its recorded digest")
        return data

    def audits(self) -> list[Audit]:
        """Those on record for this very run, oldest first."""
        return [audit for audit in self._attached("audit", Audit) if audit.run_digest == self.digest]

    def replays(self) -> list[Replay]:
        return [replay for replay in self._attached("replay", Replay) if replay.run_digest == self.digest]

    def _attached(self, kind: str, record_type: type[R]) -> Iterator[R]:
        for member in sorted(self.reader.attachments()):
            if member.startswith(f"{layout.ATTACHMENTS}{kind}-"):
                yield parse(self.reader.read(member) or b"", record_type, member)
