import errno
import os
import signal
import tempfile
from pathlib import Path

import pytest

import evidence as ev
from tests.support import is_running, wait_until


@pytest.fixture
def gated(project, tmp_path):
    """`slow` writes half of its output, starts a child, and waits for the file `go`."""
    project.pipeline(f"""
        @ev.step()
        def quick() -> File:
            return ev.sh("echo quick > {{out}}")

        @ev.step()
        def slow(before: File) -> File:
            return ev.sh('''
                echo half > {{out}}
                sh -c 'echo $$ > {tmp_path}/child; until [ -e {tmp_path}/go ]; do sleep 0.02; done'
                echo whole >> {{out}}
            ''')

        @ev.pipeline
        def main():
            return {{"out.txt": slow(quick())}}
    """)
    yield project
    (tmp_path / "go").touch()


def child_of_the_step(tmp_path):
    wait_until(lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text())
    return int((tmp_path / "child").read_text())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_with_half_an_output_written(gated, tmp_path, number):
    running = gated.start("run")
    child = child_of_the_step(tmp_path)
    running.send_signal(number)
    assert "Traceback" not in running.communicate()[1]
    assert not (gated.root / "results").exists()
    if number == signal.SIGKILL:
        assert gated.json("runs")["runs"][0]["status"] == "unfinished"
        assert gated.json("verify", code=3)["findings"][0]["code"] == "unfinished"
        assert gated.json("cache", "gc")["entries"] == 0
    else:
        assert running.returncode == 128 + number
        wait_until(lambda: not is_running(child))
        assert gated.json("runs")["runs"][0]["status"] == "interrupted"
        assert gated.json("verify")["ok"]
    (tmp_path / "go").touch()
    assert gated.statuses() == {"quick": "reused", "slow": "ran"}
    assert gated.read("results/out.txt") == "half\nwhole\n"


def test_a_signal_that_lands_on_another_thread_is_heeded(gated, tmp_path):
    running = gated.start("run")
    child_of_the_step(tmp_path)
    wait_until(lambda: Path(f"/proc/{running.pid}/stat").read_text().rpartition(")")[2].split()[0] == "S")
    threads = set(map(int, os.listdir(f"/proc/{running.pid}/task"))) - {running.pid}
    os.kill(min(threads), signal.SIGINT)
    running.communicate()
    assert running.returncode == 128 + signal.SIGINT


@pytest.mark.parametrize("moment", ["execution.local.LocalExecutor.close", "store.runs.Runs.finish"])
def test_a_signal_after_the_last_step_does_not_cost_the_run(project, moment):
    module, owner, method = moment.rsplit(".", 2)
    project.pipeline("""
        @ev.step()
        def greet() -> File:
            return ev.sh("echo hello > {out}")

        @ev.pipeline
        def main():
            return {"greeting": greet()}
    """)
    project.patch(
        f"import signal; from evidence.{module} import {owner}; real = {owner}.{method}\n"
        f"{owner}.{method} = lambda *given: signal.raise_signal(signal.SIGINT) or real(*given)"
    )
    assert project.run(code=128 + signal.SIGINT)["status"] == "succeeded"
    assert project.read("results/greeting") == "hello\n"
    assert project.json("verify")["ok"]


def test_a_timeout_ends_the_whole_process_group(gated, tmp_path):
    gated.edit("pipeline.py", "sh -c 'echo", 'sh -c \'trap "" TERM; echo')
    source, child = gated.read("pipeline.py"), tmp_path / "child"
    for seconds in (1, 10, 100):  # on a busy machine, the time may be up before the child has begun
        gated.write("pipeline.py", source.replace("()\ndef slow", f"(timeout={seconds})\ndef slow"))
        assert gated.run(code=1)["nodes"]["slow"] == {"status": "failed", "reason": "it ran past its timeout"}
        if child.exists() and child.read_text():
            break
    wait_until(lambda: not is_running(child_of_the_step(tmp_path)))


def test_a_timeout_ends_a_python_step_and_the_next_one_still_runs(project):
    project.pipeline("""
        import time

        @ev.step(timeout=1)
        def nap() -> int:
            time.sleep(600)
            return 0

        @ev.step(trigger="all_done")
        def wake(naps: list[int]) -> int:
            return len(naps)

        @ev.pipeline
        def main():
            return wake([nap()])
    """)
    assert project.statuses("-k", "-j", 1, code=1) == {"nap": "failed", "wake": "ran"}


def test_a_step_that_kills_its_own_shell_harms_no_other(project):
    project.pipeline("""
        @ev.step()
        def risky(n: int) -> File:
            return ev.sh("echo {n} > {out}; [ {n} != 0 ] || kill -9 $$; [ {n} != 1 ] || kill -9 $PPID")

        @ev.pipeline
        def main():
            return {"all": ev.map(risky, over=[0, 1, 2], as_="n")}
    """)
    statuses = project.statuses("-k", "-j", 1, code=1)
    assert statuses == {"risky.0": "failed", "risky.1": "failed", "risky.2": "ran"}


def test_without_locks_or_hard_links_and_with_the_work_folder_on_another_device(gated, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    for function in ("os.link", "fcntl.flock", "fcntl.lockf"):
        monkeypatch.setattr(function, unsupported)
    (tmp_path / "go").touch()
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as work:
        report = ev.run(gated.root, ev.RunOptions(work_dir=work, cache_dir=tmp_path / "shared"))
        assert not [path for path in Path(work).rglob("*") if path.is_file()]
    assert report.status == "succeeded"
    assert gated.json("verify")["ok"]
    assert gated.json("cache", "verify", "--cache-dir", tmp_path / "shared")["entries"] == 2
