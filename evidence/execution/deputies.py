"""Processes that do slight jobs, for which threads would only queue for Python's lock.

They take orders from one socket, so that none waits for its next job, and no job waits behind one that turns
out long. `hosting.deputy` is the other end.
"""

import fcntl
import os
import pickle
import select
import socket
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

from evidence.errors import EvidenceError
from evidence.execution.bench import Equipment
from evidence.execution.committing import Committer
from evidence.execution.job import Job, Outcome, Site
from evidence.execution.logs import tail
from evidence.execution.orders import LARGEST_ORDER, Briefing, Order, Report, take_reports
from evidence.execution.supervision import GLANCE_SECONDS
from evidence.loading.reader_process import python_command
from evidence.store.files import read_if_present, unique_name
from evidence.store.store import Store

_QUEUE_BYTES = 1 << 18
"""Linux doubles this, and calls the socket writable until a quarter is taken: by about thirty orders."""
_ENOUGH_JOBS_EACH = 8
"""With so many to go on with, their reports can wait a moment, and be taken in together."""
_MOMENT_SECONDS = 0.005
_READ_BYTES = 1 << 16


class Deputies:
    def __init__(self, count: int, site: Site, equipment: Equipment, committer: Committer | None) -> None:
        """Raises OSError if they cannot be started. They take a while to be ready, which nobody waits for."""
        self.jobs: dict[str, Job] = {}
        """Those that are queued or running."""
        self._equipment = equipment
        self._last_order: tuple[Job | None, bytes] = None, b""
        self._paused: list[_Deputy] = []
        if committer:  # a large run's memo would take long to hand over, so theirs start empty
            store = Store(committer.store.root, committer.store.cache_root, remember=False)
            committer = committer._replace(store=store)
        with ExitStack() as stack:
            self._orders, self._queue = _socket_pair(socket.SOCK_SEQPACKET, stack)
            self._orders.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _QUEUE_BYTES)
            # Where a standard stream is closed, the queue may have the number that a deputy's is to get.
            queue = fcntl.fcntl(self._queue, fcntl.F_DUPFD_CLOEXEC, 3)
            stack.callback(os.close, queue)
            observes = equipment.toolchain is not None
            briefing = Briefing(os.getpid(), queue, site, dict(equipment.secrets), observes, committer)
            self._all = [_Deputy(briefing, stack) for _ in range(count)]
            stack.callback(self._orders.shutdown, socket.SHUT_RDWR)
            self._resources = stack.pop_all()
        self._room, self._news = select.poll(), select.poll()
        self._room.register(self._orders, select.POLLOUT)
        for source in (self._orders, *(deputy.channel for deputy in self._all)):
            self._news.register(source, select.POLLIN)

    def can_take(self, job: Job) -> bool:
        is_ready = all(deputy.is_ready() for deputy in self._all)
        return is_ready and bool(self._room.poll(0)) and len(self._order(job)) <= LARGEST_ORDER

    def submit(self, job: Job) -> None:
        self.jobs[job.node_id] = job
        self._orders.send(self._order(job))

    def _order(self, job: Job) -> bytes:
        if self._last_order[0] is not job:
            toolchain = self._equipment.toolchain
            order: Order = job, toolchain(job).variables if toolchain else {}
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
            for node_id, outcome, news in deputy.read() if deputy.channel.fileno() in readable else ():
                self._equipment.memo.hear(news)
                ended.append((self.jobs.pop(node_id), outcome))
                if outcome.is_final:
                    self._equipment.stop.request()  # a signal to a deputy is one to the run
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
    def __init__(self, briefing: Briefing, stack: ExitStack) -> None:
        """It lasts until `stack` is closed."""
        self.channel, its_end = _socket_pair(socket.SOCK_STREAM, stack)
        self._log = f"{briefing.site.work}/{unique_name()}.log"
        self._has_greeted = False
        self._heard = bytearray()
        with its_end, open(self._log, "xb") as log:
            self.process = subprocess.Popen(
                python_command("evidence.hosting.deputy"),
                stdin=its_end.fileno(),
                stdout=log,
                stderr=log,
                pass_fds=[briefing.orders],
                start_new_session=True,
            )
        stack.callback(self._dismiss)
        self.tell(pickle.dumps(briefing))

    def tell(self, message: bytes) -> None:
        with suppress(ConnectionError):  # the end of its reports will say so
            self.channel.sendall(message, socket.MSG_NOSIGNAL)

    def is_ready(self) -> bool:
        """One that could not start never is."""
        if not self._has_greeted:
            with suppress(BlockingIOError, ConnectionError):
                self._has_greeted = bool(self.channel.recv(1, socket.MSG_DONTWAIT))
        return self._has_greeted

    def read(self) -> Iterator[Report]:
        with suppress(ConnectionError):
            if data := self.channel.recv(_READ_BYTES):
                self._heard += data
                return take_reports(self._heard)
        status = self.process.wait()
        said = tail(read_if_present(self._log) or b"", 1) if status > 0 else ""
        raise EvidenceError(
            f"a process that was running steps ended early ({said or f'status {status}'})",
            "run again; finished nodes will be reused",
        )

    def _dismiss(self) -> None:
        """Closing its channel would not do: a fork of this process may hold it too."""
        self.channel.shutdown(socket.SHUT_RDWR)
        if not self._has_greeted:
            self.process.kill()
        self.process.wait()


def _socket_pair(kind: int, stack: ExitStack) -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair(type=kind)
    for end in pair:
        stack.enter_context(end).setblocking(True)  # whatever default timeout this program has set
    return pair
