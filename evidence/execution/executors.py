"""Where jobs are done. One small interface; the local pool is here, and SLURM's in `cluster`."""

from collections.abc import Collection
from typing import Protocol

from evidence.execution.job import Job, Outcome


class Executor(Protocol):
    """Makes one attempt at each job that it is given. It gives up its jobs when its `Stop` is set."""

    @property
    def width(self) -> int:
        """About how many jobs it does at once."""

    def has_room(self, job: Job) -> bool:
        """Always true while it is idle, so that a job larger than the machine still runs, alone."""

    def submit(self, job: Job) -> None: ...

    def withdraw(self, node_ids: Collection[str]) -> list[Job]:
        """Give back those of these jobs that have not begun."""

    def collect(self) -> list[tuple[Job, Outcome]]:
        """Wait until at least one job has ended, or its `Stop` is set."""

    def close(self) -> None:
        """End whatever is still running."""
