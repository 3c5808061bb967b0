"""`evidence diff` on real runs and bundles."""

import shutil

import pytest

from evidence.errors import Refused
from tests.support import Project
from verify.diff import diff

PIPELINE = """
@ev.step()
def keep(scores: Table, threshold: int) -> Table:
    return ev.sh("awk '$2 >= {threshold}' {scores} > {out}")


@ev.step()
def summarise(kept: dict[str, Table]) -> Table:
    with open("summary.tsv", "w") as table:
        print("sample", "genes", sep="\\t", file=table)
        for sample, rows in kept.items():
            print(sample, len(open(rows).readlines()), sep="\\t", file=table)
    return Table("summary.tsv")


@ev.step(out="about.vcf", cache=False)
def stamped() -> Variants:
    return ev.sh(r"printf '##fileformat=VCFv4.2\\n##fileDate=%s\\n#CHROM\\n' $(date +%N) > {out}")


@ev.step()
def greet() -> File:
    return ev.sh("greeting > {out}")


@ev.pipeline
def main(threshold: int = 10):
    kept = {}
    for sample in "abc":
        with ev.label(sample):
            kept[sample] = keep(Table(f"{sample}.tsv"), threshold)
    return {"summary.tsv": summarise(kept), "about.vcf": stamped(), "hello.txt": greet()}
"""


def set_up(project):
    project.pipeline(PIPELINE)
    project.tool("greeting", "echo hello")
    for sample, score in {"a": 15, "b": 40, "c": 50}.items():
        project.write(f"{sample}.tsv", f"x\t{score}\ny\t99\n")
    return project.run()["run"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The same analysis at thresholds of 10, 12 (which changes no result) and 20, and bundles of it."""
    project = Project(tmp_path_factory.mktemp("diff") / "project")
    project.at = {10: set_up(project)}
    project.at |= {value: project.run("--set", f"threshold={value}")["run"] for value in (12, 20)}
    project.cli("export-bundle", project.at[10], "-o", "10.tar.zst")
    project.cli("export-bundle", project.at[20], "-o", "20.zip")
    project.cli("export-bundle", project.at[20], "-o", "20-manifest.zip", "--manifest-only")
    project.cli("export-bundle", project.at[20], "-o", "20-bare.zip", "--without-artifacts")
    return project


def between(project, a, b):
    return diff(*(str(project.root / r) if "." in r else r for r in (a, b)), str(project.store))


def causes(found):
    return {change.field: change for change in found.changes}


def verdicts(items):
    return {name: item.verdict for name, item in items.items()}


def test_one_threshold_changed_and_what_moved(study):
    said = study.cli("diff", study.at[10], study.at[20], code=1).stdout
    assert said.splitlines() == [
        f"From run {study.at[10]} to {study.at[20]}: 1 of 3 results changed.",
        "Identity  first differs in plan; same: graph, environment",
        "Changed   threshold: 10 → 20 in keep.* (3)",
        "Nodes     2 different: keep.a and summarise",
        "          1 equal (vcf): stamped",
        "          3 identical: greet, keep.b and keep.c",
        "Results   different: results/summary.tsv: 1 row changed",
        "              sample\tgenes",
        "            - a\t2",
        "            + a\t1",
        "          equal (vcf): results/about.vcf",
        "          identical: results/hello.txt",
    ]


def test_a_change_that_moves_no_result_exits_0(study):
    found = study.json("diff", study.at[10], study.at[12])
    assert (found["verdict"], found["first_layer"]) == ("same", "plan")
    assert found["parameters"] == [{"field": "threshold", "was": "10", "now": "12"}]


def test_the_last_two_runs_are_the_default(study):
    found = study.json("diff", code=1)
    assert (found["a"]["run"], found["b"]["run"]) == (study.at[12], study.at[20])


@pytest.mark.parametrize("bundle", ["20.zip", "20-manifest.zip", "20-bare.zip"])
def test_a_run_is_the_same_as_each_of_its_bundles(study, bundle):
    found = between(study, study.at[20], bundle)
    assert (found.verdict, found.first_layer, found.changes) == ("same", None, [])


def test_bundles_give_the_answer_that_their_runs_give(study):
    assert between(study, "10.tar.zst", "20.zip") == between(study, study.at[10], study.at[20])


def test_manifest_only_compares_digests_and_says_so(study):
    found = between(study, "10.tar.zst", "20-manifest.zip")
    assert found.verdict == "different" and list(causes(found)) == ["threshold"]
    assert found.results["results/hello.txt"].verdict == "identical"
    assert found.results["results/about.vcf"].verdict == "different"
    assert "only digests" in found.results["results/summary.tsv"].detail


def test_without_artifacts_gives_the_causes_and_no_verdict(study):
    found = study.json("diff", "10.tar.zst", "20-bare.zip", code=3)
    assert (found["verdict"], found["first_layer"], found["results"]) == ("unknown", "plan", {})
    assert [(change["field"], len(change["nodes"])) for change in found["changes"]] == [("threshold", 3)]
    assert found["nodes"]["greet"]["verdict"] == "identical"
    assert found["nodes"]["keep.b"]["verdict"] == "unknown"


@pytest.mark.parametrize("content", [b"hello\n", b"y\t99\n"], ids=["identical result", "compared output"])
@pytest.mark.parametrize("harm", ["altered", "missing"])
def test_a_damaged_payload_is_refused(study, tmp_path, content, harm):
    store = shutil.copytree(study.store, tmp_path / ".evidence", symlinks=True)
    payload = Project(tmp_path).stored(content)
    payload.unlink()
    if harm == "altered":
        payload.write_bytes(content.upper())
    with pytest.raises(Refused) as refusal:
        diff(study.at[10], study.at[20], str(store))
    assert [finding.code for finding in refusal.value.findings] == [harm]


def test_a_damaged_record_is_refused_naming_its_run(study, tmp_path):
    store = shutil.copytree(study.store, tmp_path / ".evidence", symlinks=True)
    (store / "runs" / study.at[20] / "plan.json").unlink()
    said = study.cli("diff", study.at[10], study.at[20], "--store", store, code=3).stderr
    assert f"{study.at[20]}: plan.json: is missing" in said


def test_the_first_run_defaults_to_the_one_before_the_second(project):
    first = set_up(project)
    second, _ = (project.run("--no-cache")["run"] for _ in range(2))
    assert diff(b=second, store=str(project.store)).a.run == first


def test_code_tools_inputs_and_nodes(project):
    first = set_up(project)
    assert "no earlier run" in project.cli("diff", code=2).stderr
    project.edit("pipeline.py", '"genes"', '"kept"')
    project.edit("pipeline.py", '"abc"', '"abd"')
    project.tool("greeting", "echo hello # again")
    project.write("b.tsv", "y\t99\n")
    project.write("d.tsv", "")
    found = between(project, first, project.run()["run"])
    assert found.first_layer == "graph"
    assert causes(found).keys() == {"code pipeline.py:summarise", "tool greeting", "input b.tsv"}
    assert '+        print("sample", "kept"' in causes(found)["code pipeline.py:summarise"].detail
    assert (
        verdicts(found.nodes).items()
        >= {"keep.c": "removed", "keep.d": "added", "greet": "identical"}.items()
    )
    project.cli("export-bundle", "-o", "bare.zip", "--without-artifacts")
    assert causes(between(project, first, "bare.zip")).keys() >= causes(found).keys()


def test_swapped_producers_are_a_cause(project):
    first = set_up(project)
    project.edit("pipeline.py", "summarise(kept),", 'summarise(kept | {"a": kept["b"], "b": kept["a"]}),')
    second = project.run()["run"]
    project.cli("export-bundle", "-o", "bare.zip", "--without-artifacts")
    for other in (second, "bare.zip"):
        assert [change.field for change in between(project, first, other).changes] == ["kept"]


def test_failed_runs_are_never_the_same(project):
    first = set_up(project)
    project.tool("greeting", "exit 1")
    failed = project.run("--keep-going", code=1)["run"]
    said = project.cli("diff", first, failed, code=1).stdout
    assert "(ran then failed): greet" in said and "hello.txt: is missing" in said
    assert project.json("diff", failed, failed, code=1)["verdict"] == "incomplete"


def test_a_pipeline_without_results_is_judged_by_its_outputs(project):
    project.pipeline("""
        @ev.step(cache=False)
        def draw() -> File:
            return ev.sh("date +%N > {out}")

        @ev.pipeline
        def main():
            draw()
    """)
    project.run(), project.run()
    assert "1 different although the cache key is the same: draw" in project.cli("diff", code=1).stdout
