"""`evidence runs`"""

import click

from evidence_cli import options
from evidence_cli.terminal import Reply, replies
from verify.browsing import RunLine, list_runs


@click.command("runs")
@options.store
@replies
def command(store: str | None) -> Reply:
    """List the runs in the store, oldest first, with the start of each one's digest."""
    runs = list_runs(store)
    return Reply({"runs": runs}, map(_line, runs) if runs else ["No runs yet. Make one with `evidence run`."])


def _line(run: RunLine) -> str:
    nodes = ", ".join(f"{number:,} {status}" for status, number in run.nodes.items())
    return f"{run.run}  {run.status:11}  {(run.digest or '')[:12]}  {nodes}".rstrip()
