"""What runs inside a SLURM job: it takes jobs from its queue, one after another, for a short while.

So a long step has a SLURM job to itself and short ones share one, without anyone knowing which is which.
"""

import os
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import NamedTuple, NoReturn

from msgspec.structs import replace

from evidence.cluster.endings import overruled
from evidence.cluster.spool import Result, Spool, Ticket
from evidence.cluster.starting import Archive
from evidence.cluster.tickets import confirm_environment, with_private_values
from evidence.errors import EvidenceError
from evidence.execution.bench import Bench, Equipment
from evidence.execution.committing import Committer
from evidence.execution.job import Job, Outcome, Site, StepFailure, failed
from evidence.execution.launching import Confine
from evidence.execution.supervision import INTERRUPTED, Stop
from evidence.privacy import full_masker
from evidence.records.node import Placement
from evidence.store import leases
from evidence.store.memo import Memo
from evidence.store.store import Store
from evidence.toolchain import probe
from evidence.toolchain.ambient import processor_name
from evidence.toolchain.toolchain import Toolchain

LINGER_SECONDS = 2.0
"""How long a worker waits for another job, so that a chain of short steps does not queue at every link."""
_MISSES_BEFORE_LISTING = 8
_SECONDS_FOR_A_SIGNAL = 0.2
_BY_SIGNAL = (128 + signal.SIGKILL, 128 + signal.SIGTERM)


class Briefing(NamedTuple):
    """What every worker of a run is told. It is pickled, and holds no secret."""

    spool: str
    site: Site
    work_dir: str | None
    archive: Archive | None
    observes: bool
    fresh: bool
    gives_secrets: bool
    confine: Confine | None
    confine_probe: probe.Confine


def serve(briefing: Briefing, queue: str, window: float) -> NoReturn:
    """Begin jobs for `window` seconds, or just one if that is 0."""
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    name = f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"]
    spool, stop = Spool(briefing.spool), Stop()
    with stop.on_signals(), ExitStack() as stack:
        worker = _Worker(briefing, name, stop, stack)
        for ticket_name, ticket in _tickets(spool, queue, name, window, stop):
            spool.report(ticket_name, result := worker.do(ticket))
            if result.was_killed:
                break  # SLURM tells of a job's fate only when it has ended
    spool.leave(name)
    raise SystemExit(0)  # submitit is to write no result of its own


def _tickets(
    spool: Spool, queue: str, worker: str, window: float, stop: Stop
) -> Iterator[tuple[str, Ticket]]:
    closes = time.monotonic() + window
    idle_since = time.monotonic()
    while not stop.signal and (offers := spool.offers(queue)) is not None:
        offers.reverse()
        misses = 0
        while offers and misses < _MISSES_BEFORE_LISTING and not stop.signal:
            if ticket := spool.take(queue, name := offers.pop(), worker):
                yield name, ticket
                misses, idle_since = 0, time.monotonic()
                if idle_since > closes:
                    return
            else:
                misses += 1
                if misses == 2:
                    random.shuffle(offers)  # others are working through the same list
        idle = time.monotonic() - idle_since
        if idle > LINGER_SECONDS or (window and time.monotonic() > closes):
            return
        time.sleep(0.002 + idle / 10)


class _Worker:
    def __init__(self, briefing: Briefing, name: str, stop: Stop, stack: ExitStack) -> None:
        self._briefing, self._stop = briefing, stop
        self._placement = Placement("slurm", name, processor_name())
        self._toolchains: dict[str, Toolchain] = {}
        self._committer: Committer | None = None
        self._memo = Memo()
        site = briefing.site
        if archive := briefing.archive:
            # A lease and code of its own: the submitter's are cleared if it dies, and `gc` must still wait.
            store = Store(archive.store, archive.cache)
            scratch = stack.enter_context(store.lease(tidy=False))
            self._committer, self._memo = Committer(store, scratch, archive.run_id), store.memo
            stack.callback(store.memo.save)
            code = replace(site.code, root=f"{os.path.realpath(scratch.store)}/code")
            if os.path.isdir(site.code.root):
                shutil.copytree(site.code.root, code.root, symlinks=True)
            site = replace(site, code=code, work=scratch.store)
        if briefing.work_dir:
            work_dir = os.path.expandvars(briefing.work_dir)
            if "$" in work_dir:
                raise SystemExit(f"--work-dir {briefing.work_dir} names a variable that is not set there")
            work = stack.enter_context(leases.lease(f"{work_dir}/evidence-work"))
            site = replace(site, work=work, private=[*site.private, (work_dir, "<work>")])
        self._site = site
        observer = self._toolchain if briefing.observes else None
        secrets = os.environ if briefing.gives_secrets else dict[str, str]()
        self._bench = Bench(
            site, Equipment(self._memo, stop, observer, briefing.confine, briefing.fresh, secrets)
        )
        stack.callback(self._bench.close)

    def do(self, ticket: Ticket) -> Result:
        try:
            job = with_private_values(ticket.job, os.environ)
            self._confirm(ticket)
        except (StepFailure, EvidenceError) as error:
            failure = full_masker(self._site.project, self._site.private).text(str(error))
            return Result(replace(failed(failure), placement=self._placement))
        outcome = replace(self._bench.attempt(job), placement=self._placement, is_final=False)
        self._bench.clear()
        attempt = outcome.attempts[-1]
        if outcome.failure and attempt.exit_code in _BY_SIGNAL:
            time.sleep(_SECONDS_FOR_A_SIGNAL)  # SLURM signals the step first, and this process next
        if self._stop.signal:
            # Even a success does not count: the step may have caught the signal, and ended early.
            return Result(overruled(outcome, INTERRUPTED), was_killed=True)
        self._file(job, outcome)
        return Result(outcome, was_killed=attempt.exit_code == 128 + signal.SIGKILL)

    def _confirm(self, ticket: Ticket) -> None:
        """Once for each step: a worker begins jobs for too short a time to ask again."""
        step = ticket.job.step.definition.name
        project, confine = self._site.project, self._briefing.confine_probe
        if step not in self._toolchains:
            if self._briefing.confine:
                _require_sandbox(confine, ticket.expected.variables)
            toolchain = Toolchain(ticket.expected.variables, self._memo, confine, cwd=project)
            confirm_environment(ticket, project, toolchain)
            self._toolchains[step] = toolchain

    def _toolchain(self, job: Job) -> Toolchain:
        return self._toolchains[job.step.definition.name]

    def _file(self, job: Job, outcome: Outcome) -> None:
        """Make the cache entry now, so that it is there whatever becomes of the submitter."""
        if self._committer and job.step.behaviour.cache:
            self._committer.ahead(job, outcome)  # so does the submitter, which may not see these files yet


def _require_sandbox(confine: probe.Confine, variables: Mapping[str, str]) -> None:
    """There is no falling back to less, so the isolation that the submitter reports is the one in force."""
    try:
        subprocess.run(
            confine(["true"]), env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        said = error.strerror if isinstance(error, OSError) else os.fsdecode(error.stderr).strip()
        raise StepFailure(f"the sandbox does not work on the compute node ({said})") from None
