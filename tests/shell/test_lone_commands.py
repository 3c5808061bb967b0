"""Replacing bash by a lone command changes nothing that the command writes or returns."""

import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evidence.shell.lone_commands import PlainCommand, in_place, plain_command

LONE = [
    "tr a-z A-Z < in > out",
    "\n  sort 'in' -o \"out\" # note\n",
    "cat in missing > out",
    "sh in",
    "absent x",
]
OTHERS = [
    "cat in; cat in",
    "cat in && cat in",
    "cat in | cat",
    "cat in\ncat in",
    "cat $(echo in)",
    "cat <<END\nx\nEND",
    "X=1 cat in",
    "echo -n x",
    "cd /",
    "time cat in",
    "setsid cat in",
    "./in",
    "",
]


def outcome(script, folder):
    folder.mkdir()
    (folder / "in").write_text("echo b\nexit 3\n")
    done = subprocess.run(
        ["bash", "-euo", "pipefail"], input=script.encode(), cwd=folder, capture_output=True
    )
    return done.returncode, done.stdout, {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("script", LONE)
def test_a_lone_command_takes_the_place_of_bash(script, tmp_path):
    assert in_place(script).split() == ["exec", *script.split()]
    assert outcome(in_place(script), tmp_path / "a") == outcome(script, tmp_path / "b")


@pytest.mark.parametrize("script", OTHERS)
def test_anything_else_is_left_alone(script):
    assert in_place(script) == script
    assert plain_command(script) is None


def test_a_plain_command_is_taken_apart():
    assert plain_command("\n tr  a-z 'A Z'x '' <in/a > 'b c' \n") == PlainCommand(
        ["tr", "a-z", "A Zx", ""], "in/a", "b c"
    )


@pytest.mark.parametrize(
    "rest",
    [
        "2> e",
        "2>e",
        "a>e",
        ">> e",
        "> a > b",
        "> a b",
        "> ''",
        "> /dev/stdout",
        "< '/dev/fd/3'",
        "<<< a",
        "~",
        "*",
        "é",
    ],
)
def test_what_bash_gives_a_meaning_is_not_plain(rest):
    assert plain_command(f"cat {rest}") is None


@given(
    st.lists(st.sampled_from([*"a2-=:,%@+./~*?[]{}$#!\\\"'' \t", "  ", "'a b'", "''"]), max_size=8).map(
        "".join
    )
)
@example("a=b' 'c '' 'x''$y'")
def test_the_words_of_a_plain_command_are_those_that_bash_passes(words):
    plain = plain_command(script := f"env printf '%s|' {words}")
    said = subprocess.run(["bash", "-c", script], capture_output=True).stdout if plain else None
    assert plain is None or said == subprocess.run(plain.words, capture_output=True).stdout


@pytest.fixture
def project(project):
    """Its threads start programs as deputies do."""
    project.patch(
        "import functools; from evidence.execution import local; "
        "local.Bench = functools.partial(local.Bench, is_alone=True)"
    )
    return project


def twice(project, command, code=0):
    """Run a command as it is, and with a comment that only bash can read. Gives what each left."""
    left = []
    for tail in ("", " # in bash"):
        project.pipeline(f"""
            @ev.step(tool="env")
            def step() -> File:
                return ev.sh({command + tail!r})

            @ev.pipeline
            def main():
                return {{"out": step()}}
        """)
        failures = project.run(code=code)["failures"]
        left.append([(each["message"], each["log"]) for each in failures] or project.read("results/out"))
    return left


def test_a_program_has_the_same_variables_without_bash(project):
    plain, in_bash = (
        {line.partition(str(project.store))[0] for line in text.splitlines()}
        for text in twice(project, "env > {out}")
    )
    assert plain == in_bash
    assert {"PWD=", "HOME=", "TZ=UTC"} <= plain


def test_a_program_has_the_same_folder_signals_and_files_without_bash(project):
    project.tool("look", 'echo "${PWD##*/}"; ls -A /dev/fd/ .; cat; sh -c "kill -PIPE \\$\\$" || echo $?')
    plain, in_bash = twice(project, "look > {out}")
    assert plain == in_bash
    assert plain.endswith("141\n")


def test_a_program_that_takes_bash_to_start_gets_it(project):
    project.write("../bin/bare", "echo started\n", mode=0o755)
    assert twice(project, "bare > {out}") == ["started\n"] * 2


@pytest.mark.parametrize(
    "command", ["cat < absent > {out}", "cat absent", "cat > no/{out}", "sh -c 'kill -9 $$'"]
)
def test_a_program_fails_in_the_same_way_without_bash(project, command):
    plain, in_bash = twice(project, command, code=1)
    assert plain == in_bash


def test_a_plain_command_adds_to_what_its_step_printed_and_can_time_out_on_a_pipe(project):
    project.pipeline("""
        import os

        @ev.step(timeout=2)
        def step(stdin: str) -> File:
            print("chosen")
            os.mkfifo("pipe")
            open("file", "w").close()
            return ev.sh("tee {out} < {stdin}")

        @ev.pipeline
        def main(stdin: str = "file"):
            step(stdin)
    """)
    project.run()
    assert (project.latest_run / "nodes/step/stdout.log").read_text() == "chosen\n"
    assert "timeout" in project.run("--set", "stdin=pipe", code=1)["failures"][0]["message"]


def test_a_variable_that_steers_bash_still_does(project):
    project.env["BASH_ENV"] = str(project.write("../startup.sh", "export GREETING=hello\n"))
    project.pipeline("""
        @ev.step(env=["BASH_ENV"])
        def step() -> File:
            return ev.sh("printenv GREETING > {out}")

        @ev.pipeline
        def main():
            return {"out": step()}
    """)
    project.run()
    assert project.read("results/out") == "hello\n"


def test_a_lone_command_may_start_a_process_group_in_a_fresh_shell_too(project):
    project.patch("")
    project.write("s.py", "import os\nos.setpgrp()\n")
    project.cli("record", "-o", "out", "--", "python s.py > out")
    project.cli("audit")
