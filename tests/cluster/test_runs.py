"""Whole runs on a real SLURM."""

import json
from pathlib import Path

import pytest

from tests.cluster.helpers import GATED, SLURM, needs_slurm, recorded, trace_of
from tests.support import SARS_COV_2, Project

pytestmark = needs_slurm


@pytest.mark.needs("seqtk", "bwa", "samtools", "bcftools", "iqtree2")
@pytest.mark.shared("data/sarscov2")
def test_the_variants_example_gives_the_keys_and_results_of_a_local_run(project, slurm, tmp_path):
    project.copy_example("variants")
    local, data = Project(tmp_path / "local").copy_example("variants"), ("--set", f"data={SARS_COV_2}")
    there = project.run(*data, *SLURM)
    here = local.run(*data)
    keys = [{n: it["key"] for n, it in recorded(r, "manifest.json")["nodes"].items()} for r in (here, there)]
    # bcftools dates the files that `summarise` takes. Its key is confirmed by the local run at the end.
    assert keys[0] | {"summarise": None} == keys[1] | {"summarise": None}
    for name in ("summary.tsv", "tree.nwk"):
        assert project.read(f"results/{name}") == local.read(f"results/{name}")
    assert recorded(there, "provenance.json")["executor"] == "slurm"
    placement = trace_of(there, "summarise")["placement"]
    assert placement["job"] in slurm.jobs(states="all")
    assert placement["cpu"] == recorded(here, "provenance.json")["ambient"]["cpu"]

    project.env["SLURM_CONF"] = str(tmp_path / "no-cluster.conf")
    (tmp_path / "no-cluster.conf").touch()
    assert project.ran(*data) == set()
    project.cli("export-bundle", "-o", tmp_path / "run.tar.zst")
    assert project.json("replay", tmp_path / "run.tar.zst", "--trust")["class"].startswith("equivalent")


def test_a_thousand_tiny_nodes_take_a_handful_of_submissions(project, slurm):
    project.pipeline("""
        @ev.step()
        def tiny(n: int) -> File:
            return ev.sh("echo {n} > {out}")

        @ev.step(threads=2)
        def total(parts: list[File]) -> int:
            return sum(int(open(part).read()) for part in parts)

        @ev.pipeline
        def main():
            parts = []
            for n in range(1000):
                with ev.label(str(n)):
                    parts.append(tiny(n))
            return {"total.json": total(parts)}
    """)
    before = slurm.submissions()
    report = project.run(*SLURM)
    assert json.loads(project.read("results/total.json")) == 499_500
    assert slurm.submissions() - before <= 20
    assert len({trace_of(report, node_id)["placement"]["job"] for node_id in report["nodes"]}) <= 20
    assert not list((project.store / "tmp").iterdir())


def test_requests_settings_and_secrets(project, slurm, gate, submit, tmp_path):
    options = 'threads=2, env="URL", resources={"memory": "300M", "time": "5m"}'
    source = GATED.format(options=options, names="abc").replace('"GATE"', '["GATE", "TOKEN"]')
    project.pipeline(source.replace("echo {name} >", 'echo {name} "${#TOKEN} ${#URL}" >'))
    project.write(
        "pyproject.toml", '[tool.evidence.slurm]\npartition = "urgent"\naccount = "a"\nmax-jobs = 1\n'
    )
    project.env |= {"TOKEN": "hunter2-hunter2", "URL": "db://me:hunter2-hunter2@h", "SCRATCH": str(tmp_path)}
    project.env |= {"SBATCH_PARTITION": "main", "SBATCH_ACCOUNT": "b", "SQUEUE_PARTITION": "main"}
    submitter = submit("--account", "lab", "--work-dir", "$SCRATCH/on the node")
    gate.reached("a")

    assert slurm.jobs("%C %m %l %P %a") == ["2 300M 5:00 urgent lab"]
    assert Path(f"/proc/{gate.beginnings('a')[0]}/cwd").resolve().is_relative_to(tmp_path / "on the node")
    files = [path for path in project.store.rglob("*") if path.is_file()]
    assert {".pkl", ".sh"} <= {path.suffix for path in files}
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    gate.open(*"abc")
    submitter.report(0)
    assert project.read("results/all.txt") == "a 15 25\nb 15 25\nc 15 25\n"


def test_a_node_with_another_tool_than_the_key_names_is_refused(project, slurm, gate, submit):
    project.tool("mytool", "echo one")
    project.pipeline(
        GATED.format(options="", names="a").replace('"cat {parts} > {out}"', '"mytool {parts} > {out}"')
    )
    submitter = submit()
    gate.reached("a")
    project.tool("mytool", "echo two")
    gate.open("a")
    (failure,) = submitter.report(1)["failures"]
    assert failure["node"] == "join"
    assert "does not have the software" in failure["message"] and "mytool" in failure["message"]


@pytest.mark.parametrize(
    ("options", "arguments", "words"),
    [
        ("", ["--partition", "nope"], "SLURM refused its job: invalid partition specified: nope"),
        (
            'resources={"memory": "9T"}',
            [],
            "SLURM refused its job: Memory specification can not be satisfied",
        ),
        ('resources={"time": "2h", "partition": "urgent"}', [], "never start its job (PartitionTimeLimit)"),
        ("", ["--work-dir", "/dev/null/x"], "could not start a worker"),
    ],
)
def test_a_request_that_cannot_be_met_fails_and_is_not_repeated(project, slurm, options, arguments, words):
    project.pipeline(GATED.format(options=options, names="abcdef"))
    report = project.run(*SLURM, "-j", 1, *arguments, code=1)
    (failure,) = report["failures"]
    assert words in failure["message"]
    assert sorted(node["status"] for node in report["nodes"].values()) == ["failed"] + ["skipped"] * 6
    assert not slurm.jobs(states="pending")


def test_a_store_whose_path_slurm_would_misread_is_refused(project, slurm):
    project.pipeline(GATED.format(options="", names="a"))
    assert "give --store another" in project.cli("run", *SLURM, "--store", "5%admixed", code=2).stderr
