"""The executor for SLURM: offers jobs in the spool, and sees each to an outcome that can be trusted."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count

from msgspec.structs import replace

from evidence.cluster import endings, pacing
from evidence.cluster.arrivals import Arrival
from evidence.cluster.configuration import configured
from evidence.cluster.fleet import Fleet, Setback, Task
from evidence.cluster.settings import DEFAULT_FILE_WAIT, DEFAULT_MAX_JOBS
from evidence.cluster.slurm import Controller, Request, SlurmError
from evidence.cluster.spool import Expected, Result, Spool, Ticket
from evidence.cluster.starting import Cluster
from evidence.cluster.tickets import expectation, without_private_values
from evidence.cluster.worker import Briefing, serve
from evidence.execution.bench import Equipment
from evidence.execution.job import Job, Outcome, Site, failed
from evidence.execution.supervision import INTERRUPTED
from evidence.privacy import full_masker
from evidence.records.node import Placement
from evidence.store.files import unique_name

MOST_OFFERED = 2000
"""Jobs in the spool at once, so that its folders stay quick to list."""
_SECONDS_TO_LEAVE = 3.0
_JOB_LOG = "slurm.log"


@dataclass
class _Errand:
    """One attempt at one job."""

    name: str
    job: Job
    request: Request
    worker: Task | None = None
    is_first: bool = True
    """Its worker did nothing before it, so it had all of the wall time."""
    result: Result | None = None
    arrival: Arrival | None = None


class SlurmExecutor:
    def __init__(self, site: Site, equipment: Equipment, jobs: int | None, cluster: Cluster) -> None:
        settings = configured(cluster.settings, cluster.project)
        self.width = cluster.settings.max_jobs or jobs or settings.max_jobs or DEFAULT_MAX_JOBS
        self._site, self._equipment, self._notify = site, equipment, cluster.notify
        self._toolchain = cluster.toolchain
        self._file_wait = settings.file_wait or DEFAULT_FILE_WAIT
        self._spool = Spool(f"{os.path.abspath(cluster.folder)}/spool-{unique_name()}")
        self._spool.create()
        self._briefing = Briefing(
            spool=self._spool.root,
            site=site,
            work_dir=_absolute(os.fspath(cluster.work_dir)) if cluster.work_dir else None,
            archive=cluster.archive,
            observes=equipment.toolchain is not None,
            fresh=equipment.fresh,
            gives_secrets=bool(equipment.secrets),
            confine=equipment.confine,
            confine_probe=cluster.confine_probe,
        )
        self._controller = Controller(settings, f"{self._spool.root}/jobs")
        self._fleet = Fleet(self._controller, self.width, self._worker_for, cluster.notify)
        self._numbers = count()
        self._queues: dict[Request, str] = {}
        self._expected: dict[str, Expected] = {}
        self._waiting: dict[Request, dict[str, _Errand]] = defaultdict(dict)
        self._errands: dict[str, _Errand] = {}
        self._taken: dict[str, _Errand] = {}
        self._is_cancelled = False

    def has_room(self, job: Job) -> bool:
        return len(self._errands) < max(MOST_OFFERED, 2 * self.width)

    def submit(self, job: Job) -> None:
        wants = job.notes.resources
        self._offer(job, Request(job.step.behaviour.threads, wants.memory_mb, wants.minutes, wants.partition))

    def _offer(self, job: Job, request: Request) -> None:
        if request not in self._queues:
            self._queues[request] = str(len(self._queues))
            self._spool.open_queue(self._queues[request])
        errand = _Errand(f"{next(self._numbers):09}", job, request)
        ticket = Ticket(without_private_values(job), self._expectation(job))
        self._spool.offer(self._queues[request], errand.name, ticket)
        self._errands[errand.name] = self._waiting[request][errand.name] = errand

    def _expectation(self, job: Job) -> Expected:
        step = job.step.definition.name
        if step not in self._expected:
            self._expected[step] = expectation(job, self._site.project, self._toolchain(job))
        return self._expected[step]

    def _worker_for(self, request: Request) -> Callable[[], object]:
        window = 0 if request.is_alone else pacing.window(request.minutes)
        return partial(serve, self._briefing, self._queues[request], window)

    def withdraw(self, node_ids: Collection[str]) -> list[Job]:
        waiting = [errand for queue in self._waiting.values() for errand in queue.values()]
        return [errand.job for errand in waiting if errand.job.node_id in node_ids and self._revoke(errand)]

    def _revoke(self, errand: _Errand) -> bool:
        is_revoked = self._spool.revoke(self._queues[errand.request], errand.name)
        if is_revoked:
            del self._errands[errand.name], self._waiting[errand.request][errand.name]
        return is_revoked

    def collect(self) -> list[tuple[Job, Outcome]]:
        began = time.monotonic()
        while not self._equipment.stop.signal:
            if ended := list(self._look()):
                return ended
            time.sleep(pacing.pause_between_looks(time.monotonic() - began))
        return self._give_up()

    def _look(self) -> Iterator[tuple[Job, Outcome]]:
        # SLURM is asked first: whatever a job wrote before it ended is then due in the spool.
        is_urgent = self._fleet.has_leavers and bool(
            any(errand.result for errand in self._taken.values()) or self._fleet.shortfall(*self._load())
        )
        ended = self._fleet.survey(is_urgent=is_urgent)
        self._read_spool()
        yield from self._settled()
        setbacks = [self._setback(task) for task in ended if not task.taken and not task.is_leaving]
        shortfall = self._fleet.shortfall(*self._load())
        yield from self._charge([s for s in setbacks if s and s.request in shortfall])
        yield from self._charge(list(self._fleet.adjust(*self._load())))

    def _load(self) -> tuple[dict[Request, int], set[str]]:
        """How many jobs wait in each queue, and which workers are at work."""
        busy = {errand.worker.id for errand in self._taken.values() if errand.worker and not errand.result}
        return {request: len(queue) for request, queue in self._waiting.items() if queue}, busy

    def _read_spool(self) -> None:
        spool, tasks = self._spool, self._fleet.tasks
        for worker in spool.departures():
            if worker in tasks:
                tasks[worker].is_leaving = True
        finished = spool.finished()
        for name, worker in spool.takers().items():
            if (errand := self._errands.get(name)) and not errand.worker:
                errand.worker = self._fleet.enlist(worker, errand.request)
                errand.is_first = not errand.worker.taken
                errand.worker.taken += 1
                self._taken[name] = self._waiting[errand.request].pop(name)
        for name in finished:
            if (errand := self._taken.get(name)) and not errand.result:
                errand.result = spool.result(name)

    def _settled(self) -> Iterator[tuple[Job, Outcome]]:
        for errand in list(self._taken.values()):
            assert errand.worker
            result, worker = errand.result, errand.worker
            if result and not result.was_killed:
                outcome = self._delivered(errand, result.outcome)
            else:
                outcome = self._lost(errand, worker) if self._is_beyond_hope(errand, worker) else None
            if outcome is None:
                continue
            del self._errands[errand.name], self._taken[errand.name]
            self._spool.discard(errand.name, worker.id)
            if outcome.failure and not errand.is_first and self._cause(worker) == "TIMEOUT":
                self._offer(errand.job, errand.request._replace(is_alone=True))  # batching cost it time
            else:
                yield errand.job, outcome

    def _delivered(self, errand: _Errand, outcome: Outcome) -> Outcome | None:
        """A success counts once this machine, too, sees the bytes that the worker hashed."""
        errand.arrival = errand.arrival or Arrival(errand.job, outcome, self._equipment.memo, self._file_wait)
        return errand.arrival.outcome()

    def _is_beyond_hope(self, errand: _Errand, worker: Task) -> bool:
        if worker.ended_at is None:
            return False
        may_have_succeeded = not errand.result and self._cause(worker) in ("COMPLETED", "VANISHED")
        return not may_have_succeeded or time.monotonic() - worker.ended_at > self._file_wait

    def _cause(self, task: Task) -> str | None:
        return endings.cause_of(task.state, self._controller.log(task.id)) if task.ended_at else None

    def _lost(self, errand: _Errand, worker: Task) -> Outcome:
        cause = self._cause(worker) or "VANISHED"
        if errand.result and cause == "COMPLETED":
            return errand.result.outcome  # killed, but not by SLURM
        failure = endings.explain(worker.id, cause, errand.request)
        if errand.result:
            return endings.overruled(errand.result.outcome, failure)
        log = self._masked(self._controller.log(worker.id) or "", errand.job)
        logs = {_JOB_LOG: log.encode()} if log else {}
        return replace(failed(failure), logs=logs, placement=Placement("slurm", worker.id, ""))

    def _setback(self, task: Task) -> Setback | None:
        """A worker that ends badly before it takes anything must count, or others would follow for ever."""
        log = self._controller.log(task.id)
        cause = endings.cause_of(task.state, log)
        failure = endings.explain_unbegun(task.id, cause, task.request, log)
        return None if cause == "COMPLETED" else Setback(task.request, failure, is_final=False)

    def _charge(self, setbacks: list[Setback]) -> Iterator[tuple[Job, Outcome]]:
        """Each fails one waiting job. Unless the run is to keep going, it then withdraws the others."""
        for setback in setbacks if not self._equipment.stop.signal else ():
            for errand in list(self._waiting[setback.request].values()):
                if self._revoke(errand):
                    outcome = failed(self._masked(setback.failure, errand.job))
                    yield errand.job, replace(outcome, is_final=setback.is_final)
                    break

    def _masked(self, text: str, job: Job) -> str:
        site = self._site
        return full_masker(site.project, site.private, job.step.definition.secrets).text(text)

    def _give_up(self) -> list[tuple[Job, Outcome]]:
        """First the jobs that had begun, so that the others can be withdrawn; then whatever is left."""
        ended = []
        if not self._is_cancelled:
            self._cancel()
            self._read_spool()
            for errand in self._taken.values():
                errand.result = None if errand.result and errand.result.was_killed else errand.result
            ended = list(self._settled())
        abandoned = list((self._taken if not self._is_cancelled else self._errands).values())
        self._is_cancelled = True
        for errand in abandoned:
            del self._errands[errand.name]
            self._taken.pop(errand.name, None)
            self._waiting[errand.request].pop(errand.name, None)
        return [*ended, *((errand.job, replace(failed(INTERRUPTED), is_final=True)) for errand in abandoned)]

    def _cancel(self) -> None:
        try:
            self._controller.cancel_all()
        except SlurmError as error:
            self._notify(f"jobs may be left ({error}); run scancel --name={self._controller.job_name}")

    def close(self) -> None:
        """Idle workers are let go, not cancelled, so that they clear up and SLURM counts no failure."""
        self._spool.close_queues()
        if self._errands and not self._is_cancelled:
            self._cancel()
        with suppress(SlurmError):
            self._controller.cancel_all(only_pending=True)
        deadline = time.monotonic() + _SECONDS_TO_LEAVE
        staying = {
            task.id for task in self._fleet.tasks.values() if not task.is_leaving and not task.ended_at
        }
        working = {name for name in staying if self._fleet.tasks[name].taken}
        while working and time.monotonic() < deadline:
            time.sleep(0.02)
            departed = set(self._spool.departures())
            working, staying = working - departed, staying - departed
        with suppress(SlurmError):
            self._controller.cancel(sorted(staying))


def _absolute(folder: str) -> str:
    """One that starts with a variable, as `$TMPDIR` does, is for the compute node to complete."""
    return folder if folder.startswith("$") else os.path.abspath(folder)
