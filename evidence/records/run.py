"""The files at the top of a run's folder."""

from typing import ClassVar, Literal

from evidence.records.canonical import Digest, Fingerprint, Hashed, Record
from evidence.records.environment import Contract, Environment, Origin, Policy
from evidence.records.names import RelativePath, portable_name

MANIFEST = "manifest.json"
PROVENANCE = "provenance.json"
GRAPH = "graph.snapshot.json"
PLAN = "plan.json"
RESULTS = "outputs/index.json"
SOURCES = "sources/index.json"
DECISIONS = "decisions.json"
RUN_FILES = (PROVENANCE, GRAPH, PLAN, RESULTS, SOURCES, DECISIONS)
STRUCTURE_FILES = (PROVENANCE, GRAPH, PLAN, SOURCES)
"""What still travels with the manifest when the nodes' evidence is left out."""
ATTACHMENTS = "attachments/"
"""Later audits and replays. They name the run's digest; the run does not name them."""

IMPORTED = "imported.json"

Mode = Literal["with-files", "manifest-only", "without-artifacts"]
RunStatus = Literal["succeeded", "failed", "interrupted"]
Status = Literal["ran", "reused", "failed", "skipped"]


def node_folder(node_id: str) -> str:
    return f"nodes/{portable_name(node_id)}"


class NodeSummary(Record, frozen=True, omit_defaults=True):
    status: Status
    step: str
    key: Digest | None = None
    node_fingerprint: Fingerprint | None = None
    trace: Digest | None = None
    """These three are absent exactly when the node was skipped."""
    digests: Literal["recomputed", "remembered"] | None = None
    """What backed a reuse."""
    dropped: bool = False
    """Its outputs' bytes were let go on purpose (`keep=False`)."""
    reason: str | None = None
    """Why it failed or was skipped."""


class RunExecution(Hashed, frozen=True):
    """Hashed to give the run's execution fingerprint: `[node id, node fingerprint or null]`, sorted by id."""

    domain: ClassVar[str] = "evidence/execution/1"

    nodes: list[tuple[str, Digest | None]]


class Manifest(Record, frozen=True, kw_only=True):
    """Written last. Its SHA-256 is the run digest, and its digests reach every other file of the run."""

    schema: Literal["evidence-run/1"]
    run: str
    status: RunStatus
    started: str
    finished: str
    graph_fingerprint: Fingerprint
    planner_fingerprint: Fingerprint
    execution_fingerprint: Fingerprint
    files: dict[RelativePath, Digest]
    nodes: dict[str, NodeSummary]
    """The plan's nodes, with each fan-out replaced by the nodes that it came to stand for."""


class Git(Record, frozen=True):
    commit: str | None
    dirty: bool
    remote: str | None


class Ambient(Record, frozen=True, kw_only=True):
    """Facts of the machine that are in no fingerprint, yet may change a result."""

    os: str
    kernel: str
    machine: str
    libc: str
    cpu: str
    cpu_features: list[str]
    python: str
    bash: str


class Provenance(Record, frozen=True, kw_only=True):
    schema: Literal["evidence-provenance/1"]
    product: str
    version: str
    invocation: list[str]
    executor: str
    ambient: Ambient
    git: Git | None
    planner_fingerprint: Fingerprint
    execution_fingerprint: Fingerprint
    contract: Contract
    policy: Policy
    environments: dict[Digest, Environment]
    """By declared environment fingerprint."""
    origins: dict[str, Origin]
    """By tool name."""


class Imported(Record, frozen=True, kw_only=True):
    """`imported.json`, beside a run that came from a bundle: what that bundle left out on purpose."""

    schema: Literal["evidence-imported/1"]
    mode: Mode
    left_out: dict[Digest, str]
