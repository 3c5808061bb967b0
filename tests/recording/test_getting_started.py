import subprocess

import pytest


def test_init_writes_a_pipeline_that_runs_and_never_overwrites(project):
    project.write("samples.csv", "mine")
    assert "already samples.csv" in project.cli("init", code=2).stderr
    assert [path.name for path in project.root.iterdir()] == ["samples.csv"]
    assert "new/pipeline.py" in project.json("init", "new")["files"]
    assert "summarise" in project.ran("new")
    assert project.read("new/results/summary.tsv").splitlines()[1].startswith("control\t5.03\t")


def test_bash_completes_options(project):
    script = """eval "$(evidence completion bash)"
    COMP_WORDS=(evidence record --sto); COMP_CWORD=2; _evidence_completion evidence; echo "${COMPREPLY[@]}"
    """
    done = subprocess.run(["bash", "-c", script], env=project.env, capture_output=True, text=True)
    assert done.stdout.split() == ["--stochastic", "--store"]


@pytest.mark.parametrize(("shell", "mark"), [("zsh", "compdef"), ("fish", "complete --no-files")])
def test_other_shells_get_their_own_script(project, shell, mark):
    assert mark in project.cli("completion", shell).stdout
