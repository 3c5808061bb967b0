"""What goes wrong on clusters, made to go wrong on a real one."""

import signal
from contextlib import contextmanager

from tests.cluster.helpers import GATED, SLURM, in_spool, job_doing, needs_slurm, trace_of
from tests.support import wait_until

pytestmark = needs_slurm


def failures(report, node_id):
    return [attempt["failure"] for attempt in trace_of(report, node_id)["attempts"]]


def test_scancel_fails_one_node_and_retries_cover_it(project, slurm, gate, submit):
    # A step that answers the signal with a clean exit has still written only half of its output.
    project.pipeline(
        GATED.format(options="retries=1", names="ab").replace("echo half", "trap exit TERM; echo half")
    )
    submitter = submit()
    gate.reached("a", "b")
    slurm.ask("scancel", job := job_doing(project, "gated.a"))
    gate.reached("a", times=2)
    gate.open("a", "b")
    report = submitter.report(0)
    assert failures(report, "gated.a") == [f"its SLURM job {job} was cancelled", None]
    assert failures(report, "gated.b") == [None]
    assert project.read("results/all.txt") == "a\nb\n"
    # The cache names the evidence that tells of both attempts.
    project.edit("pipeline.py", "cat {parts}", "cat -- {parts}")
    assert len(failures(project.run(), "gated.a")) == 2


def test_scancel_of_a_pending_job_is_a_failure(project, slurm, gate, submit):
    project.pipeline(GATED.format(options='resources={"memory": "12G"}', names="ab"))
    submitter = submit()
    gate.reached("a")
    (pending,) = slurm.jobs(states="pending")
    slurm.ask("scancel", pending)
    wait_until(lambda: not in_spool(project, "waiting/*/*"))
    gate.open("a")
    report = submitter.report(1)
    assert report["nodes"]["gated.a"]["status"] == "ran"
    assert report["nodes"]["gated.b"] == {
        "status": "failed",
        "reason": f"its SLURM job {pending} was cancelled",
    }


def test_a_preempted_job_is_said_to_be_so(project, slurm, gate, submit):
    project.pipeline(GATED.format(options="threads=4", names="a"))
    submitter = submit()
    gate.reached("a")
    slurm.ask("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
    (failure,) = submitter.report(1)["failures"]
    assert failure["message"].endswith("was preempted")


def test_a_job_out_of_memory_is_told_to_ask_for_more(project, slurm):
    project.pipeline("""
        import time

        @ev.step(resources={"memory": "100M"})
        def greedy() -> int:
            held = b"x" * (200 << 20)
            time.sleep(100)
            return len(held)

        @ev.pipeline
        def main():
            greedy()
    """)
    (failure,) = project.run(*SLURM, code=1)["failures"]
    assert "ran out of memory (100 MB); ask for more" in failure["message"]


def test_a_job_that_vanishes(project, slurm, gate, submit):
    project.pipeline(GATED.format(options="", names="a"))
    project.write("pyproject.toml", "[tool.evidence.slurm]\nfile-wait = 0.2\n")
    submitter = submit()
    gate.reached("a")
    submitter.process.send_signal(signal.SIGSTOP)
    # As when a node and the controller's state are both lost: no result, no last words, no record.
    slurm.drain()
    for path in (
        *in_spool(project, "done/*"),
        *in_spool(project, "jobs/*.out"),
    ):
        path.unlink()
    slurm.script("stop")
    slurm.script("start")
    submitter.process.send_signal(signal.SIGCONT)
    (failure,) = submitter.report(1)["failures"]
    assert "vanished: SLURM no longer knows it" in failure["message"]


def test_ctrl_c_cancels_running_and_pending_jobs(project, slurm, gate, submit):
    project.pipeline(GATED.format(options='resources={"memory": "12G"}, retries=2', names="abc"))
    submitter = submit()
    gate.reached("a")
    submitter.process.send_signal(signal.SIGINT)
    report = submitter.report(130)
    assert not slurm.jobs(states="pending,running")
    assert [report["nodes"][f"gated.{name}"]["status"] for name in "abc"] == ["failed", "skipped", "skipped"]
    assert project.json("verify")["ok"]


def test_after_a_killed_submitter_the_next_run_uses_what_finished(project, slurm, gate, submit):
    project.pipeline("""
        import os, time

        @ev.step(secrets="GATE")
        def gated(name: str) -> str:
            with open(os.path.join(os.environ["GATE"], f"{name}.begun"), "a") as file:
                print(os.getpid(), file=file)
            while not os.access(os.path.join(os.environ["GATE"], f"{name}.open"), os.F_OK):
                time.sleep(0.05)
            import late
            return name + late.END

        @ev.pipeline
        def main():
            for name in "abc":
                with ev.label(name):
                    gated(name)
    """)
    project.write("late.py", "END = '!'")
    submitter = submit("--max-jobs", "1")
    gate.reached("a")
    submitter.process.kill()
    submitter.process.wait()

    gate.open("a")
    gate.reached("b")  # the worker goes on with what was offered
    # This clears the dead run's folder, with its code and its offers, from under the live job.
    assert project.json("cache", "gc")["deferred"]
    gate.open("b", "c")
    wait_until(lambda: not slurm.jobs())
    assert not project.json("cache", "gc")["deferred"]
    assert project.statuses() == {"gated.a": "reused", "gated.b": "reused", "gated.c": "ran"}
    assert project.json("verify")["ok"]
    assert not list((project.store / "tmp").iterdir())


@contextmanager
def unseen(project, gate, submitter, names):
    """Let these nodes finish, and hold the submitter from looking for their outputs until the block ends."""
    submitter.process.send_signal(signal.SIGSTOP)
    gate.open(*names)
    wait_until(lambda: len(in_spool(project, "done/*")) == len(names))
    yield [project.stored(f"{name}\n".encode()) for name in names]
    submitter.process.send_signal(signal.SIGCONT)


def test_an_output_that_shows_up_late_is_waited_for(project, slurm, gate, submit):
    project.pipeline(GATED.format(options="", names="ab"))
    project.write("pyproject.toml", "[tool.evidence.slurm]\nfile-wait = 600\n")
    submitter = submit()
    gate.reached("a", "b")
    with unseen(project, gate, submitter, "a") as (late,):
        late.rename(aside := project.root / "aside")
    # The submitter clears b from the spool in a round in which it also looks for a's output.
    gate.open("b")
    wait_until(lambda: len(in_spool(project, "taken/*")) == 1)
    aside.rename(late)
    submitter.report(0)
    assert project.read("results/all.txt") == "a\nb\n"


def test_an_output_that_shows_up_wrong_or_never_fails_its_node(project, slurm, gate, submit):
    project.pipeline(GATED.format(options="", names="abc"))
    project.write("pyproject.toml", "[tool.evidence.slurm]\nfile-wait = 0.5\n")
    submitter = submit("--keep-going")
    gate.reached(*"abc")
    with unseen(project, gate, submitter, "abc") as (_, wrong, never):
        never.unlink()
        wrong.unlink()
        wrong.write_bytes(b"\0\0")  # of the right size, as a client may see it before the data
    nodes = submitter.report(1)["nodes"]
    assert nodes["gated.a"]["status"] == "ran"
    assert "differs here from what the worker hashed, after 0.5 s" in nodes["gated.b"]["reason"]
    assert "is not visible here, after 0.5 s" in nodes["gated.c"]["reason"]
    assert project.ran() == {"gated.b", "gated.c", "join"}
    assert wrong.read_bytes() == b"b\n"
