"""The only code that talks to SLURM: submitit to submit, and squeue to ask, since sacct is often off."""

import io
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import NamedTuple

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from evidence.cluster.settings import Slurm
from evidence.errors import UsageError
from evidence.execution.logs import tail
from evidence.store.files import read_if_present, unique_name

_SECONDS_TO_ANSWER = 120
_IDS_PER_CALL = 2000
_UNQUOTABLE = re.compile(r"[\\\n\r\0]")
"""sbatch does not read these in a script's options as a shell would."""
_NODE_NAME = re.compile(r"(?<=\d ON )\S+|(?<=slurmstepd-)[^:\s]+")
_VARIABLES = {
    "account": ["SBATCH_ACCOUNT"],
    "array": ["SBATCH_ARRAY_INX"],
    "export": ["SBATCH_EXPORT"],
    "job-name": ["SBATCH_JOB_NAME", "SLURM_JOB_NAME"],
    "mem": ["SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU"],
    "no-requeue": ["SBATCH_REQUEUE"],
    "output": ["SBATCH_OUTPUT", "SBATCH_ERROR"],
    "partition": ["SBATCH_PARTITION"],
    "qos": ["SBATCH_QOS"],
    "constraint": ["SBATCH_CONSTRAINT"],
    "time": ["SBATCH_TIMELIMIT"],
}
"""sbatch lets these override a script's own options."""
_INHERITED = ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SBATCH_WAIT")


class Request(NamedTuple):
    """What a SLURM job asks for. Jobs with the same request share a queue, and its arrays."""

    threads: int
    memory_mb: int | None
    minutes: int | None
    partition: str | None
    is_alone: bool = False
    """Its worker does this one job, which so has all of the wall time."""


class State(NamedTuple):
    name: str
    partitions: str = ""
    reason: str = ""


class SlurmError(Exception):
    """What a SLURM command said when it failed."""


class Controller:
    """One run's SLURM jobs, known by a name that they share."""

    def __init__(self, settings: Slurm, folder: str) -> None:
        if "%" in folder or _UNQUOTABLE.search(folder):
            raise UsageError(
                "the store's path has a % or a backslash in it, which SLURM would take for a pattern",
                "rename that folder, or give --store another",
            )
        self.job_name = f"evidence-{unique_name()[:8]}"
        self._settings = settings
        self._folder = folder
        self._ours = [f"--name={self.job_name}", f"--user={os.getuid()}"]

    def submit(self, request: Request, task: Callable[[], object], count: int) -> list[str]:
        """One call of sbatch, for an array where `count` is more than 1."""
        options = self._options(request)
        for name, value in options.items():
            if _UNQUOTABLE.search(str(value)):
                raise SlurmError(f"its {name} has a backslash or a line break in it")
        executor = submitit.SlurmExecutor(self._folder, python=f"exec {shlex.quote(sys.executable)} -P")
        executor.update_parameters(
            job_name=self.job_name,
            time=None,
            wckey=None,
            use_srun=False,
            stderr_to_stdout=True,
            array_parallelism=count,
            additional_parameters={name.replace("-", "_"): value for name, value in options.items()},
        )
        hidden = [v for name in (*options, "array", "job-name", "output") for v in _VARIABLES.get(name, ())]
        try:
            with _without_variables([*hidden, *_INHERITED]), redirect_stderr(io.StringIO()):
                return [job.job_id for job in executor.submit_array([task] * count)]
        except (FailedJobError, FailedSubmissionError) as error:
            raise SlurmError(_said(str(error))) from None

    def _options(self, request: Request) -> dict[str, str | int | bool]:
        wanted = {
            "account": self._settings.account,
            "chdir": self._folder,
            "cpus-per-task": request.threads,
            "export": "ALL",  # the one way by which secrets travel
            "mem": request.memory_mb,
            "no-requeue": True,  # a second try is for `retries` to grant, and for the trace to record
            "partition": request.partition or self._settings.partition,
            "time": request.minutes,
        }
        extra = dict(self._settings.sbatch)
        if request.memory_mb:
            extra.pop("mem-per-cpu", None)  # sbatch takes one or the other
        options = extra | {name: value for name, value in wanted.items() if value is not None}
        return {name: value for name, value in options.items() if value is not False}

    def states(self) -> dict[str, State]:
        """Every job that SLURM still knows: it keeps those that have ended for some minutes."""
        text = _call(
            "squeue", "--noheader", "--array", "--all", "--states=all", "-o", "%i|%T|%P|%r", *self._ours
        )
        rows = (line.split("|", 3) for line in text.splitlines() if line.count("|") >= 3)
        return {job: State(*fields) for job, *fields in rows}

    def cancel(self, jobs: Sequence[str], *, only_pending: bool = False) -> None:
        for start in range(0, len(jobs), _IDS_PER_CALL):
            pending = ["--state=PENDING"] * only_pending
            _call("scancel", "--quiet", *pending, *self._ours, *jobs[start : start + _IDS_PER_CALL])

    def cancel_all(self, *, only_pending: bool = False) -> None:
        _call("scancel", "--quiet", *["--state=PENDING"] * only_pending, *self._ours)

    def log(self, job: str) -> str | None:
        """The end of what SLURM and the worker wrote; None if the job left no log here."""
        data = read_if_present(f"{self._folder}/{job}_0_log.out")
        if data is None:
            return None
        lines = [line for line in tail(data).splitlines() if not line.startswith("submitit INFO")]
        return _NODE_NAME.sub("<host>", "\n".join(lines))


def _call(*command: str) -> str:
    """In a session of its own, so that a second Ctrl-C cannot keep jobs from being cancelled."""
    variables = {n: value for n, value in os.environ.items() if not n.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_TO_ANSWER,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} did not answer") from None
    if done.returncode:
        raise SlurmError(_said(done.stderr))
    return done.stdout


def _said(text: str) -> str:
    return "; ".join(dict.fromkeys(line.rpartition("error: ")[2] for line in text.splitlines() if line))


@contextmanager
def _without_variables(names: Sequence[str]) -> Iterator[None]:
    """submitit gives sbatch this process's environment, and has no option for another."""
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
