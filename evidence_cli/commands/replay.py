"""`evidence replay`"""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

import click
import msgspec

from evidence.cluster.settings import Slurm
from evidence.errors import EvidenceError, Refused
from evidence.execution.logs import tail
from evidence.records.attachments import MEANINGS, NodeVerdict
from evidence.wording import count, listing, short
from evidence_cli import options
from evidence_cli.repeating import MOST_SHOWN, display, drift_text, sandbox_and_trust
from evidence_cli.terminal import Reply, note, replies
from replay.options import ReplayOptions
from replay.replaying import ReplayReport, replay

_ISOLATION = {
    "none": "none: steps ran with your rights",
    "source-protected": "source-protected: steps had private copies, but ran with your rights",
    "isolated": "isolated: no network, home folder hidden, host read-only",
}


@click.command("replay")
@options.run_argument
@click.option(
    "--node", "nodes", multiple=True, metavar="ID", help="Replay only this node, or this step's nodes."
)
@sandbox_and_trust
@options.from_dirs
@click.option("--rebuild-env", is_flag=True, help="Install the recorded packages in a throwaway environment.")
@click.option("--report", "page", metavar="OUT.html", help="Also write the report, with the verdicts.")
@options.jobs
@options.store
@options.work_dir
@options.executor
@replies
def command(
    run: str | None,
    nodes: tuple[str, ...],
    sandbox: bool | None,
    trust: bool,
    from_dirs: tuple[str, ...],
    rebuild_env: bool,
    page: str | None,
    jobs: int | None,
    store: str | None,
    work_dir: str | None,
    slurm: Slurm | None,
) -> Reply:
    """Verify RUN, a run or a bundle, run its nodes again without the cache, and compare file by file."""
    chosen = ReplayOptions(nodes, sandbox, trust, from_dirs, rebuild_env, jobs, store, work_dir, slurm)
    if page:
        from bundle.report.writing import check_destination  # slow to import

        check_destination(page)
    with display() as listener:
        report = replay(run, chosen, listener)
    if run is None and report.record.run is None:
        note("No bundle was named, so the latest run here was looked for. For a bundle: evidence replay PATH")
    if page:
        _write_page(page, run, chosen, report)
    document = msgspec.to_builtins(report.record) | {"path": report.folder, "kept": report.kept}
    return Reply(document, _lines(report, rebuild_env), report.exit_code)


def _write_page(page: str, run: str | None, chosen: ReplayOptions, report: ReplayReport) -> None:
    """Evidence that does not verify has no page, and the replay's own answer says why."""
    from bundle.report.replayed import Replaying
    from bundle.report.writing import write_report

    remade = {(file.node, file.path): file.replayed for file in report.kept if file.replayed}
    again = Replaying(report.record, remade)
    try:
        write_report(run, page, store=chosen.store, from_dirs=chosen.from_dirs, replay=again)
    except Refused:
        note(f"{page} was not written, as the evidence does not verify.")
    except (EvidenceError, OSError) as error:  # the verdicts are still worth having
        note(f"{page} was not written: {error}")
    else:
        note(f"Wrote {page}.")


def _lines(report: ReplayReport, is_rebuilt: bool) -> Iterator[str]:
    record = report.record
    if report.folder:
        yield from _nodes(report)
        yield ""
    is_partial = record.scope == "partial" and report.folder
    yield f"{record.replay_class}{' (partial)' if is_partial else ''}: {MEANINGS[record.replay_class]}."
    yield from (f"  {finding}" for finding in record.findings[:MOST_SHOWN])
    if len(record.findings) > MOST_SHOWN:
        yield f"  and {len(record.findings) - MOST_SHOWN:,} more; --json lists them all"
    if report.folder:
        yield from (f"  {heading:<10} {text}" for heading, text in _summary(report))
        return
    yield from (f"  {remark}" for remark in record.remarks)
    if record.replay_class in ("incomplete-evidence", "cannot-run"):
        yield "Nothing was run."
    if not is_rebuilt and any(finding.code == "no-package" for finding in record.findings):
        yield "--rebuild-env installs Python packages for you, in a throwaway environment."


def _summary(report: ReplayReport) -> Iterator[tuple[str, str]]:
    record = report.record
    if record.first_diverged:
        yield "first", record.first_diverged
    tally = Counter(node.verdict for node in record.nodes.values())
    yield "nodes", ", ".join(f"{number:,} {verdict}" for verdict, number in tally.most_common())
    yield "run", f"{record.run}, digest {short(record.run_digest)}"
    yield "isolation", _ISOLATION[record.isolation]
    for drift in record.drift:
        yield "drift" if drift.declared else "ambient", drift_text(drift)
    yield from (("note", remark) for remark in record.remarks)
    yield "evidence", _near(report.folder or "")


def _nodes(report: ReplayReport) -> Iterator[str]:
    """A line for each; in a long list, nodes that match are folded, and those that differ come last."""
    nodes = report.record.nodes
    if len(nodes) <= MOST_SHOWN:
        for node_id, node in nodes.items():
            yield from _node(node_id, node, report)
        return
    alike: dict[tuple[str, str | None], list[str]] = {}
    differing = [node_id for node_id, node in nodes.items() if node.verdict == "different"]
    for node_id, node in nodes.items():
        if node.verdict != "different":
            alike.setdefault((node.verdict, node.rule), []).append(node_id)
    for (verdict, rule), node_ids in alike.items():
        yield f"{verdict:<13} {listing(node_ids, 3)}" + (f"  (rule: {rule})" if rule else "")
    for node_id in differing[:MOST_SHOWN]:
        yield from _node(node_id, nodes[node_id], report)
    if len(differing) > MOST_SHOWN:
        yield f"different     and {count(len(differing) - MOST_SHOWN, 'more node')}; --json lists them all"


def _node(node_id: str, node: NodeVerdict, report: ReplayReport) -> Iterator[str]:
    yield f"{node.verdict:<13} {node_id}" + (f"  (rule: {node.rule})" if node.rule else "")
    details = [node.message] if node.message else []
    kept = [file for file in report.kept if file.node == node_id]
    if len(kept) > 1:
        details.append(f"also kept: {listing([file.path for file in kept[1:]])}")
    for file in kept[:1]:
        sides = (("recorded", file.recorded), ("replayed", file.replayed))
        details += (f"{side} copy: {_near(path)}" for side, path in sides if path)
    if node.verdict in ("different", "not-run") and not node.files:
        details += (
            indent(tail(Path(log).read_bytes(), 8), "| ") for log in report.logs.get(node_id, ())[-2:]
        )
    yield from (indent(detail, " " * 16) for detail in details)


def _near(path: str) -> str:
    return min(path, os.path.relpath(path), key=len)
