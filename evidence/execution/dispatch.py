"""Hands jobs to an executor in order of priority, and tries failed ones again."""

import heapq
from collections.abc import Callable, Iterator
from itertools import count

from msgspec.structs import replace

from evidence.execution.executors import Executor
from evidence.execution.job import Job, Outcome


class Dispatcher:
    def __init__(self, executor: Executor, on_start: Callable[[Job], None] = lambda job: None) -> None:
        self.executor = executor
        self.running: dict[str, int] = {}
        """The priority of each node that is with the executor."""
        self._on_start = on_start
        self._queue: list[tuple[int, int, Job]] = []
        self._arrivals = count()
        self._earlier: dict[str, Outcome] = {}

    def __len__(self) -> int:
        """How many jobs are waiting or running."""
        return len(self._queue) + len(self.running)

    def add(self, job: Job, priority: int = 0) -> None:
        """Lower goes first. A node may be here only once at a time."""
        heapq.heappush(self._queue, (priority, next(self._arrivals), job))

    def withdraw_waiting(self) -> list[Job]:
        """Take back the jobs that have not begun."""
        waiting = [job for *_, job in self._queue if job.node_id not in self._earlier]
        self._queue = sorted(item for item in self._queue if item[2].node_id in self._earlier)
        for job in self.executor.withdraw(self.running.keys() - self._earlier.keys()):
            del self.running[job.node_id]
            waiting.append(job)
        return waiting

    def start(self, may_start: Callable[[Job], bool]) -> None:
        """Start what fits and is allowed, in order."""
        while self._queue and self.executor.has_room(job := self._queue[0][2]):
            if not may_start(job):
                break
            self.running[job.node_id] = heapq.heappop(self._queue)[0]
            if job.node_id not in self._earlier:
                self._on_start(job)
            self.executor.submit(job)

    def advance(self, may_start: Callable[[Job], bool] = lambda job: True) -> Iterator[tuple[Job, Outcome]]:
        """Start what fits, wait for something to end, and give the jobs that have had their last attempt."""
        self.start(lambda job: not self.running or may_start(job))
        for job, outcome in self.executor.collect() if self.running else ():
            priority = self.running.pop(job.node_id)
            if earlier := self._earlier.pop(job.node_id, None):
                outcome = _after(earlier, outcome)
            if (
                outcome.failure
                and not outcome.is_final
                and len(outcome.attempts) <= job.step.behaviour.retries
            ):
                self._earlier[job.node_id] = outcome
                self.add(job, priority)
            else:
                yield job, outcome


def _after(earlier: Outcome, latest: Outcome) -> Outcome:
    """The logs of failed attempts are kept too, as `attempt-1.stderr.log` and so on."""
    prefix = f"attempt-{len(earlier.attempts)}."
    logs = {name if name.startswith("attempt-") else prefix + name: log for name, log in earlier.logs.items()}
    return replace(latest, attempts=earlier.attempts + latest.attempts, logs=logs | latest.logs, filed=None)
