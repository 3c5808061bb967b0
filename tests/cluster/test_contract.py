"""What every executor must do. Each test runs against the local pool and against a real SLURM."""

import threading
from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path

import pytest

from evidence.cluster.settings import Slurm
from evidence.cluster.starting import Cluster, start_executor
from evidence.execution.bench import Equipment
from evidence.execution.dispatch import Dispatcher
from evidence.execution.job import Feed, Job, Site
from evidence.execution.supervision import INTERRUPTED, Stop
from evidence.loading.messages import Code
from evidence.planning.traversal import Traversal
from evidence.running.beginning import begin_reading
from evidence.running.opening import open_pipeline, store_of
from evidence.running.options import RunOptions
from evidence.store.memo import Memo
from evidence.store.objects import sharded
from tests.cluster.helpers import GATED, needs_slurm
from tests.support import is_running, wait_until


class Rig:
    """An executor, and a job for each node of a pipeline that needs no other."""

    def __init__(self, project, source, is_cluster):
        project.pipeline(source)
        with ExitStack() as stack:
            reading, options = begin_reading(project.root, {}, stack), RunOptions()
            prepared = open_pipeline(reading, store_of(reading.project, options), options, stack)
        work, self.objects = project.root.parent / "work", str(project.root.parent / "objects")
        work.mkdir()
        self.work, self.stop, self.jobs = work, Stop(), {}
        for visit in Traversal(prepared, [], use_cache=False).visits():
            node, inputs, identity = visit.node, visit.inputs, visit.identity
            step = prepared.steps[node.step]
            self.jobs[node.id] = Job(
                node_id=node.id,
                node_fingerprint=identity.proof.node_fingerprint,
                step=step.step,
                notes=step.notes,
                parameters=inputs.parameters,
                feeds=[Feed(entry, prepared.sources.locations[entry.sha256]) for entry in inputs.entries],
                variables=step.variables,
                environment=step.environment,
                objects=self.objects,
            )
        root = prepared.project.root
        site = Site(project=root, code=Code(root, "pipeline.py"), work=str(work))
        cluster = (
            Cluster(Slurm(), root, str(project.root.parent), lambda job: prepared.toolchain)
            if is_cluster
            else None
        )
        self.executor = start_executor(site, Equipment(Memo(), self.stop, None), 2, cluster)
        self.dispatcher = Dispatcher(self.executor)
        for job in self.jobs.values():
            self.dispatcher.add(job)

    def outcomes(self):
        while self.dispatcher:
            for job, outcome in self.dispatcher.advance():
                yield job.node_id, outcome

    def payload(self, outcome):
        data = Path(sharded(self.objects, outcome.outputs[0].sha256)).read_bytes()
        assert sha256(data).hexdigest() == outcome.outputs[0].sha256
        return data


@pytest.fixture(params=["local", pytest.param("slurm", marks=needs_slurm)])
def rig(request, project):
    if request.param == "slurm":
        request.getfixturevalue("slurm")
    return lambda source: Rig(project, source, request.param == "slurm")


def test_each_job_gets_one_true_outcome(rig, project, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-value")
    monkeypatch.setenv("UNDECLARED", "seen")
    project.write("in.txt", "abc")
    made = rig("""
        @ev.step()
        def upper(text: File) -> File:
            return ev.sh("tr a-z A-Z < {text} > {out}; echo ${UNDECLARED-no} ${SLURM_JOB_ID-no} >> {out}")

        @ev.step()
        def length(text: File) -> int:
            return len(open(text).read())

        @ev.step(secrets="TOKEN")
        def secret() -> File:
            return ev.sh('echo "using $TOKEN" >&2; printf %s "$TOKEN" | wc -c > {out}')

        @ev.step(retries=1)
        def broken() -> File:
            return ev.sh("echo half > {out}; echo oops >&2; exit 7")

        @ev.step(timeout=0.1)
        def slow() -> File:
            return ev.sh("sleep 100")

        @ev.pipeline
        def main():
            upper(File("in.txt")), length(File("in.txt")), secret(), broken(), slow()
    """)
    with closing(made.executor):
        assert made.executor.has_room(made.jobs["upper"])
        ended = list(made.outcomes())
    assert sorted(name for name, _ in ended) == sorted(made.jobs)
    outcomes = dict(ended)
    assert made.payload(outcomes["upper"]) == b"ABCno no\n"
    assert made.payload(outcomes["length"]).strip() == b"3"
    assert made.payload(outcomes["secret"]).strip() == b"12"
    assert outcomes["secret"].logs == {"stderr.log": b"using <secret TOKEN>\n"}
    broken = outcomes["broken"]
    assert [attempt.exit_code for attempt in broken.attempts] == [7, 7]
    assert not broken.outputs and not broken.is_mishap and broken.logs["attempt-1.stderr.log"] == b"oops\n"
    assert outcomes["slow"].failure == "it ran past its timeout"
    assert not list(made.work.iterdir())


def test_long_jobs_run_side_by_side_and_each_is_reported_as_it_ends(rig, gate):
    made = rig(GATED.format(options="", names="ab"))
    with closing(made.executor):
        threading.Thread(target=lambda: (gate.reached("a", "b"), gate.open("b"))).start()
        outcomes = made.outcomes()
        assert next(outcomes)[0] == "gated.b"
        gate.open("a")
        assert [(name, made.payload(outcome)) for name, outcome in outcomes] == [("gated.a", b"a\n")]


def test_a_stop_ends_what_runs_and_the_rest_can_be_withdrawn(rig, gate):
    made = rig(GATED.format(options="retries=3", names="abc"))
    with closing(made.executor):
        threading.Thread(target=lambda: (gate.reached("a", "b"), made.stop.request())).start()
        ended = list(made.dispatcher.advance())
        assert [job.node_id for job in made.dispatcher.withdraw_waiting()] == ["gated.c"]
        outcomes = [outcome for _, outcome in (*ended, *made.outcomes())]
    assert [(o.failure, len(o.attempts), o.outputs) for o in outcomes] == [(INTERRUPTED, 1, [])] * 2
    wait_until(lambda: not any(map(is_running, gate.beginnings("a") + gate.beginnings("b"))))
    assert not gate.beginnings("c")


def test_closing_ends_what_still_runs(rig, gate):
    made = rig(GATED.format(options="", names="ab"))
    with closing(made.executor):
        threading.Thread(target=lambda: (gate.reached("a", "b"), gate.open("b"))).start()
        next(made.outcomes())
    wait_until(lambda: not is_running(gate.beginnings("a")[0]))
