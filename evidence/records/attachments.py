"""What replays and audits found. These are kept beside a run, outside its digest."""

from typing import Literal

from evidence.records.canonical import Digest, Record
from evidence.records.findings import Finding

Verdict = Literal["identical", "equal", "different", "not-compared", "not-run"]
Isolation = Literal["none", "source-protected", "isolated"]
ReplayClass = Literal[
    "equivalent",
    "equivalent-with-drift",
    "equivalent-under-rules",
    "diverged",
    "structural-only",
    "incomplete-evidence",
    "cannot-run",
    "unsupported",
]
MEANINGS: dict[ReplayClass, str] = {
    "equivalent": "identical bytes, in the same declared environment",
    "equivalent-with-drift": "identical bytes, in another declared environment",
    "equivalent-under-rules": "some nodes match only under the rules or declarations named here",
    "diverged": "an output differs or a step failed",
    "structural-only": "the records are intact, but there are no payloads, so nothing was run",
    "incomplete-evidence": "something is missing or corrupt",
    "cannot-run": "the evidence is intact, but this host cannot run it",
    "unsupported": "this version of evidence cannot replay it, so nothing was run",
}


class FileVerdict(Record, frozen=True):
    path: str
    verdict: Verdict
    rule: str | None = None
    detail: str = ""
    """The first differing record, or why the file was not compared."""
    recorded: Digest | None = None
    replayed: Digest | None = None


class NodeVerdict(Record, frozen=True):
    verdict: Verdict
    rule: str | None = None
    message: str = ""
    files: list[FileVerdict] = []


class Drift(Record, frozen=True):
    field: str
    was: str | None
    now: str | None
    declared: bool
    """Part of a declared environment, as against an ambient fact."""


class Replay(Record, frozen=True, kw_only=True, rename={"replay_class": "class"}):
    """`attachments/replay-<id>.json`"""

    schema: Literal["evidence-replay/1"]
    id: str
    finished: str
    run: str | None
    run_digest: Digest | None
    graph_fingerprint: Digest | None
    """These three are null when the run could not be read."""
    replay_class: ReplayClass
    scope: Literal["full", "partial"]
    isolation: Isolation
    drift: list[Drift] = []
    nodes: dict[str, NodeVerdict] = {}
    findings: list[Finding] = []
    """Why nothing was run."""
    remarks: list[str] = []
    """Such as what came from outside the bundle."""
    first_diverged: str | None = None
    """The earliest node that differs or fails; none of those that it depends on does."""


class NodeAudit(Record, frozen=True):
    verdict: Literal["deterministic", "reproducible", "not reproducible"]
    message: str
    remark: str | None = None
    """What a run at another seed showed."""


class Audit(Record, frozen=True, kw_only=True):
    """`attachments/audit-<id>.json`"""

    schema: Literal["evidence-audit/1"]
    id: str
    finished: str
    run: str
    run_digest: Digest
    nodes: dict[str, NodeAudit]
