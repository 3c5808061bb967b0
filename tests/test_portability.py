import ast
import re
import subprocess
import sys

from tests.support import PACKAGES, ROOT

WITHOUT_POSIX = """
import os, signal, subprocess, sys

for module in ("fcntl", "pwd", "grp", "resource", "termios", "pty"):
    sys.modules[module] = None
absent = "fork killpg uname getuid geteuid sysconf posix_spawn sched_getaffinity pread sync O_NOFOLLOW"
for name in absent.split():
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL

from evidence_cli.main import main
main()
"""


def test_the_commands_that_read_a_bundle_need_nothing_that_only_posix_has(project):
    project.cli("init")
    project.run()
    project.write("paper.md", "No figures.\n")
    for bundle in ("b.zip", "b.tar.zst", "b"):
        project.cli("export-bundle", "-o", bundle)
    for arguments in (
        "verify b.zip",
        "verify b.tar.zst",
        "verify b",
        "show b.zip --node summarise",
        "why-cache-missed summarise --run b.zip",
        "diff b.zip b.tar.zst",
        "methods b.zip",
        "report b.zip -o report.html",
        "trace results/summary.tsv --run b.zip",
        "check-manuscript paper.md --run b.zip",
    ):
        command = [sys.executable, "-P", "-c", WITHOUT_POSIX, *arguments.split()]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == 0, f"{arguments}\n{done.stderr}"


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, and so in Debian 12, `(?:ab)*+` can match wrongly. `(?>(?:ab)*)` means the same."""
    found = [
        f"{path}:{node.lineno}"
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and re.search(r"(?<!\\)\)[*+?]\+", str(node.value))
    ]
    assert found == []
