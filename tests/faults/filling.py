"""Run in a mount namespace of its own. Prints the exit code of a run at each number of free pages."""

import json
import mmap
import shutil
import subprocess
import sys
from pathlib import Path

from tests.faults.forking import Forked, succeed
from tests.faults.scenes import assert_intact, contents, finished_runs, recorded_project, results_of


def run_with(free_pages, disk):
    project = recorded_project(disk / "project")
    succeed(project, "run")
    project.write("word.txt", "new\n")
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - free_pages * mmap.PAGESIZE))
    code, output = Forked(["run"], project).wait()
    assert code == 0 or (code == 1 and ("No space left" in output or "failed: exit status" in output)), output
    assert_intact(*finished_runs(project))
    (disk / "ballast").unlink()
    succeed(project, "run")
    assert_intact(*finished_runs(project))
    assert contents(project.root / "results") == results_of("new")
    shutil.rmtree(project.root)
    return code


if __name__ == "__main__":
    folder, *amounts = sys.argv[1:]
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={256 * mmap.PAGESIZE}", "small", folder], check=True)
    print(json.dumps([run_with(int(amount), Path(folder)) for amount in amounts]))
