"""Replacing bash by a lone command changes nothing that the command writes or returns."""

import subprocess

import pytest

from evidence.shell.lone_commands import in_place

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


def test_a_lone_command_may_start_a_process_group_in_a_fresh_shell_too(project):
    project.write("s.py", "import os\nos.setpgrp()\n")
    project.cli("record", "-o", "out", "--", "python s.py > out")
    project.cli("audit")
