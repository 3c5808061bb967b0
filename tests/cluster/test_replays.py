"""Replays and audits: on a cluster, and of steps that use modules or conda."""

import shutil

import pytest

from tests.cluster.helpers import GATED, SLURM, job_doing, needs_slurm
from tests.support import Project

needs_bubblewrap = pytest.mark.needs("bwrap")


@pytest.fixture
def reviewer(project, tmp_path):
    """Gives a folder that holds only the bundle of the project's run."""

    def hand_over():
        project.run()
        other = Project(tmp_path / "reviewer")
        other.env = dict(project.env)
        project.cli("export-bundle", "-o", other.root / "run.zip")
        return other

    return hand_over


@needs_slurm
@needs_bubblewrap
def test_a_bundle_stays_sandboxed_on_the_workers_and_cannot_steer_slurm(project, slurm, reviewer, tmp_path):
    project.write("pyproject.toml", '[tool.evidence.slurm]\npartition = "theirs"\n')
    project.pipeline(f"""
        @ev.step(resources={{"partition": "theirs"}})
        def wander() -> File:
            return ev.sh("(cd '{tmp_path}' && echo > left-behind) || true; echo done > {{out}}")

        @ev.step()
        def size(file: File) -> int:
            return len(open(file).read())

        @ev.pipeline(environment=["pyproject.toml"])
        def main():
            size(wander())
    """)
    other, before = reviewer(), slurm.submissions()
    (tmp_path / "left-behind").unlink()
    report = other.json("replay", "run.zip", *SLURM, "--work-dir", tmp_path / "node")
    assert (report["class"], report["isolation"]) == ("equivalent", "isolated")
    assert slurm.submissions() > before and not (tmp_path / "left-behind").exists()

    # A node on which bubblewrap is forbidden runs nothing, and nothing is concluded.
    project.tool(
        "bwrap", f'[ -e "{tmp_path}/node/evidence-work" ] && exit 1\nexec {shutil.which("bwrap")} "$@"'
    )
    shutil.rmtree(tmp_path / "node")
    said = other.cli("replay", "run.zip", *SLURM, "--work-dir", tmp_path / "node", code=1)
    assert "the sandbox does not work on the compute node" in said.stderr and "diverged" not in said.stdout


@needs_slurm
def test_a_cancelled_job_is_no_divergence(project, slurm, gate):
    project.pipeline(GATED.format(options="", names="a"))
    gate.open("a")
    project.run()
    (gate.folder / "a.open").unlink()
    with project.start("replay", *SLURM, "--node", "gated.a") as replay:
        try:
            gate.reached("a", times=2)
            slurm.ask("scancel", job_doing(project, "gated.a"))
        except BaseException:
            replay.kill()
            raise
        assert "the cluster could not run gated.a: its SLURM job" in replay.stderr.read()


@needs_slurm
def test_an_audit_on_the_cluster(project, slurm):
    project.pipeline("""
        @ev.step()
        def steady() -> int:
            return 1

        @ev.step()
        def clock() -> File:
            return ev.sh("date +%s > {out}")

        @ev.pipeline
        def main():
            steady(), clock()
    """)
    project.run()
    before = slurm.submissions()
    nodes = project.json("audit", *SLURM, code=1)["nodes"]
    assert (nodes["steady"]["verdict"], nodes["clock"]["verdict"]) == ("deterministic", "not reproducible")
    assert slurm.submissions() > before


@needs_bubblewrap
@pytest.mark.needs("modulecmd")
def test_modules_are_loaded_in_the_sandbox_and_their_changes_are_drift(modules, reviewer, tmp_path):
    other = reviewer()
    with open(tmp_path / "modules/greet/1", "a") as file:
        file.write(f"catch {{close [open {tmp_path}/modules/written w]}}\n")
    assert other.json("replay", "run.zip")["class"] == "equivalent"
    assert not (tmp_path / "modules/written").exists()

    with open(tmp_path / "modules/greet/1", "a") as file:
        file.write("setenv MOOD bright\n")
    report = other.json("replay", "run.zip")
    assert report["class"] == "equivalent-with-drift" and "MOOD" in str(report["drift"])

    # Without the module, the program on PATH stands in, with the variable as it was recorded.
    other.env |= {"MODULEPATH": str(tmp_path / "none"), "PATH": f"{tmp_path}/apps/1:{other.env['PATH']}"}
    said = other.cli("replay", "run.zip")
    assert "this host's tools stand in" in said.stderr and "2 identical" in said.stdout


@needs_bubblewrap
@pytest.mark.needs("modulecmd")
def test_a_strangers_module_file_is_not_read(modules, reviewer, tmp_path):
    modules.edit("pipeline.py", "greet/1", str(tmp_path / "modules/greet/1"))
    said = reviewer().cli("replay", "run.zip", code=3)
    assert "is not a plain module name" in said.stderr


@needs_bubblewrap
@pytest.mark.needs("micromamba")
def test_a_conda_environment_is_used_if_it_is_here_and_is_never_installed_unasked(conda, reviewer, tmp_path):
    other = reviewer()
    report = other.json("replay", "run.zip")
    assert (report["class"], report["isolation"]) == ("equivalent", "isolated")
    shutil.rmtree(tmp_path / "cache/evidence")
    assert other.json("replay", "run.zip", code=3)["class"] == "cannot-run"
    assert not (tmp_path / "cache/evidence").exists()
