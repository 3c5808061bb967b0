"""`evidence cache verify | stats | gc`"""

import click

from evidence.store.collecting import collect_garbage
from evidence.store.store import Store
from evidence.wording import count, listing, size
from evidence_cli import options
from evidence_cli.terminal import Reply, progress_bar, replies
from verify.cache import cache_stats, verify_cache


@click.group("cache")
def command() -> None:
    """Verify, measure or clean the cache."""


@command.command()
@options.store
@options.cache_dir
@replies
def verify(store: str | None, cache_dir: str | None) -> Reply:
    """Put every entry through the six checks, hashing every stored output again. Changes nothing."""
    with progress_bar() as progress:
        result = verify_cache(store, cache_dir, progress)
    entries = count(result.entries, "entry", "entries")
    if not result.ok:
        verdict = (
            f"{count(len(result.findings), 'finding')} in {entries}. A run will execute those nodes again."
        )
        return Reply(result, [*map(str, result.findings), verdict], 3)
    dropped = f"; {result.dropped:,} have their outputs dropped (keep=False)" if result.dropped else ""
    return Reply(result, [f"{entries} passed all six checks ({size(result.bytes_hashed)} hashed){dropped}."])


@command.command()
@options.store
@options.cache_dir
@replies
def stats(store: str | None, cache_dir: str | None) -> Reply:
    """Count what the store holds."""
    found = cache_stats(store, cache_dir)
    lines = [
        f"runs      {found.runs:,}",
        f"entries   {found.entries:,}",
        f"payloads  {found.objects:,} ({size(found.object_bytes)})",
        f"records   {size(found.record_bytes)}",
    ]
    return Reply(found, lines)


@command.command()
@click.option(
    "--keep-last", type=click.IntRange(min=0), metavar="N", help="Remove all but the last N runs too."
)
@click.option("-n", "--dry-run", is_flag=True, help="Only say what would be removed.")
@options.store
@options.cache_dir
@replies
def gc(keep_last: int | None, dry_run: bool, store: str | None, cache_dir: str | None) -> Reply:
    """Remove what no kept run reaches, in this project or in one that shares its cache."""
    done = collect_garbage(Store.find(store, cache_dir), keep_last, dry_run=dry_run)
    if done.deferred:
        return Reply(
            done, ["Nothing was removed: a run is using this store or its cache. Try again after it."]
        )
    things = [
        count(len(done.runs), "run"),
        count(done.entries, "entry", "entries"),
        count(done.objects, "payload"),
    ]
    lines = [f"{'Would remove' if dry_run else 'Removed'} {listing(things)} ({size(done.bytes)})."]
    lines += [f"  runs  {listing(done.runs)}"] * bool(done.runs)
    if done.closed:
        lines.append(
            f"The shared cache was kept: you may not read {listing(done.closed)}, which may need it."
        )
    return Reply(done, lines)
