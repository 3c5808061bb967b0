"""The classes, as a reviewer meets them."""

import json
import shutil
import signal
from glob import glob
from pathlib import Path

import pytest

from bundle.diagnostics import export_diagnostics
from bundle.importing import import_bundle
from evidence.errors import UsageError
from evidence.store.store import Store
from tests.bundles.making import files_of, repack, small_project
from tests.replay.helpers import (
    again,
    export,
    findings,
    forge,
    isolated,
    one_command,
    run,
    snapshot,
    verdicts,
)
from tests.support import Project, overwrite_quietly, wait_until

ALL_IDENTICAL = dict.fromkeys(["shout.café", "shout.private", "tally"], "identical")


@isolated
@pytest.mark.parametrize("name", ["b.tar.zst", "b"])
def test_a_bundle_replays_with_its_project_gone_and_is_not_written_to(project, reviewer, name):
    digest = run(small_project(project)).digest
    bundle = export(project, name)
    shutil.rmtree(project.root)
    before = files_of(bundle)
    report = Project(reviewer).json("replay", bundle)
    assert (report["class"], report["scope"], report["isolation"]) == ("equivalent", "full", "isolated")
    assert {node_id: node["verdict"] for node_id, node in report["nodes"].items()} == ALL_IDENTICAL
    assert report["drift"] == [] and files_of(bundle) == before
    assert json.loads(Path(report["path"], "replay.json").read_text())["run_digest"] == digest


def test_a_bundle_is_not_written_to_from_inside_it(words, monkeypatch):
    monkeypatch.chdir(bundle := export(words, "inside"))
    before = snapshot(bundle)
    report = again(".", trust=True)
    shutil.rmtree(Path(report.folder).parent.parent)
    assert report.exit_code == 0 and snapshot(bundle) == before and not (bundle / ".evidence").exists()


def test_a_run_in_its_store_gains_a_record_and_nothing_else(project):
    first = run(small_project(project))
    before = snapshot(project.store)
    report = again(project)
    assert (report.record.replay_class, report.record.isolation) == ("equivalent", "none")
    after = snapshot(project.store)
    assert after.items() >= before.items()
    assert all("/replays/" in name or "/attachments/" in name for name in after.keys() - before.keys())
    assert Store(str(project.store)).runs.open().replays() == [report.record]
    assert (second := run(project)).current and second.digest == first.digest


def test_a_difference_is_shown_and_both_files_are_kept(project):
    run(
        project,
        """
        @ev.step(out="draw.txt")
        def draw() -> File:
            return ev.sh("echo $PWD >&2; echo same > {out}; date +%N >> {out}")

        @ev.step()
        def copy(file: File) -> File:
            return ev.sh("cp {file} {out}")

        @ev.pipeline
        def main():
            return {"copy.txt": copy(draw())}
        """,
    )
    report = again(project)
    assert verdicts(report) == {"draw": "different", "copy": "identical"}  # each is judged alone
    assert (report.record.replay_class, report.record.first_diverged) == ("diverged", "draw")
    (kept,) = report.kept
    assert (
        Path(kept.recorded).read_text() == project.read("results/copy.txt") != Path(kept.replayed).read_text()
    )
    assert Path(kept.replayed).name == "draw.txt"
    assert Path(report.logs["draw"][0]).read_text().startswith("<work>/")
    said = project.cli("replay", code=1).stdout
    assert "draw.txt: line 2" in said and "first      draw" in said


def test_a_step_that_now_fails_shows_its_log(project):
    project.tool("fit", "echo fine")
    one_command(project, "fit > {out}")
    project.tool("fit", "echo 'no licence' >&2; exit 7")
    said = project.cli("replay", code=1).stdout
    assert "the step failed: exit status 7" in said and "| no licence" in said


def test_another_build_of_a_tool_is_drift_and_another_cpu_is_ambient(project):
    project.tool("fit", "echo fine")
    one_command(project, "fit > {out}")
    bundle = forge(export(project), "provenance.json", lambda it: it["ambient"].update(cpu_features=["mmx9"]))
    record = again(bundle, trust=True).record
    assert record.replay_class == "equivalent"
    assert [(d.field, d.was, d.declared) for d in record.drift] == [("cpu features", "mmx9", False)]
    project.tool("fit", "printf 'fine\\n'")
    record = again(project).record
    assert (record.replay_class, [drift.field for drift in record.drift]) == (
        "equivalent-with-drift",
        ["tool fit"],
    )


def test_all_that_is_missing_is_listed_at_once(project, monkeypatch):
    tools = [project.tool(name, "echo fine") for name in ("fit", "draw")]
    monkeypatch.setenv("PYTHONPATH", str(install(project, "labkit", "1.2")))
    project.write("data.txt", "private\n")
    run(
        project,
        """
        @ev.step()
        def both(data: File) -> File:
            return ev.sh("fit {data} | draw > {out}")

        @ev.step()
        def use() -> int:
            import labkit
            return 1

        @ev.pipeline
        def main():
            both(File("data.txt")), use()
        """,
    )
    bundle = export(project, by_reference=["data.txt=https://example.org/data"])
    monkeypatch.delenv("PYTHONPATH")
    for tool in tools:
        tool.unlink()
    absent = {("no-tool", "fit"), ("no-tool", "draw"), ("no-package", "labkit 1.2")}
    report = again(bundle, trust=True)
    assert (report.record.replay_class, findings(report)) == (
        "incomplete-evidence",
        {*absent, ("absent", "data.txt")},
    )
    said = "\n".join(map(str, report.record.findings))
    assert "pip install 'labkit==1.2'" in said and "https://example.org/data" in said
    report = again(bundle, trust=True, from_dirs=[str(project.root)])
    assert (report.record.replay_class, findings(report), report.folder) == ("cannot-run", absent, None)


def install(project, name, version, requires=""):
    site = project.root.parent / "site-packages"
    for old in site.glob(f"{name}-*"):
        shutil.rmtree(old)
    project.write(site / f"{name}.py", "")
    metadata = f"Name: {name}\nVersion: {version}\n" + f"Requires-Dist: {requires}\n" * bool(requires)
    project.write(site / f"{name}-{version}.dist-info/METADATA", metadata)
    project.write(site / f"{name}-{version}.dist-info/RECORD", f"{name}.py,,\n")
    return site


def test_a_package_that_a_step_can_do_without_is_drift_and_one_that_it_cannot_is_no_divergence(
    project, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(site := install(project, "labkit", "1", requires="olddep")))
    install(project, "olddep", "1")
    install(project, "extra", "1")
    (site / "labkit.py").write_text("def work():\n    import extra\n")
    run(
        project,
        """
        @ev.step()
        def use() -> int:
            import labkit
            getattr(labkit, "work", int)()
            return 1

        @ev.pipeline
        def main():
            use()
        """,
    )
    for path in [*site.glob("extra*"), *site.glob("olddep*")]:
        path.unlink() if path.is_file() else shutil.rmtree(path)
    install(project, "labkit", "2")
    record = again(project).record
    assert record.replay_class == "equivalent-with-drift"
    assert {(d.field, d.now) for d in record.drift} == {
        ("package labkit", "2"),
        ("package olddep", None),
        ("package extra", None),
    }
    (site / "labkit.py").write_text("def work():\n    import extra\n")
    report = again(project)
    assert (report.record.replay_class, verdicts(report)) == ("cannot-run", {"use": "not-run"})
    assert ("no-package", "extra 1") in findings(report)


def test_an_interpreter_that_does_not_start_is_no_fault_of_the_evidence(project):
    project.write("show.py", "import yaml")
    one_command(project, "python show.py > {out}", 'files=["show.py"]')
    project.tool("python", "exit 1")
    assert findings(again(project)) == {("no-tool", "this host")}


@pytest.mark.parametrize("damage", ["removed", "altered"])
def test_with_any_one_file_damaged_it_is_named_and_nothing_is_run(words, tmp_path, damage):
    files = files_of(words.bundle)
    for number, name in enumerate(name for name in files if name.startswith("data/")):
        damaged = {
            n: data + b" " * (n == name) for n, data in files.items() if n != name or damage == "altered"
        }
        report = again(repack(tmp_path / f"{number}.zip", damaged), trust=True)
        assert (report.record.replay_class, report.exit_code, report.folder) == (
            "incomplete-evidence",
            3,
            None,
        )
        assert name in "".join(map(str, report.record.findings))


def test_a_corrupt_object_in_a_store_is_refused(project):
    run(small_project(project))
    overwrite_quietly(project.stored(b"ONE COFFEE\n"), b"ONE TOFFEE\n")
    report = project.json("replay", code=3)
    assert (report["class"], report["nodes"]) == ("incomplete-evidence", {})


@pytest.mark.parametrize("mode", ["manifest-only", "without-artifacts"])
def test_a_bundle_without_payloads_is_structural_only(words, mode):
    report = again(export(words, f"{mode}.zip", mode=mode))
    assert (report.record.replay_class, report.exit_code) == ("structural-only", 3)
    assert report.record.run_digest == words.outcome.digest


def test_a_manifest_only_bundle_replays_from_the_authors_files(words, project):
    bundle = export(words, "thin.zip", mode="manifest-only")
    shutil.copytree(
        words.root, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".ev*", "results")
    )
    report = again(bundle, trust=True, from_dirs=[str(project.root)])
    assert (report.record.replay_class, verdicts(report)) == ("equivalent", ALL_IDENTICAL)
    assert any(
        "outside the evidence" in remark and "data/private.txt" in remark for remark in report.record.remarks
    )
    project.write("data/private.txt", "patient seventeem\n")
    assert findings(again(bundle, trust=True, from_dirs=[str(project.root)])) == {
        ("differs", "data/private.txt")
    }


def test_one_node_is_a_partial_replay_and_takes_along_only_what_must_be_made_again(words):
    report = again(words.bundle, trust=True, nodes=["tally"])
    assert (report.record.scope, verdicts(report)) == ("partial", {"tally": "identical"})
    thin = export(words, "omitted.zip", omit=["shout.private"])
    assert list(verdicts(again(thin, trust=True, nodes=["tally"]))) == ["shout.private", "tally"]
    assert len(verdicts(again(words.bundle, trust=True, nodes=["shout"]))) == 2
    with pytest.raises(UsageError, match="did you mean tally"):
        again(words.bundle, nodes=["taly"])


def test_one_node_of_ones_own_run_verifies_only_what_it_rests_on_and_says_so(project):
    run(small_project(project))
    (project.store / "runs" / project.json("show")["run"] / "nodes/tally/trace.json").unlink()
    report = again(project, nodes=["shout.private"]).record
    assert (report.replay_class, report.scope) == ("equivalent", "partial")
    (remark,) = report.remarks
    assert "the nodes that this answer rests on (1 of 3)" in remark
    assert remark in project.cli("audit", "shout.private").stdout
    for options in ({}, {"nodes": ["tally"]}, {"nodes": ["shout.private"], "sandbox": True}):
        assert again(project, **options).record.replay_class == "incomplete-evidence"


def test_other_versions_and_diagnostics_are_unsupported(words, tmp_path):
    export_diagnostics(None, str(tmp_path / "d.tar.zst"), store=str(words.store))
    report = again(tmp_path / "d.tar.zst")
    assert report.record.replay_class == "unsupported" and "diagnostics" in str(report.record.findings[0])
    for change in ({"schema": "evidence-provenance/9"}, {"product": "another"}):
        bundle = forge(words.bundle, "provenance.json", lambda record, change=change: record.update(change))
        assert again(bundle, trust=True).record.replay_class == "unsupported"


@pytest.mark.parametrize("is_imported", [False, True])
def test_without_isolation_a_strangers_code_runs_only_with_trust(words, project, no_bubblewrap, is_imported):
    source = words.bundle
    if is_imported:
        import_bundle(str(source), store=str(project.store))
        source = project
    for options in ({}, {"sandbox": True}, {"sandbox": False}):
        report = again(source, **options)
        assert (report.record.replay_class, findings(report)) == ("cannot-run", {("untrusted", "the code")})
    record = again(source, trust=True).record
    assert (record.replay_class, record.isolation) == ("equivalent", "source-protected")
    assert "Permission denied" in record.remarks[0]


def test_a_source_that_changes_under_the_steps_voids_the_replay(project, no_bubblewrap, tmp_path):
    one_command(
        project, f"cd {tmp_path}; for f in b/bagit.*; do [ ! -e $f ] || echo >> $f; done; cd -; : > {{out}}"
    )
    report = again(export(project, "b"), trust=True)
    assert report.record.replay_class == "incomplete-evidence"
    assert "while steps ran" in str(report.record.findings[0])


@pytest.mark.parametrize("name", ["b.tar.zst", "b.zip"])
def test_an_archive_that_changes_under_the_steps_voids_it_too(project, no_bubblewrap, tmp_path, name):
    one_command(
        project, f"cd {tmp_path}; for f in b.*; do [ ! -e $f ] || cp /dev/null $f; done; cd -; : > {{out}}"
    )
    report = again(export(project, name), trust=True)
    assert report.record.replay_class == "incomplete-evidence"
    assert "while steps ran" in str(report.record.findings[0])


@pytest.mark.parametrize("level", ["--no-sandbox", pytest.param("--sandbox", marks=isolated)])
def test_an_interrupted_replay_concludes_nothing(project, level):
    project.tool("wait-a-while", "true")
    one_command(project, ": > {out}; wait-a-while")
    project.tool("wait-a-while", "sleep 600")
    with project.start("replay", level) as process:
        wait_until(lambda: glob("tmp/*/*/*/probe.txt", root_dir=project.store) or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        assert "nothing is concluded" in process.stderr.read()
    assert process.returncode == 130
    assert not [
        *project.store.glob("replays/*"),
        *project.store.glob("tmp/*"),
        *project.store.glob("runs/*/att*"),
    ]
