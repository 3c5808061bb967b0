import tempfile

import pytest

from tests.cluster.helpers import GREETING, Gate, LocalSlurm, Submitter
from tests.support import publish_conda_package

ACTIVATE = 'export GREETING=hello GREET_DATA="$CONDA_PREFIX/share"\n'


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


@pytest.fixture
def modules(project):
    for version in "12":
        program = project.write(f"../apps/{version}/greet", f'#!/bin/sh\necho "$GREETING" {version}\n', 0o755)
        project.write(
            f"../modules/greet/{version}",
            f"#%Module\nprepend-path PATH {program.parent}\nsetenv GREETING {{hi; $(there)}}\n"
            "setenv OMP_NUM_THREADS 64\n",
        )
    project.env["MODULEPATH"] = str(project.root.parent / "modules")
    project.pipeline(GREETING.format(options='modules=["greet/1"]'))
    return project


@pytest.fixture
def conda(project, tmp_path):
    """A channel of one package, made here, with an activation script."""
    files = {"bin/greet": '#!/bin/sh\necho "$GREETING" "$WHO"\n', "etc/conda/activate.d/greet.sh": ACTIVATE}
    publish_conda_package(tmp_path / "channel", "greet", "1.0", files)
    channel = f"channels: [{(tmp_path / 'channel').as_uri()}, nodefaults]\n"
    project.write("envs/greet.yml", f"{channel}dependencies: [greet]\nvariables: {{WHO: you}}\n")
    project.env |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "MAMBA_ROOT_PREFIX": str(tmp_path / "mamba")}
    project.env |= {"HOME": str(tmp_path / "home")}
    project.pipeline(GREETING.format(options='conda="./envs/greet.yml"'))
    return project
