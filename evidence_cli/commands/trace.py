"""`evidence trace`"""

from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent

import click

from evidence import wording
from evidence_cli import options, standings
from evidence_cli.terminal import Reply, replies
from verify.answers import part_in_words
from verify.tracing.trace import Maker, Tracing, trace

MOST_PER_STEP = 4
MOST_SOURCES = 20
LONGEST_PARAMETERS = 400
LONGEST_COMMAND = 1000


@click.command("trace")
@click.argument("file")
@click.option("--run", metavar="RUN", help="Judge by this run or bundle. [default: the latest run]")
@options.store
@replies
def command(file: str, run: str | None, store: str | None) -> Reply:
    """Find the run, code, seed and inputs that made FILE, by its content, whatever it is now called.

    Exits 0 if it is current, and 1 if it is stale, unconfirmed or not from any run.
    """
    found = trace(file, run, store=store)
    return Reply(found, _lines(found), 0 if found.standing.status == "current" else 1)


def _lines(found: Tracing) -> Iterator[str]:
    standing, scope = found.standing, standings.scope(found.against, found.project_checked)
    if standing.status == "unknown":
        yield f"{found.file} is not from any run on record here."
    else:
        yield f"{found.file} is {standing.status}, judged by {scope}."
        yield f"  It is {standings.origin(standing)}."
    yield from (f"  - {text}" for text in standings.explanations(standing))
    if found.also:
        yield f"  The same bytes are also {wording.listing(found.also, 3)}."
    by_step = defaultdict(list)
    for node_id, maker in found.nodes.items():
        by_step[maker.step].append(node_id)
    for step, ids in by_step.items():
        for node_id in ids[: MOST_PER_STEP if len(ids) <= MOST_PER_STEP else 1]:
            yield from _node(node_id, found.nodes[node_id])
        if len(ids) > MOST_PER_STEP:
            seeds = list(dict.fromkeys(filter(None, (found.nodes[node_id].seed for node_id in ids[1:]))))
            seeded = f", seeded with {wording.listing(seeds, 10)}" if seeds else ""
            yield f"\nand {len(ids) - 1:,} more nodes of {step}{seeded}; --json gives each"
    if found.sources:
        yield "\nSources"
        yield from (f"  {wording.short(each.sha256)}  {each.path}" for each in found.sources[:MOST_SOURCES])
    if len(found.sources) > MOST_SOURCES:
        yield f"  and {len(found.sources) - MOST_SOURCES:,} more"
    for part in found.partly_verified:
        yield f"\n{part_in_words(part.run, part.verified, part.nodes)}"


def _node(node_id: str, maker: Maker) -> Iterator[str]:
    yield f"\n{node_id}  ({maker.code})"
    sources = [each.path for each in maker.inputs if not each.node]
    parameters = ", ".join(f"{name} = {value}" for name, value in maker.parameters.items())
    rows = {
        "from": wording.listing([*maker.after, *sources]),
        "seed": maker.seed,
        "parameters": wording.clipped(parameters, LONGEST_PARAMETERS),
        "software": wording.listing([*maker.programs, *maker.packages]),
        "command": wording.clipped(maker.command or "", LONGEST_COMMAND),
    }
    for heading, text in rows.items():
        if text:
            yield f"  {heading:<11}{indent(text, ' ' * 13).lstrip()}"
