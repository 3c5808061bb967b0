"""What may be said about a cluster. None of it is in any key."""

from typing import Annotated

from msgspec import Meta

from evidence.records.canonical import Record

DEFAULT_MAX_JOBS = 100
DEFAULT_FILE_WAIT = 90
"""Seconds. NFS clients trust what they last saw of a folder for up to 60."""


class Slurm(Record, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """What is left out is taken from `[tool.evidence.slurm]` in the project's pyproject.toml."""

    account: str | None = None
    partition: str | None = None
    """For the steps that name none."""
    max_jobs: Annotated[int, Meta(ge=1)] | None = None
    """The most that are pending or running at once."""
    file_wait: Annotated[float, Meta(gt=0, le=86_400)] | None = None
    """Seconds for what a job wrote to become visible here."""
    sbatch: dict[str, str | int | bool] = {}
    """Further long options of sbatch, without their dashes."""
