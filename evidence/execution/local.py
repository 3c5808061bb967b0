"""The executor that uses this machine's cores."""

import os
import signal
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from evidence.errors import UsageError
from evidence.execution.bench import Bench, Equipment
from evidence.execution.committing import Committer
from evidence.execution.delegation import FEWEST_PER_DEPUTY, Delegation
from evidence.execution.job import Job, Outcome, Site
from evidence.execution.programs import has_pidfd
from evidence.execution.supervision import GLANCE_SECONDS
from evidence.store.spreading import cores as usable_cores

if TYPE_CHECKING:
    from evidence.execution.deputies import Deputies

_SECONDS_BEFORE_CLEARING = 0.002
_DEPUTIES_ON_ANY_MACHINE = 8
"""More than this, and than there are cores, would cost memory and gain nothing."""


class LocalExecutor:
    """Threads that each mind one step's processes; hashing and waiting both leave Python's lock free.

    Slight jobs are mostly Python's work. Once a run has had many, they go to one deputy for each core.
    """

    def __init__(
        self, site: Site, equipment: Equipment, cores: int, committer: Committer | None = None
    ) -> None:
        """With a committer, deputies also file what they do."""
        if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
            raise UsageError(
                "this program ignores SIGCHLD, so a step's exit status would be lost",
                "call signal.signal(signal.SIGCHLD, signal.SIG_DFL) first",
            )
        self.width = cores
        self._site = site
        self._equipment = equipment
        self._free_cores = cores
        self._free_memory = _memory_mb()
        self._running = 0
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._ended: SimpleQueue[tuple[Job, Outcome] | BaseException] = SimpleQueue()
        self._committer = committer
        self._delegation = Delegation()
        self._deputies: Deputies | None = None
        self._has_hired = False

    def has_room(self, job: Job) -> bool:
        cores, memory = _request(job)
        if not self._running or (cores <= self._free_cores and memory <= self._free_memory):
            return True
        return self._delegated() >= self.width and self._is_for_deputies(job)  # it can only queue

    def submit(self, job: Job) -> None:
        self._account(job, +1)
        if self._deputies and self._is_for_deputies(job):
            self._deputies.submit(job)
            return
        if len(self._threads) < self._running - self._delegated():
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        self._jobs.put(job)

    def withdraw(self, node_ids: Collection[str]) -> list[Job]:
        jobs = self._deputies.withdraw(node_ids) if self._deputies else []
        for job in jobs:
            self._account(job, -1)
        return jobs

    def collect(self) -> list[tuple[Job, Outcome]]:
        ended = self._wait()
        for job, outcome in ended:
            self._account(job, -1)
            self._delegation.note(job, outcome)
        if not self._has_hired and self._delegation.slight_attempts >= FEWEST_PER_DEPUTY * self.width:
            self._hire()
        return ended

    def _wait(self) -> list[tuple[Job, Outcome]]:
        while self._deputies and self._deputies.jobs and self._ended.empty():
            if (reported := self._deputies.collect()) or self._equipment.stop.signal:
                return reported
        ended = None
        while ended is None:
            # Only this thread runs signal handlers, and a signal that lands on another does not wake it.
            with suppress(Empty):
                ended = self._ended.get(timeout=GLANCE_SECONDS)
        if isinstance(ended, BaseException):
            raise ended
        return [ended]

    def _hire(self) -> None:
        from evidence.execution.deputies import Deputies  # a small run starts faster without it

        self._has_hired = True
        is_plain = not (self._equipment.confine or self._equipment.fresh)
        if is_plain and self.width <= max(usable_cores(), _DEPUTIES_ON_ANY_MACHINE) and has_pidfd():
            with suppress(OSError):  # the threads go on
                self._deputies = Deputies(self.width, self._site, self._equipment, self._committer)

    def _is_for_deputies(self, job: Job) -> bool:
        """Once true, as for `has_room`, it stays so until something is submitted or collected."""
        return bool(self._deputies and self._delegation.is_slight(job) and self._deputies.can_take(job))

    def _delegated(self) -> int:
        return len(self._deputies.jobs) if self._deputies else 0

    def _account(self, job: Job, direction: int) -> None:
        cores, memory = _request(job)
        self._running += direction
        self._free_cores -= direction * cores
        self._free_memory -= direction * memory

    def _work(self) -> None:
        try:
            with closing(Bench(self._site, self._equipment)) as bench:
                while job := self._next_job(bench):
                    self._end((job, bench.attempt(job)))
        except BaseException as error:  # or the run would wait for this thread forever
            self._end(error)

    def _end(self, ended: tuple[Job, Outcome] | BaseException) -> None:
        self._ended.put(ended)
        if self._deputies and self._deputies.jobs:
            self._deputies.wake()

    def _next_job(self, bench: Bench) -> Job | None:
        """A bench is cleared as its next job begins or, if none comes at once, meanwhile."""
        with suppress(Empty):
            return self._jobs.get(timeout=_SECONDS_BEFORE_CLEARING)
        bench.clear()
        return self._jobs.get()

    def close(self) -> None:
        if self._running:
            self._equipment.stop.request()
        for _ in self._threads:
            self._jobs.put(None)
        if self._deputies:
            self._deputies.close()
        for thread in self._threads:
            thread.join()


def _request(job: Job) -> tuple[int, int]:
    return job.step.behaviour.threads, job.notes.resources.memory_mb or 0


def _memory_mb() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
