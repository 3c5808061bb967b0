"""What a diff finds. `--json` prints these records as they are."""

from typing import Literal

from evidence.records.attachments import Verdict
from evidence.records.cache import Reason
from evidence.records.canonical import Digest, Record
from evidence.records.run import Mode, Status

Agreement = Literal["same", "differs", "unknown"]
Conclusion = Literal["same", "different", "incomplete", "unknown"]
"""`incomplete`: nothing differs, but a run did not succeed. `unknown`: a side lacks the outputs' digests."""


class Side(Record, frozen=True):
    run: str
    digest: Digest
    status: str
    mode: Mode
    graph_fingerprint: Digest
    planner_fingerprint: Digest
    execution_fingerprint: Digest


class Change(Record, frozen=True):
    """One ingredient that differs, and every node in which it differs in just this way."""

    field: str
    was: str | None
    now: str | None
    detail: str
    nodes: list[str]


class NodeDiff(Record, frozen=True):
    step: str
    verdict: Verdict | Literal["added", "removed", "unknown"]
    rule: str | None = None
    message: str = ""
    same_key: bool = False
    statuses: tuple[Status, Status] | None = None
    """Given where it failed or was skipped in either run."""


class Row(Record, frozen=True):
    was: str | None
    now: str | None


class Rows(Record, frozen=True):
    """With all three counts at zero, the same rows are in another order."""

    removed: int
    added: int
    changed: int
    heading: str | None
    """The first row, where both sides share it."""
    first: list[Row]


class ResultDiff(Record, frozen=True):
    verdict: Verdict
    rule: str | None
    detail: str
    was: Digest | None
    now: Digest | None
    rows: Rows | None = None


class Diff(Record, frozen=True, kw_only=True):
    verdict: Conclusion
    """On the results or, where the runs have none, on all outputs."""
    a: Side
    b: Side
    layers: dict[str, Agreement]
    first_layer: str | None
    """The first that differs."""
    parameters: list[Reason]
    """Those of the pipeline."""
    changes: list[Change]
    """Causes only: an input that differs because an earlier node's output does is left out."""
    machine: list[Reason]
    """Facts that are in no fingerprint, yet may change a result."""
    nodes: dict[str, NodeDiff]
    results: dict[str, ResultDiff]
