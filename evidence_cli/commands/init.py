"""`evidence init`"""

import shlex

import click

from evidence.recording.starter import init
from evidence.wording import listing
from evidence_cli.terminal import Reply, replies


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False))
@replies
def command(folder: str) -> Reply:
    """Start a project in FOLDER with a small working pipeline. Nothing is ever overwritten."""
    written = init(folder)
    go_there = "" if folder == "." else f"cd {shlex.quote(folder)} && "
    lines = [
        f"Wrote {listing(written)}.",
        f"Next: {go_there}evidence run",
        "To wrap scripts that you already have, without Python, see `evidence record --help`.",
    ]
    return Reply({"files": written}, lines)
