"""`evidence trace`, and with it the judgement that `check-manuscript` shares."""

import shutil

import pytest

from bundle.export import export_bundle
from bundle.methods.compose import methods
from bundle.report.writing import write_report
from evidence.errors import Refused, UsageError
from tests.manuscript.studies import damage
from verify.manuscript.check import check_manuscript
from verify.tracing.trace import trace

OLD, NEW = "paper/figures/interval.png", "results/interval.png"


def traced(project, name, ref=None):
    return trace(str(project.root / name), ref, store=str(project.store))


def test_a_renamed_file_leads_back_to_its_sources(own):
    shutil.copy(own.root / NEW, own.root / "Figure 2 final.dat")
    found = own.json("trace", "Figure 2 final.dat")
    assert (found["standing"]["status"], found["standing"]["path"]) == ("current", NEW)
    assert list(found["nodes"]) == ["interval", "resample", "clean"]
    assert (found["nodes"]["resample"]["seed"], found["nodes"]["resample"]["parameters"]) == (
        "2",
        {"draws": "8"},
    )
    assert found["nodes"]["clean"]["command"].startswith("sort ")
    assert [source["path"] for source in found["sources"]] == ["data.tsv"]


def test_a_name_that_is_not_utf8_survives_json(own):
    name = "caf\udce9.png"
    shutil.copy(own.root / NEW, own.root / name)
    assert own.json("trace", name)["file"] == name


def test_a_stale_file_names_its_run_and_what_changed(study):
    said = study.cli("trace", OLD, code=1).stdout
    assert f"made by interval in run {study.first}" in said
    assert "seed changed from 1 to 2 (in resample)" in said
    assert f"the current one is {NEW}" in said


def test_a_reused_file_is_credited_to_the_run_that_executed_it(study):
    standing = traced(study, "results/overview.png").standing
    assert (standing.status, standing.run, standing.made_in) == ("current", study.second, study.first)


def test_a_named_run_is_the_measure(study):
    assert traced(study, OLD, study.first).standing.status == "current"
    later = traced(study, NEW, study.first).standing
    assert later.status == "stale"
    assert f"that run is later than run {study.first}" in later.remarks


def test_sources_and_strangers(study):
    assert (traced(study, "data.tsv").standing.node, traced(study, "data.tsv").standing.status) == (
        None,
        "current",
    )
    assert "not from any run" in study.cli("trace", "paper/figures/photo.png", code=1).stdout
    for name in ("results", "nothing.png"):
        with pytest.raises(UsageError, match=name):
            traced(study, name)


def test_only_changes_upstream_of_the_file_are_blamed(own):
    own.run("--set", "seed=2", "--set", "stamp=b")
    assert [change.field for change in traced(own, OLD).standing.changes] == ["seed"]


def test_a_figure_that_differs_only_in_a_stamp_is_current(own):
    own.run("--set", "stamp=b")
    standing = traced(own, "paper/figures/overview.png").standing
    assert standing.status == "current"
    assert standing.remarks == ["not the same bytes, but equal under the png rule"]


@pytest.mark.parametrize(("name", "old", "new"), [("data.tsv", "2", "3"), ("pipeline.py", "= 8", "= 9")])
def test_an_edit_since_the_run_leaves_a_result_unconfirmed(own, name, old, new):
    own.edit(name, old, new)
    standing = traced(own, NEW).standing
    assert (standing.status, standing.remarks) == (
        "unconfirmed",
        [f"since the latest run, {name} was edited"],
    )


def test_a_source_that_became_executable_leaves_a_result_unconfirmed(own):
    (own.root / "pipeline.py").chmod(0o755)
    assert traced(own, NEW).standing.status == "current"
    (own.root / "data.tsv").chmod(0o755)
    assert traced(own, NEW).standing.remarks == ["since the latest run, data.tsv is now executable"]
    assert own.run("--set", "seed=2")["nodes"]["clean"]["status"] == "ran"


def test_only_a_files_own_sources_count_and_folders_are_listed_again(project):
    project.pipeline("""
        @ev.step()
        def listed(folder: Directory) -> File:
            return ev.sh("ls {folder} > {out}")

        @ev.pipeline
        def main():
            return {"a": listed(Directory("a")), "b": listed(Directory("b"))}
        """)
    project.write("a/one", "1")
    project.write("b/two", "2")
    project.run()
    project.write("a/three", "3")
    assert traced(project, "results/a").standing.remarks == ["since the latest run, a/three was added"]
    assert traced(project, "results/b").standing.status == "current"
    project.run()
    project.write("old", "one\n")
    assert [change.field for change in traced(project, "old").standing.changes] == ["input a/three"]


def test_a_run_that_stopped_short_confirms_nothing(own):
    own.run("--until", "clean")
    assert traced(own, NEW).standing.status == "unconfirmed"
    own.edit("pipeline.py", "return random.Random", "return 1 / 0 + random.Random")
    own.run(code=1)
    assert traced(own, NEW).standing.status == "unconfirmed"


def test_a_branch_and_a_fan_out_are_part_of_the_lineage(project):
    project.pipeline("""
        @ev.step()
        def items() -> list[str]:
            return ["x", "y"]

        @ev.step()
        def wanted() -> bool:
            return True

        @ev.step()
        def say(word: str) -> File:
            return ev.sh("echo {word} > {out}")

        @ev.step()
        def join(parts: dict[str, File]) -> File:
            return ev.sh("cat {parts} > {out}")

        @ev.step()
        def last(file: File) -> File:
            return ev.sh("tac {file} > {out}")

        @ev.pipeline
        def main():
            joined = join(ev.map(say, over=items(), as_="word"))
            return {"out": last(ev.branch(wanted(), joined, File("pipeline.py")))}
        """)
    project.run()
    assert set(traced(project, "results/out").nodes) == {"last", "join", "wanted", "say.x", "say.y", "items"}


def test_only_what_the_answer_rests_on_is_verified_and_the_answer_says_so(own, study):
    total = len(own.json("show")["manifest"]["nodes"])
    said = f"the nodes that this answer rests on (3 of {total})"
    assert f"Verified in run {study.second}: its top-level records and {said}" in own.cli("trace", NEW).stdout
    assert [(part.run, part.verified) for part in traced(own, OLD).partly_verified] == [(study.first, 3)]
    damage(own, (own.root / "results/overview.png").read_bytes())
    assert traced(own, NEW).standing.status == "current"
    # That the latest run lacks a file takes all of that run to show.
    for name in ("results/overview.png", OLD, "paper/figures/photo.png"):
        with pytest.raises(Refused, match="overview"):
            traced(own, name)


def test_a_result_whose_makers_index_was_emptied_is_refused(own, study):
    index = own.store / "runs" / study.second / "nodes/interval/outputs/index.json"
    index.unlink()
    index.write_text('{"files":[],"schema":"evidence-index/1"}')
    with pytest.raises(Refused, match="nodes/interval/outputs"):
        traced(own, NEW)


def test_a_bundle_is_enough(study, tmp_path):
    for mode in ("with-files", "manifest-only"):
        bundle = export_bundle(None, str(tmp_path / f"{mode}.zip"), mode=mode, store=str(study.store)).path
        found = trace(str(study.root / NEW), bundle)
        assert (found.standing.status, found.project_checked, len(found.nodes)) == ("current", False, 3)
        assert found.partly_verified == []
        old = trace(str(study.root / OLD), bundle).standing
        assert (old.status, old.remarks) == ("unknown", [f"has the name of {NEW}, but other content"])


def test_a_damaged_older_run_is_not_taken_for_no_run(own, study):
    damage(own, (own.root / OLD).read_bytes())
    with pytest.raises(Refused, match=study.first):
        traced(own, OLD)
    (own.store / "runs" / study.first / "manifest.json").unlink()
    assert traced(own, OLD).standing.status == "unconfirmed"


@pytest.mark.parametrize("fault", ["payload", "record", "without-artifacts"])
def test_nothing_is_claimed_from_evidence_that_does_not_hold(own, study, fault):
    ref, store = None, str(own.store)
    if fault == "payload":
        damage(own, (own.root / "results/clean.tsv").read_bytes())
    elif fault == "record":
        (own.store / "runs" / study.second / "provenance.json").unlink()
    else:
        ref = export_bundle(None, str(own.root / "bare.zip"), mode=fault, store=store).path
    manuscript = str(own.write("paper.md", f"![]({NEW})"))
    commands = [
        lambda: traced(own, NEW, ref),
        lambda: check_manuscript(manuscript, ref, store=store),
        lambda: methods(ref, store=store),
        *([] if ref else [lambda: write_report(ref, str(own.root / "page.html"), store=store)]),
    ]
    for command in commands:
        with pytest.raises(Refused):
            command()
    assert not (own.root / "page.html").exists()
