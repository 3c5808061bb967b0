"""Keeps as many workers in SLURM as there is work for, and knows what became of each."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from evidence.cluster import endings, pacing
from evidence.cluster.slurm import Controller, Request, SlurmError, State
from evidence.cluster.worker import LINGER_SECONDS
from evidence.errors import EvidenceError

LONGEST_SILENCE = 1800
"""Seconds for which SLURM may fail to answer, as it does while it restarts."""
_SECONDS_BEFORE_NOTICE = 30


@dataclass
class Task:
    """One SLURM job, or one task of an array."""

    id: str
    request: Request
    state: State = endings.SUBMITTED
    ended_at: float | None = None
    taken: int = 0
    """How many jobs it has been seen to take."""
    is_leaving: bool = False
    """It has said so, or has been cancelled for want of work."""


class Setback(NamedTuple):
    """Why a job with this request could not be begun."""

    request: Request
    failure: str
    is_final: bool


class Fleet:
    def __init__(
        self,
        controller: Controller,
        most: int,
        worker_for: Callable[[Request], Callable[[], object]],
        notify: Callable[[str], None],
    ) -> None:
        self.tasks: dict[str, Task] = {}
        self._live: dict[str, Task] = {}
        self._controller, self._most, self._worker_for, self._notify = controller, most, worker_for, notify
        self._began = self._asked = self._answered = time.monotonic()
        self._submitted: dict[Request, float] = {}
        self._wanted: dict[Request, float] = {}
        self._refusals: dict[Request, str] = {}
        self._told: set[str] = set()

    def survey(self, *, is_urgent: bool) -> list[Task]:
        """Ask SLURM, if it is time to. Gives the tasks that have newly ended."""
        now = time.monotonic()
        if not self._live or now - self._asked < self._pause(is_urgent=is_urgent):
            return []
        try:
            states = self._controller.states()
        except SlurmError as error:
            if now - self._answered > LONGEST_SILENCE:
                raise EvidenceError(
                    f"SLURM has stopped answering: {error}",
                    "run again when it is back; finished nodes are kept",
                ) from None
            self._tell(f"SLURM is not answering ({error}); still waiting")
            return []
        finally:
            self._asked = time.monotonic()
        self._answered = self._asked
        for task in self._live.values():
            task.state = states.get(task.id, endings.VANISHED)
            if endings.has_ended(task.state):
                task.ended_at = self._asked
            elif endings.never_starts(task.state):
                self._refusals[task.request] = f"SLURM would never start its job ({task.state.reason})"
        self._tell_if_stalled()
        return [self._live.pop(task.id) for task in list(self._live.values()) if task.ended_at]

    def shortfall(self, waiting: Mapping[Request, int], busy: Collection[str]) -> dict[Request, int]:
        """For how many waiting jobs of each request no worker is on its way."""
        free = Counter(t.request for t in self._live.values() if not t.is_leaving and t.id not in busy)
        return {request: count - free[request] for request, count in waiting.items() if count > free[request]}

    def adjust(self, waiting: Mapping[Request, int], busy: Collection[str]) -> Iterator[Setback]:
        """Submit workers where jobs wait for them, and cancel pending ones that have nothing left to do."""
        now = time.monotonic()
        for request in waiting:
            if request in self._refusals:
                yield Setback(request, self._refusals[request], is_final=True)
            else:
                self._wanted[request] = now
        if unwanted := {request for request, at in self._wanted.items() if now - at > LINGER_SECONDS / 2}:
            self._dismiss(unwanted)
        wanted = {r: n for r, n in self.shortfall(waiting, busy).items() if r not in self._refusals}
        for request, count in pacing.shares(wanted, max(0, self._most - len(self._live))).items():
            last = self._submitted.get(request)
            is_due = last is None or now - last >= self._pause(is_urgent=True)
            if is_due and (setback := self._submit(request, count)):
                yield setback

    def _submit(self, request: Request, count: int) -> Setback | None:
        try:
            jobs = self._controller.submit(request, self._worker_for(request), count)
        except SlurmError as error:
            said = str(error)
            if endings.is_too_many(said) and (count > 1 or self._live):
                self._most = len(self._live) + count // 2
                self._tell("SLURM allows fewer jobs than --max-jobs, so fewer are submitted")
                return None
            failure = f"SLURM refused its job: {said}"
            if not endings.is_passing(said):
                self._refusals[request] = failure
            return Setback(request, failure, is_final=request in self._refusals)
        finally:
            self._submitted[request] = time.monotonic()
        if not self._live:
            self._asked = self._answered = time.monotonic()
        for job in jobs:
            self.enlist(job, request)
        return None

    def enlist(self, job: str, request: Request) -> Task:
        """A worker may be news: a call of sbatch that timed out can yet have submitted it."""
        if job not in self.tasks:
            self.tasks[job] = self._live[job] = Task(job, request)
        return self.tasks[job]

    def _dismiss(self, requests: Collection[Request]) -> None:
        unused = [
            t for t in self._live.values() if t.request in requests and not t.taken and not t.is_leaving
        ]
        for task in unused:
            task.is_leaving = True
        for request in requests:
            del self._wanted[request]
        with suppress(SlurmError):  # they will start, find nothing, and end
            self._controller.cancel([task.id for task in unused], only_pending=True)

    @property
    def has_leavers(self) -> bool:
        """Whether SLURM would now tell of room for more."""
        return any(task.is_leaving for task in self._live.values())

    def _pause(self, *, is_urgent: bool) -> float:
        return pacing.pause_between_calls(time.monotonic() - self._began, is_urgent=is_urgent)

    def _tell_if_stalled(self) -> None:
        states = [task.state for task in self._live.values() if not task.ended_at]
        is_stalled = states and all(state.name == "PENDING" for state in states)
        if is_stalled and time.monotonic() - max(self._submitted.values()) > _SECONDS_BEFORE_NOTICE:
            self._tell(
                f"waiting for SLURM to start jobs named {self._controller.job_name} ({states[0].reason})"
            )

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._notify(text)
