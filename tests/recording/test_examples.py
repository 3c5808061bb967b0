"""The examples, typed as their READMEs give them."""

import re
import shlex
import shutil
import tomllib

import pytest

from tests.support import ROOT, install_r_package


def follow_readme(project, example, block=0):
    """Start without evidence.toml, and give each command's JSON."""
    shutil.copytree(ROOT / "examples" / example, project.root, dirs_exist_ok=True)
    for made in ("results", ".evidence"):
        shutil.rmtree(project.root / made, ignore_errors=True)
    (project.root / "evidence.toml").unlink()
    for line in re.findall(r"```sh\n(.*?)```", project.read("README.md"), re.DOTALL)[block].splitlines():
        _, command, *words = shlex.split(line)
        last = project.cli(command, "--json", *words, *["--trust"] * (command == "replay"))
    return last.stdout


def steps_of(folder):
    return tomllib.loads((folder / "evidence.toml").read_text())["steps"]


@pytest.mark.needs("Rscript")
def test_three_r_scripts_reach_a_replayed_bundle_in_five_commands(project):
    assert '"class": "equivalent' in follow_readme(project, "r-scripts")
    assert steps_of(project.root) == steps_of(ROOT / "examples/r-scripts")
    assert '"log2(dose)",7.748' in project.read("results/fit.csv")
    assert project.ran() == set()
    project.edit("R/helpers.R", "DIGITS <- 3", "DIGITS <- 2")
    assert project.ran() == {"clean", "fit", "growth"}
    project.edit("R/plot.R", "width = 5", "width = 6")
    assert project.ran() == {"growth"}


@pytest.mark.needs("Rscript", "make")
def test_the_makefile_as_one_step(project):
    follow_readme(project, "r-scripts", block=1)
    assert '"log2(dose)",7.748' in project.read("results/fit.csv")
    assert project.ran() == set()


def test_a_notebook_is_executed_and_replayed(project):
    follow_readme(project, "notebook")
    assert steps_of(project.root) == steps_of(ROOT / "examples/notebook")
    assert project.read("results/means.tsv") == "ctrl\t5.032\ntrt1\t4.661\ntrt2\t5.526\n"
    assert project.ran() == set()
    assert project.json("replay")["class"] == "equivalent-under-rules"


@pytest.mark.needs("Rscript", "make")
def test_upgrading_a_package_that_the_helper_loads_reruns_the_scripts(project):
    library = project.root.parent / "library"
    project.env["R_LIBS"] = str(library)
    install_r_package(library, "answers", "1.0", "answer <- function() 1")
    project.write("R/helpers.R", "library(answers)")
    project.write("R/a.R", 'source("R/helpers.R"); cat(answer(), file = commandArgs(TRUE))')
    project.write("Makefile", "b:\n\tRscript R/a.R b\n")
    project.cli("record", "-i", "R", "-o", "a", "--", "Rscript", "R/a.R", "a")
    project.cli("record", "-i", "R", "-o", "b", "--", "make")
    install_r_package(library, "answers", "1.1", "answer <- function() 2")
    assert project.ran() == {"a", "b"}
    assert project.read("a") == project.read("b") == "2"


def test_here_finds_the_steps_folder_not_the_project(project):
    """pyprojroot looks for the same marks as R's `here`."""
    project.write("study.Rproj", "Version: 1.0\n")
    project.write("data.txt", "1\n")
    project.write(
        "a.py", 'from pyprojroot import here\nhere("out.txt").write_text(here("data.txt").read_text())'
    )
    assert "-i data.txt" in project.cli("record", "-o", "out.txt", "--", "python", "a.py", code=1).stderr
    assert not (project.root / "out.txt").exists()
    project.cli("record", "-i", "data.txt", "-o", "out.txt", "--", "python", "a.py")
    assert project.read("out.txt") == "1\n"


def test_the_port_of_a_snakefile_runs(project):
    page = (ROOT / "docs/coming-from-snakemake-or-make.md").read_text()
    project.write("pipeline.py", re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1])
    project.write("samples.csv", "sample\nA\n")
    project.write("data/A.fastq", "@r\nA\n+\nI\n")
    assert project.ran() == {"count.A"} and project.read("results/A.txt").strip() == "4"
