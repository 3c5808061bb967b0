"""`modules=` with a real module system, and `conda=` with real micromamba."""

import json
import shutil

import pytest

from tests.cluster.helpers import GREETING, SLURM, needs_slurm, recorded

needs_modules = pytest.mark.needs("modulecmd")


def variables_of(report):
    environments = recorded(report, "provenance.json")["environments"]
    return {it["name"]: it["value"] for each in environments.values() for it in each["variables"]}


@needs_modules
def test_modules_apply_before_tools_are_looked_up_and_what_they_set_is_in_the_key(modules):
    report = modules.run()
    assert (modules.read("results/hello.txt"), modules.read("results/plain.txt")) == (
        "hi; $(there) 1\n",
        "none\n",
    )
    assert variables_of(report) == {"GREETING": "hi; $(there)"}

    modules.env |= {"LOADEDMODULES": "greet/1", "_LMFILES_": f"{modules.env['MODULEPATH']}/greet/1"}
    assert modules.ran() == set()
    modules.edit("../modules/greet/1", "hi;", "ho;")
    assert modules.ran() == {"hello"}
    modules.edit("pipeline.py", "greet/1", "greet/2")
    assert modules.ran() == {"hello"}
    assert modules.read("results/hello.txt") == "hi; $(there) 2\n"


@needs_modules
@needs_slurm
def test_modules_give_the_same_key_on_the_cluster(modules, slurm):
    assert modules.ran(*SLURM) == {"hello", "plain"}
    assert modules.read("results/hello.txt") == "hi; $(there) 1\n"
    assert modules.ran() == set()


@needs_modules
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("greet/3", "Unable to locate a modulefile for 'greet/3'"),
        ("x; touch made", "cannot be loaded"),
        ("--help", "not a module"),
    ],
)
def test_a_module_that_cannot_be_loaded_is_refused_before_anything_runs(modules, name, words):
    modules.edit("pipeline.py", "greet/1", name)
    said = modules.cli("run", code=2).stderr
    assert "step hello" in said and words in said and "not on PATH" not in said
    assert not modules.store.joinpath("runs").exists()


@pytest.mark.needs("micromamba")
def test_a_conda_environment_is_installed_once_and_its_file_is_keyed_and_kept(conda, tmp_path):
    assert "2 nodes would run" in conda.cli("run", "--dry-run").stdout
    assert not (tmp_path / "cache/evidence").exists()

    assert "installing the conda environment envs/greet.yml" in conda.cli("run").stderr
    assert (conda.read("results/hello.txt"), conda.read("results/plain.txt")) == ("hello you\n", "none\n")
    again = conda.cli("run", "--json")
    report = json.loads(again.stdout)
    assert report["current"] and "installing" not in again.stderr
    assert variables_of(report) == {"GREETING": "hello", "GREET_DATA": "<conda>/share", "WHO": "you"}
    conda.cli("export-bundle", "-o", tmp_path / "bundle")
    assert [path.read_text() for path in (tmp_path / "bundle").rglob("greet.yml")] == [
        conda.read("envs/greet.yml")
    ]

    shutil.rmtree(next((tmp_path / "cache/evidence/conda").glob("*-1")))
    assert conda.ran() == set()  # made again, the same
    conda.edit("envs/greet.yml", "[greet]", "[greet=1.0]")
    assert "envs/greet.yml" in conda.run()["nodes"]["hello"]["reason"]


@pytest.mark.needs("micromamba")
def test_an_environment_that_cannot_be_installed_is_refused_and_leaves_nothing(conda, tmp_path):
    conda.edit("envs/greet.yml", "[greet]", "[greeet]")
    said = conda.cli("run", code=2).stderr
    assert "micromamba could not install greet.yml" in said and "greeet" in said
    assert not list((tmp_path / "cache/evidence/conda").iterdir())


@pytest.mark.parametrize("name", ["absent.yml", "myenv", "../outside.yml"])
def test_conda_must_name_a_file_of_the_project(project, name):
    project.write("../outside.yml", "")
    project.pipeline(GREETING.format(options=f"conda={name!r}"))
    assert "is no .yml file of the project" in project.cli("run", code=2).stderr


@pytest.mark.needs("micromamba")
def test_a_package_from_conda_forge_is_the_tool_in_the_key(project, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    project.write("env.yml", "name: unused\nchannels: [conda-forge]\ndependencies: [tree]\n")
    project.pipeline(GREETING.format(options='conda="env.yml"').replace("greet >", "tree --version >"))
    origin = recorded(project.run(), "provenance.json")["origins"]["tree"]
    assert origin["manager"] == "conda" and origin["version"] in project.read("results/hello.txt")
