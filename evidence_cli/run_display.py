"""A run on the terminal: a live display where there is one, plain lines elsewhere."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from textwrap import indent

from evidence.planning.accounts import one_line
from evidence.progress import Progress
from evidence.records.cache import Decision
from evidence.running.reports import Failure, Listener, RunReport
from evidence.wording import clipped, count, listing
from evidence_cli.terminal import note, progress_bar

_LONGEST_COMMAND = 2000
_ENDINGS = {"succeeded": "succeeded", "failed": "failed", "interrupted": "was interrupted"}


class _Display(Listener):
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bar: Progress | None = None
        self._running: dict[str, Decision] = {}
        self._counts = (0, 0)

    def notice(self, text: str) -> None:
        note(f"note: {text}")

    def started(self, decision: Decision) -> None:
        self._running[decision.node] = decision
        self._bar = self._bar or self._stack.enter_context(progress_bar())
        self.progress(*self._counts)

    def ended(self, node_id: str, failure: Failure | None) -> None:
        decision = self._running.pop(node_id)
        line = (
            f"failed  {node_id}: {failure.message}"
            if failure
            else f"ran     {node_id}  ({one_line(decision)})"
        )
        note(line)

    def progress(self, settled: int, total: int) -> None:
        self._counts = settled, total
        if self._bar:
            self._bar(listing(list(self._running), 3), settled, total)


@contextmanager
def run_display() -> Iterator[Listener]:
    with ExitStack() as stack:
        yield _Display(stack)


def show_failures(report: RunReport) -> None:
    for failure in report.failures if report.status != "interrupted" else ():
        note(f"\n{failure.node} failed: {failure.message}")
        if command := failure.command:
            note("  command:\n" + indent(clipped(command, _LONGEST_COMMAND), "    "))
        if failure.log:
            note("  end of its log:\n" + indent(failure.log, "    "))
        if failure.hint:
            note(f"  hint: {failure.hint}")


def summary(report: RunReport) -> Iterator[str]:
    statuses = Counter(node.status for node in report.nodes.values())
    tally = ", ".join(f"{statuses[s]:,} {s}" for s in ("ran", "reused", "failed", "skipped") if statuses[s])
    state = "is current; nothing was executed" if report.current else _ENDINGS[report.status]
    yield f"Run {report.run} {state} ({tally or count(0, 'node')})."
    if report.results:
        yield f"  results  {listing(report.results)}"
    if report.status != "succeeded":
        yield "  Results that this run did not reach are left as they were. Finished nodes will be reused."
    yield f"  digest   {report.digest}"
