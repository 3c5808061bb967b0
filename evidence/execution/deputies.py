"""Processes that do and file slight jobs, for which threads would only queue for Python's lock.

They take orders from one socket, so that none waits for its next job, and no job waits behind one that turns
out long. `hosting.deputy` is the other end.
"""

import os
import pickle
import select
import socket
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress

from evidence.errors import EvidenceError
from evidence.execution.bench import Equipment
from evidence.execution.committing import Committer
from evidence.execution.job import Job, Outcome, Site
from evidence.execution.logs import tail
from evidence.execution.orders import LARGEST_ORDER, Briefing, Order, Report, take_reports
from evidence.execution.supervision import GLANCE_SECONDS
from evidence.loading.reader_process import python_command
from evidence.store.files import write_all
from evidence.store.store import Store

_QUEUE_BYTES = 1 << 18
"""Linux doubles this, and calls the socket writable until a quarter is taken: by about thirty orders."""
_ENOUGH_JOBS_EACH = 8
"""With so many to go on with, their reports can wait a moment, and be taken in together."""
_MOMENT_SECONDS = 0.005
_READ_BYTES = 1 << 16


class Deputies:
    def __init__(self, count: int, site: Site, equipment: Equipment, committer: Committer) -> None:
        """Raises OSError if they cannot be started. They take a while to be ready, which nobody waits for."""
        self.jobs: dict[str, Job] = {}
        """Those that are queued or running."""
        self._equipment = equipment
        self._last_order: tuple[Job | None, bytes] = None, b""
        self._paused: list[_Deputy] = []
        # A large run's memo would take long to hand over, so theirs start empty.
        store = Store(committer.store.root, committer.store.cache_root, remember=False)
        with ExitStack() as stack:
            self._orders, self._queue = map(
                stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET)
            )
            self._orders.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _QUEUE_BYTES)
            briefing = Briefing(os.getpid(), self._queue.fileno(), site, committer._replace(store=store))
            self._all = [stack.enter_context(closing(_Deputy(briefing))) for _ in range(count)]
            stack.callback(self._orders.close)  # first, since that is what ends them
            self._resources = stack.pop_all()
        self._room, self._news = select.poll(), select.poll()
        self._room.register(self._orders, select.POLLOUT)
        for descriptor in (self._orders.fileno(), *(deputy.reports for deputy in self._all)):
            self._news.register(descriptor, select.POLLIN)

    def can_take(self, job: Job) -> bool:
        is_ready = all(deputy.is_ready() for deputy in self._all)
        return is_ready and bool(self._room.poll(0)) and len(self._order(job)) <= LARGEST_ORDER

    def submit(self, job: Job) -> None:
        self.jobs[job.node_id] = job
        self._orders.send(self._order(job))

    def _order(self, job: Job) -> bytes:
        if self._last_order[0] is not job:
            assert self._equipment.toolchain
            order: Order = job, self._equipment.toolchain(job).variables
            self._last_order = job, pickle.dumps(order)
        return self._last_order[1]

    def withdraw(self, node_ids: Collection[str]) -> list[Job]:
        """Give back those of these jobs that are still queued."""
        queued: list[Job] = []
        with suppress(BlockingIOError):
            while order := self._queue.recv(LARGEST_ORDER, socket.MSG_DONTWAIT):
                queued.append(self.jobs.pop(pickle.loads(order)[0].node_id))
        for job in queued:
            if job.node_id not in node_ids:
                self.submit(job)
        return [job for job in queued if job.node_id in node_ids]

    def collect(self) -> list[tuple[Job, Outcome]]:
        """Wait until a job has ended, or `wake` is called, but no longer than a glance."""
        self._pass_on_stop()
        while self._paused:
            self._paused.pop().tell(b".")
        if len(self.jobs) >= _ENOUGH_JOBS_EACH * len(self._all):
            time.sleep(_MOMENT_SECONDS)
        readable = dict(self._news.poll(GLANCE_SECONDS * 1000))
        if self._orders.fileno() in readable:
            self._orders.recv(1)
        ended = []
        for deputy in self._all:
            for node_id, outcome, news in deputy.read() if deputy.reports in readable else ():
                self._equipment.memo.hear(news)
                ended.append((self.jobs.pop(node_id), outcome))
                if outcome.failure:
                    self._paused.append(deputy)
        return ended

    def wake(self) -> None:
        """For another thread, which has something else to be collected."""
        with suppress(OSError):  # it has been woken often enough, or is closed
            self._queue.send(b".", socket.MSG_DONTWAIT)

    def _pass_on_stop(self) -> None:
        """Steps hear of a stop only through the process that started them."""
        if self.jobs and (number := self._equipment.stop.signal):
            for deputy in self._all:
                deputy.process.send_signal(number)

    def close(self) -> None:
        with self._resources:
            self.withdraw(set(self.jobs))
            self._pass_on_stop()


class _Deputy:
    def __init__(self, briefing: Briefing) -> None:
        self.process = subprocess.Popen(
            python_command("evidence.hosting.deputy"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[briefing.orders],
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self._input, self.reports = self.process.stdin.fileno(), self.process.stdout.fileno()
        self._has_greeted = False
        self._heard = bytearray()
        os.set_blocking(self.reports, False)
        self.tell(pickle.dumps(briefing))

    def tell(self, message: bytes) -> None:
        with suppress(BrokenPipeError):  # the end of its reports will say so
            write_all(self._input, message)

    def is_ready(self) -> bool:
        """One that could not start never is."""
        if not self._has_greeted:
            with suppress(BlockingIOError):
                self._has_greeted = bool(os.read(self.reports, 1))
        return self._has_greeted

    def read(self) -> Iterator[Report]:
        if not (data := os.read(self.reports, _READ_BYTES)):
            cause = tail(self.process.communicate()[1], 1) or f"status {self.process.returncode}"
            raise EvidenceError(
                f"a process that was running steps ended early ({cause})",
                "run again; finished nodes will be reused",
            )
        self._heard += data
        return take_reports(self._heard)

    def close(self) -> None:
        with self.process:
            if not self._has_greeted:
                self.process.kill()
