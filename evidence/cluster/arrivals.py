"""Waits, for a bounded time, until what a worker stored can be seen from this machine."""

import os
import time

from evidence.cluster.endings import overruled
from evidence.cluster.pacing import pause_between_looks
from evidence.execution.job import Job, Outcome
from evidence.records.node import Entry
from evidence.store.files import names_in
from evidence.store.memo import Memo
from evidence.store.objects import Objects


class Arrival:
    def __init__(self, job: Job, outcome: Outcome, memo: Memo, seconds: float) -> None:
        self._objects = Objects(job.objects, memo)
        self._outcome, self._seconds = outcome, seconds
        self._awaited = [entry for entry in outcome.outputs if entry.sha256]
        self._began = self._next_look = time.monotonic()

    def outcome(self) -> Outcome | None:
        """The worker's, once every output has its digest here; a failure once the time is up; else None."""
        if time.monotonic() < self._next_look:
            return None
        is_last_look = time.monotonic() - self._began > self._seconds
        while self._awaited and self._has_arrived(self._awaited[-1]):
            self._awaited.pop()
        if not self._awaited:
            return self._outcome
        if is_last_look:
            return self._failed(self._awaited[-1])
        self._next_look = time.monotonic() + pause_between_looks(time.monotonic() - self._began)
        return None

    def _has_arrived(self, entry: Entry) -> bool:
        digest = entry.sha256 or ""
        if self._objects.holds(digest):
            return True
        path = self._objects.path(digest)
        self._objects.memo.forget(path)
        for folder in (self._objects.root, os.path.dirname(path)):
            names_in(folder)  # makes an NFS client forget that the name was absent
        return False

    def _failed(self, entry: Entry) -> Outcome:
        is_there = os.path.exists(self._objects.path(entry.sha256 or ""))
        problem = "differs here from what the worker hashed" if is_there else "is not visible here"
        failure = f"its output {entry.path} {problem}, after {self._seconds:g} s (the setting file-wait)"
        return overruled(self._outcome, failure)
