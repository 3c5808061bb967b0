import shutil

import pytest

import evidence as ev
from evidence.records.node import ADAPTER_VERSIONS

CHAIN = """
    @ev.step()
    def grow(text: File, word: str) -> File:
        return ev.sh("cat {text} > {out}; echo {word} >> {out}")

    @ev.pipeline
    def main(word: str = "x"):
        text = File("data.txt")
        for name in "abcd":
            with ev.label(name):
                text = grow(text, word if name == "a" else name)
        return {"out.txt": text}
"""


@pytest.fixture
def chain(project):
    project.write("data.txt", "one\n")
    project.pipeline(CHAIN)
    project.run()
    return project


def test_a_changed_input_is_followed_to_its_root(chain):
    chain.write("data.txt", "two\n")
    decision = chain.json("why-cache-missed", "grow.d")
    assert (decision["decision"], decision["cause"]) == ("miss", "upstream")
    assert [(reason["field"], reason["node"]) for reason in decision["reasons"]] == [
        ("input from grow.c", "grow.c"),
        ("input data.txt", "grow.a"),
    ]
    assert "depends on the bytes" in chain.cli("why-cache-missed", "grow.d").stdout
    chain.run()
    assert "input data.txt" in chain.why("grow.d", "--run", chain.json("runs")["runs"][-1]["run"])


def test_a_root_cause_is_found_behind_nodes_that_are_reused(chain):
    chain.run("--set", "word=y", "--until", "grow.c")
    chain.run()
    assert chain.why("grow.d", "--set", "word=y")["word"] == ("'x'", "'y'")


def test_a_dry_run_the_explanation_and_the_run_agree(chain):
    asked = chain.json("why-cache-missed", "grow.a", "--set", "word=y")
    assert chain.run("--dry-run", "--set", "word=y")["nodes"]["grow.a"] == asked
    line = "grow.a  (word: 'x' → 'y')"
    assert line in chain.cli("run", "--dry-run", "--set", "word=y").stdout
    done = chain.cli("run", "--set", "word=y")
    assert line in done.stderr
    assert "parameters differ from the last run's: word: 'x' → 'y'" in done.stderr
    assert chain.json("why-cache-missed", "grow.a", "--run", chain.json("runs")["runs"][-1]["run"]) == asked


def test_the_causes_are_told_apart(pair):
    def cause(node):
        decision = pair.json("why-cache-missed", node)
        return decision["decision"], decision["cause"], decision.get("check")

    assert cause("second") == ("hit", "unchanged", None)
    pair.payload("second").unlink()
    assert cause("second") == ("refused", "refused", 5)
    shutil.rmtree(pair.entry("second"))
    assert cause("second") == ("miss", "entry-removed", None)
    pair.edit("pipeline.py", "second", "other")
    assert cause("other") == ("miss", "never-run", None)
    pair.edit("pipeline.py", "@ev.step()", "@ev.step(cache=False)")
    assert cause("first") == ("miss", "caching-off", None)


def test_nothing_is_executed_or_stored_by_asking(project, tmp_path):
    project.pipeline(f"""
        @ev.step()
        def mark() -> File:
            return ev.sh("touch {tmp_path}/ran {{out}}")

        @ev.pipeline
        def main():
            return mark()
    """)
    assert project.json("why-cache-missed", "mark")["cause"] == "never-run"
    assert project.run("--dry-run")["nodes"]["mark"]["decision"] == "miss"
    assert not (tmp_path / "ran").exists()
    assert not project.store.exists()


def test_a_past_decision_with_explicit_folders_and_no_project(chain, tmp_path):
    folders = ["--store", tmp_path / "store", "--cache-dir", tmp_path / "cache"]
    chain.run(*folders)
    run = chain.run(*folders, "--set", "word=y")["run"]
    (chain.root / "pipeline.py").unlink()
    assert chain.why("grow.a", "--run", run, *folders) == {"word": ("'x'", "'y'")}


def test_mistyped_names_get_a_suggestion(chain):
    assert "did you mean grow.a" in chain.cli("why-cache-missed", "grow.aa", code=2).stderr
    assert "did you mean grow.a" in chain.cli("why-cache-missed", "grow", code=2).stderr
    assert "did you mean grow.a" in chain.cli("run", "--until", "grwo.a", code=2).stderr
    assert "did you mean word?" in chain.cli("run", "--set", "wrod=y", code=2).stderr
    assert "did you mean verify?" in chain.cli("verfy", code=2).stderr


def test_what_an_earlier_adapter_made_is_whole_but_runs_again(pair, monkeypatch):
    shutil.rmtree(pair.store)
    monkeypatch.setenv("PATH", pair.env["PATH"])
    monkeypatch.setitem(ADAPTER_VERSIONS, "shell", (1,))
    ev.run(pair.root)
    assert pair.json("cache", "verify")["ok"]
    assert pair.json("replay")["class"] == "equivalent"
    assert pair.why("first") == {"adapter_version": ("1", "2")}
    assert pair.ran() == {"first", "second"}
