"""What the process that starts a run has set up, or what changes under the run."""

import hashlib
import signal
import subprocess
import sys

import pytest

from evidence.execution.job import Feed, StepFailure
from evidence.execution.staging import stage
from evidence.records.node import Entry
from evidence.store.hashing import CHUNK
from evidence.store.memo import Memo
from tests.support import EVIDENCE


def test_a_failure_is_not_lost_where_children_are_ignored(project):
    project.pipeline("""
        @ev.step()
        def fail() -> File:
            return ev.sh("sh -c 'exit 7' > {out}")

        @ev.pipeline
        def main():
            fail()
    """)

    def said(*command):
        def ignore():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)

        return subprocess.run(
            command, cwd=project.root, env=project.env, preexec_fn=ignore, capture_output=True, text=True
        ).stderr

    assert "exit status 7" in said(EVIDENCE, "run")
    assert "ignores SIGCHLD" in said(sys.executable, "-c", "import evidence; evidence.run()")


@pytest.mark.parametrize("size", [0, 5, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK])
def test_a_source_that_has_grown_is_not_staged(tmp_path, size):
    data, source = b"x" * size, tmp_path / "source"
    entry = Entry("in/a", "file", hashlib.sha256(data).hexdigest(), size, "File", "text/plain", "a")

    def staged(content, folder):
        source.write_bytes(content)
        folder.mkdir()
        stage([Feed(entry, str(source))], str(folder), Memo(), lambda: False, False)
        return (folder / "in/a").read_bytes()

    assert staged(data, tmp_path / "same") == data
    with pytest.raises(StepFailure, match="changed while the run was going"):
        staged(data + b"x", tmp_path / "grown")


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_run_needs_no_standard_stream(project, closed):
    project.pipeline("""
        print("reading")

        @ev.step()
        def say() -> File:
            return ev.sh("echo said > {out}")

        @ev.pipeline
        def main():
            return {"out": say()}
    """)
    project.command = ["bash", "-c", f'exec "$@" {closed}', "-", *project.command]
    project.cli("run")
    assert project.read("results/out") == "said\n"


def test_a_project_whose_path_is_not_text_is_refused(project):
    pipeline = project.write("caf\udce9/pipeline.py", "")
    assert "is not UTF-8 text" in project.cli("run", pipeline, code=2).stderr
