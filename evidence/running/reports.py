"""What a run tells its caller, as it goes and at the end."""

from evidence.records.cache import Decision
from evidence.records.canonical import Digest, Record
from evidence.records.run import RunStatus, Status


class Failure(Record, frozen=True):
    node: str
    message: str
    command: str | None
    log: str
    """The end of it."""
    hint: str | None


class NodeReport(Record, frozen=True, omit_defaults=True):
    status: Status
    reason: str | None = None
    """Why it ran, failed or was skipped."""


class RunReport(Record, frozen=True, kw_only=True):
    run: str
    path: str
    digest: Digest
    status: RunStatus
    current: bool
    """Nothing had changed, so this is the earlier run and no other was written."""
    nodes: dict[str, NodeReport]
    results: list[str]
    """Paths in the project."""
    failures: list[Failure]
    notices: list[str]
    exit_code: int


class Listener:
    """Hears a run's progress, on the thread that called `run`. Override what you need."""

    def notice(self, text: str) -> None: ...

    def started(self, decision: Decision) -> None: ...

    def ended(self, node_id: str, failure: Failure | None) -> None: ...

    def progress(self, settled: int, total: int) -> None: ...
