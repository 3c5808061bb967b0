import json
import shutil

import pytest

from bundle.diagnostics import export_diagnostics
from bundle.importing import import_bundle
from evidence.errors import Refused, UsageError
from tests.bundles.making import MODES, export, files_of, repack, resealed, sha256
from tests.support import Project
from verify.opening import open_run
from verify.verification import verify


def imported(project, bundle, **options):
    return import_bundle(str(bundle), store=str(project.store), **options)


@pytest.mark.parametrize("mode", MODES)
def test_an_imported_run_is_the_run_that_was_exported_and_is_not_cached(finished, project, out, mode):
    options = {"mode": mode, "by_reference": ["private.txt=doi:10.1000/x"]}
    export(finished, out, **options)
    assert imported(project, out).digest == finished.outcome["digest"]
    stored, packed = verify(store=str(project.store)), verify(str(out))
    assert (stored.verdict, stored.present, stored.answers.absent) == (
        packed.verdict,
        packed.present,
        packed.answers.absent,
    )
    assert not (project.store / "cache").exists()
    project.write("CITATION.cff", "title: Not the author of this run\n")
    export(project, out.with_name("again"), mode=mode)
    assert files_of(out.with_name("again")) == files_of(out)


def test_bundles_of_one_run_add_up_in_any_order(finished, project, tmp_path):
    steps = [
        ({"mode": "without-artifacts"}, "without-artifacts"),
        ({"mode": "manifest-only"}, "manifest-only"),
        ({"omit": ["shout.*"]}, "with-files"),
        ({"mode": "without-artifacts"}, "with-files"),
        ({"by_reference": ["data"]}, "with-files"),
    ]
    for number, (options, mode) in enumerate(steps):
        export(finished, tmp_path / f"{number}.zip", **options)
        assert imported(project, tmp_path / f"{number}.zip").was_there == bool(number)
        assert verify(store=str(project.store)).answers.mode == mode
    assert verify(store=str(project.store)).verdict == "intact, not re-run"


def test_a_lesser_bundle_cannot_be_exported_as_a_fuller_one_without_the_files(finished, project, tmp_path):
    export(finished, tmp_path / "a.zip", mode="manifest-only")
    imported(project, tmp_path / "a.zip")
    with pytest.raises(UsageError, match="came as manifest-only"):
        export(project, tmp_path / "b.zip")
    export(project, tmp_path / "b.zip", from_dirs=[str(finished.root)])
    assert verify(str(tmp_path / "b.zip")).verdict == "intact, not re-run"


def test_a_checkout_runs_afresh_and_gives_the_same_result(finished, project, tmp_path):
    export(finished, tmp_path / "b.tar.zst")
    project.cli("import-bundle", tmp_path / "b.tar.zst", "--checkout", "theirs")
    theirs = Project(project.root / "theirs")
    assert project.json("verify")["digest"] == theirs.json("verify")["digest"] == finished.outcome["digest"]
    assert set(theirs.statuses().values()) == {"ran"}
    assert theirs.read("results/tally.tsv") == finished.read("results/tally.tsv")
    with pytest.raises(UsageError, match="not an empty folder"):
        imported(project, tmp_path / "b.tar.zst", checkout=str(theirs.root))


def test_importing_from_inside_an_unpacked_bundle_leaves_it_intact(finished, tmp_path):
    export(finished, tmp_path / "b")
    inside = Project(tmp_path / "b")
    inside.cli("import-bundle", ".", code=2)
    inside.cli("import-bundle", ".", "--checkout", "../project")
    assert verify(str(inside.root)).ok
    assert (tmp_path / "project/pipeline.py").exists()


def test_a_checkout_plants_no_git_hooks(project, tmp_path):
    project.write(".git/hooks/post-checkout", "echo gotcha")
    (tmp_path / "far.txt").write_text("far")
    project.pipeline(f"""
        @ev.step()
        def count(a: File, b: File) -> File:
            return ev.sh("cat {{a}} {{b}} > {{out}}")

        @ev.pipeline
        def main():
            return {{"n": count(File(".git/hooks/post-checkout"), File("{tmp_path}/far.txt"))}}
    """)
    project.run()
    export(project, tmp_path / "b.zip")
    checkout = imported(project, tmp_path / "b.zip", checkout=str(tmp_path / "c")).checkout
    assert (checkout.withheld, checkout.outside) == ([".git/hooks/post-checkout"], ["outside/far.txt"])
    assert not (tmp_path / "c/.git").exists()


def test_a_checkout_names_a_file_whose_path_another_has_taken(project, tmp_path):
    project.write("outside/far.txt", "near")
    (tmp_path / "far.txt").write_text("far")
    project.pipeline(f"""
        @ev.step()
        def join(a: File, b: File) -> File:
            return ev.sh("cat {{a}} {{b}} > {{out}}")

        @ev.pipeline
        def main():
            join(File("outside/far.txt"), File("{tmp_path}/far.txt"))
    """)
    project.run()
    export(project, tmp_path / "b.zip")
    checkout = imported(project, tmp_path / "b.zip", checkout=str(tmp_path / "c")).checkout
    assert (checkout.withheld, checkout.outside) == (["<outside>/far.txt"], [])
    assert (tmp_path / "c/outside/far.txt").read_text() == "near"


def test_damaged_and_hostile_bundles_import_nothing(finished, project, out):
    export(finished, out)
    files = files_of(out)

    def with_manifest(name, **changes):
        manifest = json.loads(files["data/run/manifest.json"]) | changes
        data = json.dumps(manifest).encode()
        forged = resealed(
            files | {"data/run/manifest.json": data}, run=manifest["run"], run_digest=sha256(data)
        )
        return repack(out.with_name(name + out.name), forged)

    with pytest.raises(Refused, match=r"helper\.py"):
        imported(project, repack(out.with_name(f"0{out.name}"), files | {"data/project/helper.py": b""}))
    with pytest.raises(Refused, match="for a run id"):
        imported(project, with_manifest("1", run="../../escape"))
    assert not project.store.exists()
    imported(project, out)
    with pytest.raises(Refused, match="another digest"):
        imported(project, with_manifest("2", finished="2099"))


@pytest.mark.parametrize("lost", ["manifest.json", "plan.json"])
def test_diagnostics_work_on_a_broken_run_hold_no_data_and_are_refused_by_name(finished, project, out, lost):
    shutil.copytree(finished.store, project.store, symlinks=True)
    folder = project.store / "runs" / finished.outcome["run"]
    (folder / lost).unlink()
    (folder / "stray.txt").write_text("patient seventeen")
    done = export_diagnostics(None, str(out), store=str(project.store))
    assert lost in [finding.subject for finding in done.findings]
    files = files_of(out)
    assert {"run/provenance.json", "run/nodes/tally/trace.json"} < files.keys()
    assert not any(b"seventeen" in data.lower() for data in files.values())
    for attempt in (lambda: imported(project, out), open_run(str(out)).__enter__):
        with pytest.raises(Refused, match="dag-diagnostics-bundle") as raised:
            attempt()
        assert raised.value.findings[0].code == "unsupported"
