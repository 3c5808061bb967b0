"""`evidence record`, with real programs."""

import json
import subprocess
import sys
import tomllib

import pytest

import evidence as ev
from tests.support import EVIDENCE


@pytest.fixture
def project(project, monkeypatch):
    project.write("data/a.txt", "b\na\n")
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PATH", project.env["PATH"])
    return project


def record(command, inputs="", outputs="out.txt", settings=None, **fields):
    step = ev.Recording(command, inputs.split(), outputs.split(), **fields)
    return ev.record(step, ev.RunOptions(settings=settings or {}))


def recorded(project):
    return tomllib.loads(project.read("evidence.toml"))["steps"]


def statuses(report):
    return {name: node.status for name, node in report.nodes.items()}


def test_named_files_are_inputs_but_never_the_steps_own_outputs(project):
    project.write("log.txt", "old")
    project.write("sort", "a file named like the program")
    command = "sort --output=results/s.txt data/a.txt 2> log.txt; ls results ."
    assert statuses(record(command, outputs="results/s.txt")) == {"s": "ran"}
    assert record(command, outputs="results/s.txt").current
    assert recorded(project)["s"]["inputs"] == ["data/a.txt"]
    assert (project.read("results/s.txt"), project.read("log.txt")) == ("a\nb\n", "old")


def test_arguments_stay_words_and_only_parameters_are_filled_in(project):
    project.write("show.py", "import json, sys; json.dump(sys.argv[1:], open('out.txt', 'w'))")
    words = ["a b; $(x)", "it's", "", "*", "{print}", "{{x}}", "${n}", "{a,b}"]
    settings = {"n": "010", "tag": "x' y"}
    report = record([sys.executable, "show.py", *words, "{n}", "--tag={tag} z"], settings=settings)
    assert json.loads(project.read("out.txt")) == [*words, "010", "--tag=x' y z"], report


def test_a_failed_step_is_not_kept_and_the_hint_mends_it(project):
    project.write("run.sh", "cat data/a.txt > out.txt")
    report = record(["sh", "run.sh"])
    assert report.exit_code == 1 and "-i data/a.txt" in report.failures[0].hint
    assert not (project.root / "evidence.toml").exists()
    assert record(["sh", "run.sh"], "data/a.txt").exit_code == 0
    before = project.read("evidence.toml")
    assert record("false").exit_code == 1
    with pytest.raises(ev.UsageError, match="no-such-tool"):
        record("no-such-tool", outputs="other.txt")
    assert project.read("evidence.toml") == before and ev.run().exit_code == 0


def test_a_step_is_kept_although_another_fails(project):
    project.write("evidence.toml", '[steps.a]\ncommand = "false"\noutputs = "a"')
    assert statuses(record("touch out.txt")) == {"a": "failed", "out": "ran"}
    assert list(recorded(project)) == ["a", "out"]


def test_steps_that_share_a_folder_follow_the_order_of_recording(project):
    for name in "zyx":
        record(f"cat data/* > data/{name}.txt", "data", f"data/{name}.txt")
    assert project.read("data/x.txt") == "b\na\n" * 4
    assert set(statuses(record("cat data/* > data/z.txt", "data", "data/z.txt")).values()) == {"reused"}


def test_an_output_edited_by_hand_is_kept_and_feeds_nothing(project):
    record("sort data/a.txt > results/s.txt", outputs="results/s.txt")
    project.write("results/s.txt", "mine")
    record("cat results/* > out.txt", "results")
    assert project.read("out.txt") == "a\nb\n"
    assert [path.read_text() for path in project.root.glob("results/s.edited-*")] == ["mine"]
    assert ev.run().current


def test_recording_from_a_subfolder_beside_a_python_pipeline(project, monkeypatch):
    project.pipeline("")
    monkeypatch.chdir(project.write("my dir/b.txt", "c\n").parent)
    report = record("cat ../data/a.txt b.txt > out.txt")
    assert project.read("my dir/out.txt") == "b\na\nc\n"
    assert recorded(project)["out"]["inputs"] == ["data/a.txt", "my dir/b.txt"]
    assert any("evidence run evidence.toml" in notice for notice in report.notices)


def test_recording_again_keeps_the_seed_and_handwritten_settings(project):
    record("echo {seed} > out.txt", stochastic=True, seed="seed", settings={"seed": "42"})
    project.write("evidence.toml", project.read("evidence.toml") + "retries = 2  # flaky\n")
    record("echo {seed}! > out.txt")
    assert recorded(project)["out"]["seed"] == "seed" and "retries = 2  # flaky" in project.read(
        "evidence.toml"
    )
    ev.run(options=ev.RunOptions(settings={"seed": "7"}))
    assert project.read("out.txt") == "7!\n"
    record("touch out.txt")
    assert "seed" not in recorded(project)["out"]


def test_an_output_that_others_read_is_not_dropped_in_silence(project):
    record("touch a", outputs="a")
    record("cp a b", outputs="b")
    assert any("no step makes a" in notice for notice in record("touch c", outputs="c", name="a").notices)


def test_outside_data_is_refused_until_it_is_linked_in(project):
    outside = project.write("../raw.txt", "x")
    for path in (outside, "../raw.txt"):
        with pytest.raises(ev.UsageError, match="ln -s"):
            record(["cp", str(path), "out.txt"])
    with pytest.raises(ev.UsageError, match=r"write it as data/a\.txt"):
        record(["cp", f"{project.root}/data/a.txt", "out.txt"])
    (project.root / "raw.txt").symlink_to(outside)
    record(["cp", "raw.txt", "out.txt"], f"{project.root}/data")
    assert project.read("out.txt") == "x" and recorded(project)["out"]["inputs"] == ["data/", "raw.txt"]


def test_a_file_that_a_script_reads_by_absolute_path_is_never_served_stale(project):
    outside = project.write("../raw.txt", "1")
    project.write("run.sh", f'# cd "{project.root}"\ncat "{outside}" > out.txt')
    record(["sh", "run.sh"])
    assert ev.run().current
    outside.write_text("2")
    ev.run()
    assert project.read("out.txt") == "2"


def test_a_pattern_brings_its_folder(project):
    record("cat data/*.txt > out.txt")
    assert recorded(project)["out"]["inputs"] == ["data/"]


def test_a_program_of_an_environment_is_not_staged(project):
    project.write(".venv/pyvenv.cfg", "")
    project.write(".venv/bin/python", "")
    with pytest.raises(ev.UsageError, match=r"activate \.venv"):
        record([".venv/bin/python", "a.py"])


def test_a_secret_is_not_written_into_the_file(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    with pytest.raises(ev.UsageError, match="value of TOKEN"):
        record("echo hunter2 | wc -c > out.txt", options={"secrets": ["TOKEN"]})
    record("echo $TOKEN | wc -c > out.txt", options={"secrets": ["TOKEN"]})
    assert project.read("out.txt").strip() == "8"


@pytest.mark.needs("make")
def test_make_cannot_certify_stale_work(project):
    project.write("Makefile", "out.txt: data/b.txt\n\tcp $< $@\ndata/b.txt: data/a.txt\n\tsort $< > $@\n")
    project.write("out.txt", "stale")
    stale = project.write("data/b.txt", "stale")
    with pytest.raises(ev.UsageError, match=r"data/b\.txt is in an input folder"):
        record(["make"], "data")
    record(["make"], "data", "out.txt data/b.txt")
    assert project.read("out.txt") == stale.read_text() == "a\nb\n"


def test_a_python_module_is_found_and_an_edit_reruns_it(project):
    project.write("tool/__main__.py", "open('out.txt', 'w').write('1')")
    record(["python", "-m", "tool"])
    project.edit("tool/__main__.py", "'1'", "'2'")
    assert statuses(ev.run()) == {"out": "ran"} and project.read("out.txt") == "2"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o out.txt", "no command"),
        ("-- true", "needs an output"),
        ("-i data/a.txt b.txt -o out.txt -- true", "its own -i"),
        ("-o out.txt -- sort data/a.txt > out.txt", "whole command in quotes"),
        ("-o out.txt -- touch \udcff", "not UTF-8"),
    ],
)
def test_slips_on_the_command_line(project, line, message):
    done = subprocess.run(f"{EVIDENCE} record {line}", shell=True, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
