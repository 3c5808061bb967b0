"""`evidence report`"""

import click

from bundle.report.writing import write_report
from evidence import wording
from evidence_cli import options
from evidence_cli.terminal import Reply, replies


@click.command("report")
@options.run_argument
@click.option("-o", "--output", default="report.html", show_default=True, metavar="OUT.html")
@options.from_dirs
@options.store
@replies
def command(run: str | None, output: str, from_dirs: tuple[str, ...], store: str | None) -> Reply:
    """Verify RUN, a run or a bundle, and write one offline HTML page of its results and evidence."""
    report = write_report(run, output, store=store, from_dirs=from_dirs)
    return Reply(
        report, [f"Wrote {output} ({wording.size(report.size)}) for run {report.run}: {report.verdict}."]
    )
