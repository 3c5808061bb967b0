"""Options that mean the same in every command."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from evidence.cluster.settings import DEFAULT_MAX_JOBS, Slurm
from evidence.errors import UsageError

run_argument = click.argument("run", required=False)
store = click.option(
    "--store", metavar="DIR", envvar="EVIDENCE_STORE", help="The store. [default: the project's .evidence]"
)
cache_dir = click.option(
    "--cache-dir", metavar="DIR", envvar="EVIDENCE_CACHE_DIR", help="A cache outside the store, to share."
)
work_dir = click.option(
    "--work-dir", metavar="DIR", envvar="EVIDENCE_WORK_DIR", help="Where steps run, such as a scratch disk."
)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Cores to use. [default: all]"
)
settings = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Set a parameter of the pipeline."
)
from_dirs = click.option(
    "--from",
    "from_dirs",
    multiple=True,
    type=click.Path(exists=True),
    metavar="DIR",
    help="Look here, by digest, for files that are not in the evidence.",
)


def parse_settings(items: Sequence[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for item in items:
        name, equals, text = item.partition("=")
        name = name.strip()
        if not equals or not name:
            raise UsageError(f"--set {item!r} is not NAME=VALUE", "write it as --set seed=42, without spaces")
        if settings.setdefault(name, text) != text:
            raise UsageError(f"--set gives {name} twice: {settings[name]!r} and {text!r}", "keep one")
    return settings


def executor(function: Callable[..., None]) -> Callable[..., None]:
    """The options of a cluster, which reach the command as one argument: `slurm`, or None."""

    @click.option(
        "--executor",
        type=click.Choice(["local", "slurm"]),
        default="local",
        envvar="EVIDENCE_EXECUTOR",
        help="Where steps run. [default: local]",
    )
    @click.option("--account", metavar="NAME", help="The SLURM account to charge.")
    @click.option("--partition", metavar="NAME", help="The SLURM partition, for steps that name none.")
    @click.option(
        "--max-jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"The most SLURM jobs to have queued or running. [default: -j, or {DEFAULT_MAX_JOBS}]",
    )
    @functools.wraps(function)
    def body(
        executor: str, account: str | None, partition: str | None, max_jobs: int | None, **others: Any
    ) -> None:
        slurm = Slurm(account=account, partition=partition, max_jobs=max_jobs)
        if executor != "slurm" and slurm != Slurm():
            raise click.UsageError("--account, --partition and --max-jobs need --executor slurm")
        function(slurm=slurm if executor == "slurm" else None, **others)

    return body
