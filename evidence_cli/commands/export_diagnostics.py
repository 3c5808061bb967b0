from collections.abc import Iterator

import click
import msgspec

from bundle.diagnostics import Diagnostics, export_diagnostics
from evidence import wording
from evidence_cli import options
from evidence_cli.terminal import Reply, replies


@click.command("export-diagnostics")
@options.run_argument
@click.option("-o", "--output", required=True, metavar="OUT", help="NAME.tar.zst, NAME.zip, or a folder.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@options.store
@replies
def command(run: str | None, output: str, force: bool, store: str | None) -> Reply:
    """Pack RUN's records for whoever helps you, even if it is damaged or unfinished. No data file goes in."""
    done = export_diagnostics(run, output, store=store, force=force)
    return Reply({"ok": True, **msgspec.structs.asdict(done)}, _summary(done))


def _summary(done: Diagnostics) -> Iterator[str]:
    logs = sum(name.endswith(".log") for name in done.files)
    yield f"Wrote {done.path} ({wording.size(done.size)}), for support: it cannot be imported or replayed."
    records = wording.count(len(done.files) - logs, "record")
    findings = wording.count(len(done.findings), "finding")
    yield f"  Inside      {records}, the end of {wording.count(logs, 'log')} and {findings}"
    yield "  They show   file names, parameters, commands and error messages"
    yield "  Not inside  any input, output or code file"
    for found in done.withheld:
        yield f"  Left out    {found.subject}, which holds {found.holds}"
    for found in done.suspicions:
        yield f"Look before you send it: {found.subject} seems to hold {found.holds}"
