"""The executor that uses this machine's cores."""

import os
import signal
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from evidence.errors import UsageError
from evidence.execution.bench import Bench, Equipment
from evidence.execution.job import Job, Outcome, Site
from evidence.execution.turns import LONGEST_TURN_SECONDS, Turns


class LocalExecutor:
    """Threads that each mind one step's processes; hashing and waiting both leave Python's lock free."""

    def __init__(self, site: Site, equipment: Equipment, cores: int, memory_mb: int | None = None) -> None:
        if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
            raise UsageError(
                "this program ignores SIGCHLD, so a step's exit status would be lost",
                "call signal.signal(signal.SIGCHLD, signal.SIG_DFL) first",
            )
        self.width = cores
        self._site = site
        self._equipment = equipment
        self._free_cores = cores
        self._free_memory = memory_mb or _memory_mb()
        self._running = 0
        self._turns = Turns()
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._ended: SimpleQueue[tuple[Job, Outcome] | BaseException] = SimpleQueue()

    def has_room(self, job: Job) -> bool:
        cores, memory = _request(job)
        return not self._running or (cores <= self._free_cores and memory <= self._free_memory)

    def submit(self, job: Job) -> None:
        self._account(job, +1)
        if len(self._threads) < self._running:
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        self._jobs.put(job)

    def withdraw(self, node_ids: Collection[str]) -> list[Job]:
        return []  # it takes only what it can begin at once

    def collect(self) -> list[tuple[Job, Outcome]]:
        with self._turns.given_up():
            ended = self._ended.get()
        if isinstance(ended, BaseException):
            raise ended
        self._account(ended[0], -1)
        return [ended]

    def _account(self, job: Job, direction: int) -> None:
        cores, memory = _request(job)
        self._running += direction
        self._free_cores -= direction * cores
        self._free_memory -= direction * memory

    def _work(self) -> None:
        try:
            with closing(Bench(self._site, self._equipment, self._turns.given_up)) as bench:
                while job := self._next_job(bench):
                    self._ended.put((job, bench.attempt(job)))
        except BaseException as error:  # or the run would wait for this thread forever
            self._ended.put(error)

    def _next_job(self, bench: Bench) -> Job | None:
        """A bench is cleared as its next job begins or, if none comes at once, meanwhile."""
        with self._turns.given_up():
            with suppress(Empty):
                return self._jobs.get(timeout=LONGEST_TURN_SECONDS)
            bench.clear()
            return self._jobs.get()

    def close(self) -> None:
        if self._running:
            self._equipment.stop.request()
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()


def _request(job: Job) -> tuple[int, int]:
    return job.step.behaviour.threads, job.notes.resources.memory_mb or 0


def _memory_mb() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
