"""The evidence of one node: its identities, and the files of `nodes/<id>/`."""

import re
from typing import ClassVar, Literal

from evidence.records.canonical import Digest, Fingerprint, Hashed, Record
from evidence.records.environment import Environment
from evidence.records.names import RelativePath
from evidence.records.plan import Behaviour
from evidence.records.values import Arguments

TRACE = "trace.json"
INPUTS = "inputs/index.json"
OUTPUTS = "outputs/index.json"
LOGS = ("stdout.log", "stderr.log")

ADAPTER_VERSIONS = {"shell": (1, 2), "python": (1, 2)}
"""All can be checked and replayed. Keys are made with the last, so earlier ones' entries are not reused."""
OUTPUT_SCHEMA = "evidence-index/1"
BACKEND = "host"

Role = Literal["file", "mate", "companion", "folder", "member", "code"]
"""An artifact starts with a `file` (then perhaps a `mate` and `companion`s) or a `folder` (then the `member`s
and `folder`s in it). `code` is a project file that was read while the pipeline loaded."""


def is_log(name: str) -> bool:
    """Of the last attempt, or of an earlier one."""
    return re.sub(r"^attempt-[0-9]+\.", "", name) in LOGS


class Entry(Record, frozen=True, omit_defaults=True):
    """One file or folder in an index. For an output, this is its output identity."""

    path: RelativePath
    role: Role
    sha256: Digest | None
    """Null for a folder."""
    size: int
    kind: str
    media_type: str
    port: str
    """The producer's port, or the id of the source."""
    node_id: str | None = None
    """The producer; absent for a source."""
    node_fingerprint: Fingerprint | None = None
    origin: RelativePath | None = None
    """For an input or a result: its path in the producer's index, or in the index of sources."""
    executable: bool = False


class Index(Record, frozen=True):
    schema: Literal["evidence-index/1"]
    files: list[Entry]


def index_of(files: list[Entry]) -> Index:
    return Index("evidence-index/1", files)


class Lineage(Hashed, frozen=True):
    """What a node is fed: `[staged path, sha256 or null for a folder, executable]`, sorted by path."""

    domain: ClassVar[str] = "evidence/lineage/1"

    inputs: list[tuple[str, Digest | None, bool]]


class Execution(Hashed, frozen=True):
    """Hashed to give the node fingerprint."""

    domain: ClassVar[str] = "evidence/node/1"

    node_id: str
    parameters: Arguments
    input_lineage: Fingerprint
    behaviour: Behaviour
    adapter: str
    backend: str
    contract_fingerprint: Fingerprint
    policy_fingerprint: Fingerprint


class Proof(Hashed, frozen=True):
    """Hashed to give the cache key."""

    domain: ClassVar[str] = "evidence/key/1"

    node_id: str
    node_fingerprint: Fingerprint
    definition_fingerprint: Fingerprint
    declared_environment_fingerprint: Fingerprint
    input_lineage: Fingerprint
    adapter: str
    adapter_version: int
    output_schema: str
    ports: list[str]
    backend: str
    contract_fingerprint: Fingerprint
    policy_fingerprint: Fingerprint


class Attempt(Record, frozen=True):
    started: str
    """UTC, ISO 8601."""
    duration_ms: int
    exit_code: int | None
    failure: str | None = None
    """Why the attempt does not count; null for a success."""


class Placement(Record, frozen=True):
    """Where a scheduler ran a node."""

    executor: str
    job: str
    cpu: str


class Trace(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One execution of one node. It holds the digests of the other files in its folder."""

    schema: Literal["evidence-trace/1"]
    node_id: str
    step: str
    run: str
    """The run that executed it."""
    status: Literal["succeeded", "failed"]
    key: Fingerprint
    proof: Proof
    execution: Execution
    command: str | None
    """What bash was given; null for a step that ran only Python."""
    attempts: list[Attempt]
    files: dict[RelativePath, Fingerprint]
    observed: Environment | None = None
    """Tools, packages and outside files that only running it revealed. Reuse needs them unchanged."""
    placement: Placement | None = None
