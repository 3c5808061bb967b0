"""`evidence why-cache-missed`"""

from collections.abc import Iterator

import click

from evidence.errors import UsageError
from evidence.planning.accounts import full_account
from evidence.records.cache import Decision
from evidence.running.options import RunOptions
from evidence.store.store import Store
from evidence_cli import options
from evidence_cli.terminal import Reply, replies
from verify.misses import last_miss, past_decision, why_cache_missed


@click.command("why-cache-missed")
@click.argument("node")
@options.settings
@click.option("--run", metavar="RUN", help="Explain what this past run, or bundle, decided.")
@click.option("--pipeline", type=click.Path(), help="The pipeline's file. [default: as for `run`]")
@options.store
@options.cache_dir
@replies
def command(
    node: str,
    settings: tuple[str, ...],
    run: str | None,
    pipeline: str | None,
    store: str | None,
    cache_dir: str | None,
) -> Reply:
    """Say whether `evidence run` would reuse NODE and, if not, exactly what changed. No step is executed."""
    if run:
        if settings:
            raise UsageError("--set cannot change what a past run decided", "leave out --set or --run")
        decision = past_decision(node, run, store)
        return Reply(decision, full_account(decision))
    chosen = RunOptions(settings=options.parse_settings(settings), store=store, cache_dir=cache_dir)
    decision = why_cache_missed(node, pipeline, chosen)
    return Reply(decision, _with_last_miss(decision, store))


def _with_last_miss(decision: Decision, store: str | None) -> Iterator[str]:
    """Someone who asks just after a surprising run means that run."""
    yield from full_account(decision)
    if decision.decision == "hit" and (missed := last_miss(decision.node, Store.find(store))):
        yield f"\nThe latest run, {missed[0]}, did execute it:"
        yield from full_account(missed[1])
