"""What a newcomer gets wrong: each mistake is named, and costs nothing."""

import json
import os
import subprocess

import pytest

from tests.support import EVIDENCE


@pytest.fixture
def starter(project):
    project.cli("init")
    return project


def run_with(project, *arguments, **streams):
    return subprocess.run([EVIDENCE, *arguments], cwd=project.root, env=project.env, **streams)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("run seed=7", "write --set seed=7"),
        ("run summarise", "--until"),
        ("run samples.csv", "evidence record"),
        ("run data", "change to that folder"),
        ("run --jsn", "No such option"),
        ("gc", "did you mean cache gc?"),
        ("runs --store nowhere", "there is no store"),
    ],
)
def test_a_slip_is_named_in_words_and_in_json(starter, arguments, advice):
    done = starter.cli(*arguments.split(), "--json", code=2)
    assert advice in done.stderr and advice in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("import os".encode("utf-16"), "pipeline.py:1: SyntaxError: this is not UTF-8"),
        (b"import absent", "pip"),
    ],
)
def test_a_pipeline_that_cannot_be_imported(project, source, advice):
    project.write("pipeline.py", source)
    said = project.cli("run", code=2).stderr
    assert advice in said and "Traceback" not in said


def test_a_reader_that_has_left_changes_nothing(starter):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        for command in ("run", "verify"):
            assert run_with(starter, command, stdout=closed, stderr=closed).returncode == 0
    assert starter.ran() == set()


def test_an_answer_that_cannot_be_written_is_an_error(starter):
    with open("/dev/full", "wb") as full:
        done = run_with(starter, "runs", stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error: No space left")


def test_a_locale_that_cannot_spell_the_answer(starter):
    starter.run()
    starter.env["PYTHONIOENCODING"] = "latin-1"
    assert "seed: 42 \\u2192 7" in starter.cli("why-cache-missed", "summarise", "--set", "seed=7").stdout
    assert "π" in json.loads(run_with(starter, "show", "π", "--json", capture_output=True).stdout)["error"]


@pytest.mark.parametrize("command", ["run --store work", "cache gc --store work", "run --cache-dir work"])
def test_a_folder_of_the_users_files_does_not_become_a_store(starter, command):
    starter.write("work/runs/1/notes.txt", "mine")
    assert "holds other files" in starter.cli(*command.split(), code=2).stderr
    assert os.listdir(starter.root / "work") == ["runs"]


def test_a_project_given_as_the_store(starter):
    starter.run()
    assert "give --store ./.evidence" in starter.cli("runs", "--store", ".", code=2).stderr


def test_diff_passes_over_a_run_that_was_killed(starter):
    first = starter.run()["run"]
    (starter.store / "runs" / f"{first}0").mkdir()
    starter.run("--set", "seed=7")
    assert f"From run {first} to" in starter.cli("diff", code=1).stdout


def test_a_result_edited_by_hand_fails_the_manuscript_but_a_photograph_does_not(starter):
    starter.run()
    starter.write("site.png", "a photograph")
    starter.write("paper.tex", "\\includegraphics{site.png} \\csvautotabular{results/summary.tsv}")
    starter.cli("check-manuscript", "paper.tex")
    starter.edit("results/summary.tsv", "5.03", "6.03")
    assert "but other content" in starter.cli("check-manuscript", "paper.tex", code=1).stdout


def test_a_pipeline_is_not_left_being_read_when_its_store_is_refused(project):
    project.pipeline("import time\ntime.sleep(600)")
    project.write("store", "")
    assert "is a file" in project.cli("run", "--store", "store", code=2).stderr


def test_a_plan_that_cannot_be_recorded_says_where(project):
    project.write("a.txt", "a")
    project.pipeline('@ev.pipeline\ndef main():\n    return {"a" * 5000: File("a.txt")}')
    assert "plan.results" in project.cli("run", code=2).stderr
