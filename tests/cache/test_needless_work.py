"""Changes that must not make anything run again."""

import shutil
import subprocess

import pytest

import evidence as ev
from evidence.running import provenance


@pytest.mark.needs("git")
def test_touching_every_file_and_committing_nothing(pair):
    git = ["git", "-C", pair.root, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "nothing"], check=True)
    for path in pair.root.rglob("*"):
        path.touch()
    assert pair.run()["current"]


def test_a_new_patch_version_of_this_product(pair, monkeypatch):
    monkeypatch.setattr(provenance, "VERSION", "0.1.99")
    monkeypatch.setenv("PATH", pair.env["PATH"])
    pair.write("pipeline.py", pair.read("pipeline.py") + "# so that a run is written\n")
    report = ev.run(pair.root)
    assert {node.status for node in report.nodes.values()} == {"reused"}
    assert pair.record("provenance.json")["version"] == "0.1.99"


def test_moving_a_step_that_another_calls_through_a_wrapper(project):
    project.pipeline("""
        import functools

        def logged(function):
            return functools.wraps(function)(lambda n: function(n))

        class Counted:
            def __init__(self, function): functools.update_wrapper(self, function)
            def __call__(self, n): return self.__wrapped__(n)

        # above
        @ev.step()
        def base(n: int) -> int: return n + 1
        WRAPPED = [logged(base), Counted(base)]
        @ev.step()
        def both(n: int) -> int: return sum(each(n) for each in WRAPPED)
        @ev.pipeline
        def main(): return {"both": both(1)}
    """)
    assert project.ran() == {"both"}
    project.edit("pipeline.py", "# above", "# above\n# and another line")
    assert project.ran() == set()
    project.edit("pipeline.py", "n + 1", "n + 2")
    assert project.ran() == {"both"}


def test_comments_formatting_order_and_unused_code(project):
    project.pipeline("""
        def double(x): return x*2
        @ev.step()
        def a(n: int) -> int: return double(n)
        @ev.step()
        def b(n: int) -> File: return ev.sh("echo {n} > {out}")
        @ev.pipeline
        def main(): return {"b": b(2), "a": a(1)}
    """)
    project.run()
    before = project.record("manifest.json")
    project.pipeline('''
        @ev.step()
        def b(n: int) -> File:
            """Say n."""
            return ev.sh(
                'echo {n} '
                '> {out}'
            )

        def unused():
            return 0

        @ev.step()
        def a(
            n: int,
        ) -> int:
            return double(n)  # twice

        def double(x):
            """Twice x."""
            return x * 2

        @ev.pipeline
        def main():
            first = a(1)
            return {"a": first, "b": b(2)}
    ''')
    assert project.ran() == set()
    after = project.record("manifest.json")
    assert after["run"] != before["run"]
    for identity in ("graph_fingerprint", "planner_fingerprint", "execution_fingerprint"):
        assert after[identity] == before[identity]


def test_litter_in_a_source_folder(project):
    project.write("data/a.txt", "a")
    project.write("data/.DS_Store", "x")
    project.write("data/__pycache__/a.pyc", "x")
    project.pipeline("""
        @ev.step()
        def names(folder: Directory) -> File:
            return ev.sh("ls -A {folder} > {out}")

        @ev.pipeline
        def main():
            return {"names": names(Directory("data"))}
    """)
    project.run()
    assert project.read("results/names") == "a.txt\n"
    (project.root / "data/.DS_Store").unlink()
    shutil.rmtree(project.root / "data/__pycache__")
    assert project.run()["current"]


def test_a_success_on_the_second_try_is_reused(project, tmp_path):
    project.pipeline(f"""
        @ev.step(retries=2)
        def flaky() -> File:
            return ev.sh("mkdir {tmp_path}/tried && echo unlucky >&2 && exit 9; echo fine > {{out}}")

        @ev.pipeline
        def main():
            return flaky()
    """)
    assert project.ran() == {"flaky"}
    trace = project.record("nodes/flaky/trace.json")
    assert [attempt["exit_code"] for attempt in trace["attempts"]] == [9, 0]
    assert "unlucky" in project.json("show", "--node", "flaky")["logs"]["attempt-1.stderr.log"]
    assert project.ran() == set()


def test_paths_in_a_steps_code_that_name_nothing_it_reads(project):
    project.pipeline("""
        from pathlib import Path

        HERE = Path(__file__).parent

        @ev.step()
        def names(folder: str) -> list:
            return ev.sh("echo [] | tr / _ > {out} # {x} /tmp", x=f"{HERE.is_dir()} {folder}" + "/var")

        @ev.pipeline
        def main():
            return names("a")
    """)
    project.run()
    assert "observed" not in project.record("nodes/names/trace.json")
    assert project.run()["current"]


def test_options_outside_the_key(pair):
    options = 'resources={"memory": "1M"}, compare=ev.ignore_lines("^#"), methods="Copied.", keep=False'
    pair.edit("pipeline.py", "@ev.step()", f"@ev.step({options})")
    assert pair.ran() == set()


def test_an_upstream_rerun_that_gives_the_same_bytes_stops_there(pair):
    pair.edit("pipeline.py", "cat {text} {text}", "cat -- {text} {text}")
    assert pair.statuses() == {"first": "ran", "second": "reused"}
    producer = pair.record("manifest.json")["nodes"]["first"]["node_fingerprint"]
    assert pair.record("nodes/second/inputs/index.json")["files"][0]["node_fingerprint"] == producer
    assert pair.json("verify")["ok"]


def test_the_same_bytes_from_a_new_producer_get_a_true_input_index(pair):
    pair.edit("pipeline.py", "@ev.step()\ndef first", "@ev.step(retries=1)\ndef first")
    assert pair.statuses() == {"first": "ran", "second": "reused"}
    producer = pair.record("manifest.json")["nodes"]["first"]["node_fingerprint"]
    assert pair.record("nodes/second/inputs/index.json")["files"][0]["node_fingerprint"] == producer
    assert pair.json("verify")["ok"]
    assert pair.run()["current"]


def test_a_current_run_writes_no_other_but_restores_its_results(pair):
    (pair.root / "results/out.txt").unlink()
    assert pair.run()["current"]
    assert len(pair.json("runs")["runs"]) == 1
    assert pair.read("results/out.txt") == "ABC\nABC\n"


@pytest.mark.parametrize(
    "member", ["provenance.json", "graph.snapshot.json", "decisions.json", "nodes/first"]
)
def test_a_damaged_last_run_is_not_called_current(pair, member):
    (pair.latest_run / member).unlink()
    report = pair.run()
    assert not report["current"]
    assert {node["status"] for node in report["nodes"].values()} == {"reused"}
    assert pair.json("verify")["ok"]


@pytest.mark.parametrize("stray", ["stray.json", "outputs/stray.json", "nodes/stray"])
def test_a_last_run_with_an_unlisted_file_is_not_called_current(pair, stray):
    (pair.latest_run / stray).touch()
    assert not pair.run()["current"]
    assert pair.json("verify")["ok"]


@pytest.mark.parametrize("field", ["graph_fingerprint", "planner_fingerprint", "execution_fingerprint"])
def test_a_run_whose_manifest_was_edited_is_not_current(pair, field):
    manifest = pair.latest_run / "manifest.json"
    manifest.write_text(manifest.read_text().replace(pair.record("manifest.json")[field], "0" * 64))
    assert not pair.run()["current"]
    assert pair.json("verify")["ok"]


def test_a_run_with_a_damaged_attachment_is_not_current(pair):
    pair.write(pair.latest_run / "attachments/audit-1.json", "{")
    assert not pair.run()["current"]
    assert pair.json("verify")["ok"]


def test_a_run_is_current_on_a_host_that_remembers_nothing_of_it(pair):
    shutil.rmtree(pair.store / "memo")
    assert pair.run()["current"]


def test_a_moved_project_is_still_current(pair):
    pair.root = shutil.move(pair.root, pair.root.parent / "elsewhere")
    assert pair.run()["current"]


def test_a_run_whose_nodes_a_shared_cache_gives_back_is_still_current(pair, tmp_path):
    shared = ["--cache-dir", tmp_path / "shared"]
    pair.run(*shared)
    for folder in ("executions", "memo"):
        shutil.rmtree(pair.store / folder)
    assert pair.run(*shared)["current"]


def test_a_run_without_nodes_that_has_lost_its_empty_folder_is_no_obstacle(project):
    project.write("a.txt", "a")
    project.pipeline('@ev.pipeline\ndef main():\n    return {"a": File("a.txt")}')
    project.run()
    (project.latest_run / "nodes").rmdir()
    assert project.run()["status"] == "succeeded"
