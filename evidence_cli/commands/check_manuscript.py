"""`evidence check-manuscript`"""

from collections import Counter
from collections.abc import Iterator

import click

from evidence import wording
from evidence_cli import options, standings
from evidence_cli.terminal import Reply, replies
from verify.manuscript.check import ManuscriptCheck, check_manuscript

_WORST_FIRST = ("stale", "unconfirmed", "missing", "unknown", "current")


@click.command("check-manuscript")
@click.argument("file")
@click.option("--run", metavar="RUN", help="Judge by this run or bundle. [default: the latest run]")
@click.option("--strict", is_flag=True, help="Also fail for files that are not from any run.")
@options.store
@replies
def command(file: str, run: str | None, strict: bool, store: str | None) -> Reply:
    """Check each figure and included table of FILE, a LaTeX, Markdown, Quarto or Word manuscript.

    Exits 1 if one is stale, unconfirmed or missing, or has a result's name but other content. Other files
    that no run made, such as photographs, are listed.
    """
    found = check_manuscript(file, run, strict=strict, store=store)
    return Reply(found, _lines(found), 0 if found.ok else 1)


def _lines(found: ManuscriptCheck) -> Iterator[str]:
    for item in found.items:
        yield f"{item.status:<12}{item.name}  ({item.where})"
        if item.standing is None:
            yield f"{'':<12}there is no such file"
        else:
            yield f"{'':<12}{standings.origin(item.standing)}"
            yield from (f"{'':<12}- {text}" for text in standings.explanations(item.standing))
    counts: Counter[str] = Counter(item.status for item in found.items)
    tally = ", ".join(f"{counts[status]:,} {status}" for status in _WORST_FIRST if status in counts)
    scope = standings.scope(found.run, found.project_checked)
    yield (
        f"\n{tally}, judged by {scope}." if tally else f"{found.manuscript} includes no figure or table file."
    )
    if found.unchecked:
        parts = [f"{noun} ({number:,})" for noun, number in found.unchecked.items()]
        yield f"Not checked: {wording.listing(parts)}."
