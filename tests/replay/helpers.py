"""An author's project and a reviewer's folder, driven through the Python functions."""

import textwrap

import pytest

import evidence as ev
from bundle.export import export_bundle
from replay.options import ReplayOptions
from replay.replaying import replay
from tests.bundles.forging import with_record_changed
from tests.bundles.making import files_of, repack

isolated = pytest.mark.needs("bwrap")


def run(project, source=None, **options):
    if source:
        project.pipeline(source)
    return ev.run(project.root, ev.RunOptions(**options))


def one_command(project, command, options=""):
    """Run a pipeline of one shell step, `probe`."""
    return run(
        project,
        f"""
        @ev.step({options})
        def probe() -> File:
            return ev.sh({textwrap.dedent(command)!r})

        @ev.pipeline
        def main():
            return {{"probe.txt": probe()}}
        """,
    )


def export(project, name="b.zip", **options):
    path = project.root.parent / name
    export_bundle(None, str(path), store=str(project.store), force=name.endswith("zip"), **options)
    return path


def again(source, **options):
    """Replay a bundle, or a project's latest run."""
    if hasattr(source, "store"):
        return replay(None, ReplayOptions(store=str(source.store), **options))
    return replay(str(source), ReplayOptions(**options))


def verdicts(report):
    return {node_id: node.verdict for node_id, node in report.record.nodes.items()}


def findings(report):
    return {(finding.code, finding.subject) for finding in report.record.findings}


def replayed_text(report):
    (kept,) = report.kept
    with open(kept.replayed) as file:
        return file.read()


def snapshot(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forge(bundle, member, change):
    """With one record changed, and the digests that lead to it brought up to date."""
    path = bundle.with_name("forged.zip")
    path.unlink(missing_ok=True)
    repack(path, with_record_changed(files_of(bundle), f"data/run/{member}", change))
    return path
