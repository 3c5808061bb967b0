"""`evidence audit`"""

import os
from collections import Counter
from collections.abc import Iterator
from textwrap import indent

import click
import msgspec

from evidence.cluster.settings import Slurm
from evidence.errors import UsageError
from evidence.wording import count
from evidence_cli import options
from evidence_cli.repeating import MOST_SHOWN, display, drift_text, sandbox_and_trust
from evidence_cli.terminal import Reply, replies
from replay.auditing import AuditReport, audit
from replay.options import ReplayOptions


@click.command("audit")
@click.argument("nodes", nargs=-1, metavar="[NODE]...")
@click.option("--run", metavar="RUN", help="The run or bundle whose nodes to audit. [default: the latest]")
@sandbox_and_trust
@options.from_dirs
@options.jobs
@options.store
@options.work_dir
@options.executor
@replies
def command(
    nodes: tuple[str, ...],
    run: str | None,
    sandbox: bool | None,
    trust: bool,
    from_dirs: tuple[str, ...],
    jobs: int | None,
    store: str | None,
    work_dir: str | None,
    slurm: Slurm | None,
) -> Reply:
    """Run each NODE (an id or a step; all by default) twice more, as recorded, to see whether it repeats."""
    for name in nodes:
        if run is None and os.path.exists(name) and (name.endswith((".zip", ".zst")) or "/" in name):
            raise UsageError(f"{name} is a path, not a node", f"to audit a bundle, give --run {name}")
    chosen = ReplayOptions(
        nodes, sandbox, trust, from_dirs, jobs=jobs, store=store, work_dir=work_dir, slurm=slurm
    )
    with display() as listener:
        report = audit(run, chosen, listener)
    beside = {"isolation": report.isolation, "drift": report.drift, "remarks": report.remarks}
    return Reply(msgspec.to_builtins(report.record) | beside, _lines(report), report.exit_code)


def _lines(report: AuditReport) -> Iterator[str]:
    nodes = report.record.nodes
    worst_first = sorted(nodes, key=lambda node_id: nodes[node_id].verdict != "not reproducible")
    shown = set(worst_first[:MOST_SHOWN])
    for node_id in (node_id for node_id in nodes if node_id in shown):
        node = nodes[node_id]
        yield f"{node.verdict:<17} {node_id}"
        yield from (indent(text, " " * 20) for text in (node.message, node.remark) if text)
    if len(nodes) > len(shown):
        yield f"and {count(len(nodes) - len(shown), 'more node')}; --json lists them all"
    tally = Counter(node.verdict for node in nodes.values())
    yield ""
    counts = ", ".join(f"{number:,} {verdict}" for verdict, number in tally.items())
    yield f"Audit of run {report.record.run}: {counts}."
    yield from (f"  drift  {drift_text(drift)}" for drift in report.drift if drift.declared)
    yield from (f"  {remark}" for remark in report.remarks)
    if report.is_kept:
        yield "  Kept beside the run, for bundles and reports to cite. The run's digest is unchanged."
