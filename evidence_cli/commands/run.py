"""`evidence run`"""

import sys
from collections.abc import Collection, Iterator

import click

from evidence.cluster.settings import Slurm
from evidence.planning.accounts import one_line
from evidence.records.cache import Decision
from evidence.running.options import RunOptions
from evidence.running.runner import run
from evidence.wording import count
from evidence_cli import options
from evidence_cli.run_display import run_display, show_failures, summary
from evidence_cli.terminal import Reply, replies


@click.command("run")
@click.argument("pipeline", required=False, type=click.Path())
@options.settings
@options.jobs
@click.option("-n", "--dry-run", is_flag=True, help="Say what would run, and why. Execute nothing.")
@click.option("--until", multiple=True, metavar="NODE", help="Run only this node, and what it needs.")
@click.option("-k", "--keep-going", is_flag=True, help="After a failure, run all that does not depend on it.")
@click.option("--no-cache", is_flag=True, help="Execute every node, and replace its cache entry.")
@click.option("--link-inputs", is_flag=True, help="Link large inputs that would be copied; check them after.")
@options.store
@options.cache_dir
@options.work_dir
@options.executor
@replies
def command(
    pipeline: str | None,
    settings: tuple[str, ...],
    jobs: int | None,
    dry_run: bool,
    until: tuple[str, ...],
    keep_going: bool,
    no_cache: bool,
    link_inputs: bool,
    store: str | None,
    cache_dir: str | None,
    work_dir: str | None,
    slurm: Slurm | None,
) -> Reply:
    """Run PIPELINE (pipeline.py, or else evidence.toml), reusing what is verified to be unchanged."""
    chosen = RunOptions(
        settings=options.parse_settings(settings),
        jobs=jobs,
        until=until,
        keep_going=keep_going,
        use_cache=not no_cache,
        link_inputs=link_inputs,
        store=store,
        cache_dir=cache_dir,
        work_dir=work_dir,
        slurm=slurm,
        invocation=["evidence", *sys.argv[1:]],
    )
    if dry_run:
        from evidence.running.previewing import preview  # a run begins sooner without it

        foreseen = preview(pipeline, chosen)
        return Reply(foreseen, _foreseen(foreseen.nodes.values()))
    return run_and_show(pipeline, chosen)


def run_and_show(pipeline: str | None, chosen: RunOptions) -> Reply:
    with run_display() as display:
        report = run(pipeline, chosen, display)
    show_failures(report)
    return Reply(report, summary(report), report.exit_code)


def _foreseen(decisions: Collection[Decision]) -> Iterator[str]:
    misses = [decision for decision in decisions if decision.decision != "hit"]
    for decision in misses:
        fate = "may run" if decision.cause == "upstream" else "would run"
        yield f"{fate:9}  {decision.node}  ({one_line(decision)})"
    unsure = sum(decision.cause == "upstream" for decision in misses)
    hits = len(decisions) - len(misses)
    yield f"{count(len(misses) - unsure, 'node')} would run, {unsure:,} may run, {hits:,} would be reused."
