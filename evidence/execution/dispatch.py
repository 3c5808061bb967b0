"""Hands jobs to an executor in order of priority, and tries failed ones again."""

import heapq
from collections.abc import Callable, Iterator
from itertools import count, islice

from msgspec.structs import replace

from evidence.execution.executors import Executor
from evidence.execution.job import Job, Outcome

Hook = Callable[[Job], None]


def _ignore(job: Job) -> None:
    pass


class Dispatcher:
    def __init__(self, executor: Executor, on_submit: Hook = _ignore, on_begin: Hook = _ignore) -> None:
        """A job is taken to begin once it is among the executor's `width` oldest."""
        self.executor = executor
        self.running: dict[str, int] = {}
        """The priority of each node that is with the executor."""
        self._on_submit, self._on_begin = on_submit, on_begin
        self._unannounced: dict[str, Job] = {}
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
            self._unannounced.pop(job.node_id, None)
            waiting.append(job)
        return waiting

    def start(self, may_start: Callable[[Job], bool]) -> None:
        """Start what fits and is allowed, in order."""
        while self._queue and self.executor.has_room(job := self._queue[0][2]):
            if not may_start(job):
                break
            self.running[job.node_id] = heapq.heappop(self._queue)[0]
            if job.node_id not in self._earlier:
                self._on_submit(job)
                self._unannounced[job.node_id] = job
            self.executor.submit(job)

    def advance(self, may_start: Callable[[Job], bool] = lambda job: True) -> Iterator[tuple[Job, Outcome]]:
        """Start what fits, wait for something to end, and give the jobs that have had their last attempt."""
        self.start(lambda job: not self.running or may_start(job))
        for node_id in islice(self.running, self.executor.width) if self._unannounced else ():
            self._announce(node_id)
        ended = self.executor.collect() if self.running else []
        for job, _ in ended:
            self._announce(job.node_id)
        # Failures first, so that the caller starts nothing more on the strength of a success.
        for job, outcome in sorted(ended, key=lambda pair: not pair[1].failure):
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

    def _announce(self, node_id: str) -> None:
        if job := self._unannounced.pop(node_id, None):
            self._on_begin(job)


def _after(earlier: Outcome, latest: Outcome) -> Outcome:
    """The logs of failed attempts are kept too, as `attempt-1.stderr.log` and so on."""
    prefix = f"attempt-{len(earlier.attempts)}."
    logs = {name if name.startswith("attempt-") else prefix + name: log for name, log in earlier.logs.items()}
    return replace(latest, attempts=earlier.attempts + latest.attempts, logs=logs | latest.logs, filed=None)
