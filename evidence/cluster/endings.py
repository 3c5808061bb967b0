"""What SLURM's states mean, and how each is told to the user."""

import re

from msgspec.structs import replace

from evidence.cluster.slurm import Request, State
from evidence.execution.job import Outcome

SUBMITTED = State("PENDING")
VANISHED = State("VANISHED")
"""SLURM no longer knows the job."""

_MORE_MEMORY = 'ask for more with resources={"memory": …}'
_MORE_TIME = 'ask for more with resources={"time": …}'
_ENDINGS = {
    "BOOT_FAIL": "was lost, as its node did not start",
    "CANCELLED": "was cancelled",
    "COMPLETED": "ended without a result",
    "DEADLINE": "could not finish before its deadline",
    "FAILED": "died",
    "NODE_FAIL": "was lost with its node",
    "OUT_OF_MEMORY": "ran out of memory",
    "PREEMPTED": "was preempted",
    "TIMEOUT": "ran out of wall time",
    "VANISHED": "vanished: SLURM no longer knows it, and it left no result",
}
_LAST_WORDS = {
    "OUT_OF_MEMORY": "oom[-_]kill|Exceeded job memory limit",
    "TIMEOUT": "DUE TO TIME LIMIT",
    "PREEMPTED": "DUE TO PREEMPTION",
    "NODE_FAIL": "DUE TO NODE FAILURE",
    "CANCELLED": "CANCELLED AT",
}
_NEVER_STARTS = re.compile("PartitionTimeLimit|Max.*Per(Job|Node)")
_TOO_MANY = re.compile("MaxSubmit|GrpSubmit|Invalid job array spec", re.IGNORECASE)
_PASSING = re.compile("timed out|temporarily|Unable to contact|Zero Bytes", re.IGNORECASE)


def has_ended(state: State) -> bool:
    return state.name in _ENDINGS


def never_starts(state: State) -> bool:
    """SLURM accepts a job that is past a limit, and leaves it pending for ever.

    Of a job that may go to any of several partitions, the reason is about only one.
    """
    return (
        state.name == "PENDING" and "," not in state.partitions and bool(_NEVER_STARTS.search(state.reason))
    )


def is_too_many(refusal: str) -> bool:
    return bool(_TOO_MANY.search(refusal))


def is_passing(refusal: str) -> bool:
    return bool(_PASSING.search(refusal))


def cause_of(state: State, log: str | None) -> str:
    """The name of the state that says the most. Without cgroups, only the log tells of memory."""
    if state.name in ("CANCELLED", "COMPLETED", "FAILED", "VANISHED"):
        return next((name for name, words in _LAST_WORDS.items() if re.search(words, log or "")), state.name)
    return state.name


def explain(job: str, cause: str, request: Request) -> str:
    """The end of the sentence "the step failed: …"."""
    text = f"its SLURM job {job} {_ENDINGS[cause]}"
    if cause == "OUT_OF_MEMORY":
        return f"{text} ({_amount(request.memory_mb, 'MB')}); {_MORE_MEMORY}"
    if cause == "TIMEOUT":
        return f"{text} ({_amount(request.minutes, 'min')}); {_MORE_TIME}"
    return text


def explain_unbegun(job: str, cause: str, request: Request, log: str | None) -> str:
    """For a job that ended before it took any step."""
    if cause != "FAILED":
        return explain(job, cause, request)
    if log is None:
        return (
            f"its SLURM job {job} died and left no log; the store must be on a file system that nodes share"
        )
    return f"its SLURM job {job} could not start a worker: {log.rpartition(chr(10))[2] or 'it said nothing'}"


def overruled(outcome: Outcome, failure: str) -> Outcome:
    """Whatever the step did, the cluster has failed it."""
    attempts = [replace(outcome.attempts[-1], failure=failure)]
    return replace(outcome, attempts=attempts, outputs=[], observed=None, is_mishap=True)


def _amount(number: int | None, unit: str) -> str:
    return f"{number:,} {unit}" if number else "the cluster's default"
