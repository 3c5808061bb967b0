import tempfile

import pytest

from tests.cluster.helpers import Gate, LocalSlurm, Submitter


@pytest.fixture(scope="session")
def local_slurm():
    """Each test process has its own, so no test can reach a real cluster or another's jobs."""
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder:  # a socket's path must be short
        cluster = LocalSlurm(folder)
        cluster.script("start")
        yield cluster
        cluster.script("stop")


@pytest.fixture
def slurm(local_slurm, project, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", local_slurm.variables["SLURM_CONF"])
    project.env |= local_slurm.variables
    yield local_slurm
    local_slurm.drain()


@pytest.fixture
def gate(project, tmp_path, monkeypatch):
    made = Gate(tmp_path / "gate")
    monkeypatch.setenv("GATE", str(made.folder))
    project.env["GATE"] = str(made.folder)
    return made


@pytest.fixture
def submit(project, slurm):
    started = []

    def start(*arguments):
        started.append(Submitter(project, *arguments))
        return started[-1]

    yield start
    for submitter in started:
        with submitter.process:
            submitter.process.kill()
