"""A real one-node SLURM, and steps that wait at a gate so that tests need no guesses about time."""

import json
import os
import subprocess
import sys
from glob import glob
from pathlib import Path

import pytest

from tests.support import ROOT, wait_until

needs_slurm = pytest.mark.needs("sbatch", "munge")
SLURM = ("--executor", "slurm")

# The gate's folder is a secret only to keep it out of the key.
GATED = """
    @ev.step(secrets="GATE", {options})
    def gated(name: str) -> File:
        return ev.sh('''
            echo half > {{out}}; echo begun >&2
            echo $$ >> "$GATE"/{{name}}.begun
            until [[ -e "$GATE"/{{name}}.open ]]; do sleep 0.05; done
            echo {{name}} > {{out}}
        ''')

    @ev.step()
    def join(parts: list[File]) -> File:
        return ev.sh("cat {{parts}} > {{out}}")

    @ev.pipeline
    def main():
        parts = []
        for name in {names!r}:
            with ev.label(name):
                parts.append(gated(name))
        return {{"all.txt": join(parts)}}
"""

GREETING = """
    @ev.step({options})
    def hello() -> File:
        return ev.sh("greet > {{out}}")

    @ev.step()
    def plain() -> File:
        return ev.sh("echo ${{GREETING-none}} > {{out}}")

    @ev.pipeline
    def main():
        return {{"hello.txt": hello(), "plain.txt": plain()}}
"""


class LocalSlurm:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.variables = {"SLURM_CONF": str(self.folder / "slurm.conf")}

    def script(self, action):
        command = [sys.executable, ROOT / "scripts/slurm-local", action, self.folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def ask(self, *command):
        variables = os.environ | self.variables
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout

    def jobs(self, fields="%i", states="pending,running,completing"):
        return self.ask("squeue", "-h", "--array", "-t", states, "-o", fields).splitlines()

    def submissions(self):
        """Calls of sbatch so far, by the controller's own account."""
        return (self.folder / "slurmctld.log").read_text().count("_slurm_rpc_submit_batch_job: JobId")

    def drain(self):
        self.ask("scancel", f"--user={os.getuid()}")
        wait_until(lambda: not self.jobs())


class Gate:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()

    def beginnings(self, name):
        """The process of each attempt so far."""
        path = self.folder / f"{name}.begun"
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def reached(self, *names, times=1):
        wait_until(lambda: all(len(self.beginnings(name)) >= times for name in names))

    def open(self, *names):
        for name in names:
            (self.folder / f"{name}.open").touch()


class Submitter:
    """`evidence run --executor slurm`, in the background."""

    def __init__(self, project, *arguments):
        self.process = project.start("run", *SLURM, "--json", *arguments)

    def report(self, code):
        output, errors = self.process.communicate()
        assert self.process.returncode == code and "Traceback" not in errors, errors
        return json.loads(output)


def recorded(report, name):
    return json.loads((Path(report["path"]) / name).read_bytes())


def trace_of(report, node_id):
    return recorded(report, f"nodes/{node_id}/trace.json")


def in_spool(project, pattern):
    """Not by `Path.glob`, which fails when a worker's folder goes away under it."""
    return [project.store / name for name in glob(f"tmp/*/spool-*/{pattern}", root_dir=project.store)]


def job_doing(project, node_id):
    """The SLURM job that has taken this node."""
    taken = in_spool(project, "taken/*")
    return next(path.name.partition("@")[2] for path in taken if node_id.encode() in path.read_bytes())
