"""`evidence methods`"""

import click

from bundle.methods.compose import methods
from bundle.methods.styles import STYLES, Format
from evidence_cli import options
from evidence_cli.terminal import Reply, note, replies


@click.command("methods")
@options.run_argument
@click.option("--format", "style", type=click.Choice(list(STYLES)), default="markdown", show_default=True)
@click.option("--doi", default="", metavar="DOI", help="Where the bundle is archived.")
@options.store
@replies
def command(run: str | None, style: Format, doi: str, store: str | None) -> Reply:
    """Write a methods paragraph and a data and code availability statement for RUN, a run or a bundle."""
    written = methods(run, format=style, doi=doi, store=store)
    for remark in written.remarks:
        note(f"note: {remark}")
    return Reply(written, [written.text])
