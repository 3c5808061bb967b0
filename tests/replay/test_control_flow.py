"""Whatever shape a run took, its replay follows it."""

import signal
from pathlib import Path

import pytest

import evidence as ev
from evidence.errors import UsageError
from evidence.privacy import path_masker
from tests.replay.helpers import again, export, findings, isolated, one_command, run, snapshot, verdicts
from tests.support import wait_until

pytestmark = isolated

SHAPES = """
    @ev.step(cache=False)
    def names() -> list[str]:
        return ["a", "b c"]

    @ev.step(keep=False, retries=1, timeout=60)
    def part(name: str) -> Directory:
        return ev.sh("mkdir -p {out}/empty; echo {name} > {out}/name; chmod +x {out}/name")

    @ev.step()
    def join(parts: dict[str, Directory]) -> File:
        return ev.sh("for p in {parts}; do ls -F $p; cat $p/name; done > {out}")

    @ev.step()
    def is_long(text: File) -> bool:
        return len(text.path.read_text()) > 5

    @ev.step()
    def head(text: File) -> File:
        return ev.sh("head -1 {text} > {out}")

    @ev.step()
    def pad(text: File) -> File:
        return ev.sh("cat {text} {text} > {out}")

    @ev.pipeline
    def main():
        text = join(ev.map(part, over=names(), as_="name"))
        return {"text.txt": ev.branch(is_long(text), head(text), pad(text))}
"""


def test_maps_branches_and_dropped_outputs(project):
    run(project, SHAPES)
    report = again(export(project))
    assert report.record.replay_class == "equivalent"
    assert set(verdicts(report)) == {"names", "part.a", "part.b c", "join", "is_long", "head"}
    assert any("Skipped" in remark and "pad" in remark for remark in report.record.remarks)
    with pytest.raises(UsageError, match="pad was skipped"):
        again(project, nodes=["pad"])


def test_a_run_until_a_node_replays_what_it_executed(project):
    run(project, SHAPES, until=["names"])
    assert verdicts(again(project, sandbox=True)) == {"names": "identical"}


FAILURES = """
    @ev.step()
    def good() -> File:
        return ev.sh("echo good > {out}")

    @ev.step()
    def bad() -> File:
        return ev.sh("flaky > {out}")

    @ev.step(timeout=0.3)
    def slow() -> File:
        return ev.sh("sleep 600 & sleep 600")

    @ev.step(trigger="all_done")
    def gather(files: list[File]) -> File:
        return ev.sh("cat {files} > {out}")

    @ev.pipeline
    def main():
        return {"all.txt": gather([good(), bad(), slow()])}
"""


def test_a_node_that_failed_is_run_again_and_must_fail_as_it_did(project):
    project.tool("flaky", "exit 3")
    assert run(project, FAILURES, keep_going=True).status == "failed"
    record = again(bundle := export(project)).record
    assert record.replay_class == "diverged" and "run failed" in record.remarks[0]
    assert record.first_diverged in ("bad", "slow")
    assert {node_id: node.rule for node_id, node in record.nodes.items()} == {
        "good": None,
        "gather": None,
        "bad": "same-failure",
        "slow": "same-failure",
    }
    assert again(bundle, nodes=["bad"]).record.replay_class == "diverged"
    assert again(bundle, nodes=["gather"]).record.replay_class == "equivalent"
    for script, now in (("exit 4", "failed otherwise"), ("echo mended", "succeeded")):
        project.tool("flaky", script)
        bad = again(bundle, nodes=["bad"]).record.nodes["bad"]
        assert bad.verdict == "different" and now in bad.message


def test_a_run_that_failed_between_its_nodes_is_not_equivalent(project):
    assert run(project, SHAPES.replace('["a", "b c"]', '["a", "a"]')).status == "failed"
    report = again(project)
    assert (report.record.replay_class, verdicts(report)) == ("diverged", {"names": "identical"})


def test_of_an_interrupted_run_only_named_nodes_that_finished_are_replayed(project, tmp_path):
    project.tool("flaky", f"touch {tmp_path}/begun; sleep 600")
    project.pipeline(
        FAILURES.replace("def bad()", "def bad(file: File)").replace("bad(), slow()", "bad(good())")
    )
    with project.start("run") as process:
        wait_until((tmp_path / "begun").exists)
        process.send_signal(signal.SIGINT)
        process.communicate()
    for nodes in ([], ["good", "bad"]):
        report = again(project, nodes=nodes)
        assert (report.record.replay_class, report.folder) == ("incomplete-evidence", None)
        assert "was interrupted" in report.record.findings[0].message
    assert again(project, nodes=["good"]).record.replay_class == "equivalent"


def test_a_step_has_its_retries(project, tmp_path):
    project.tool("flaky", f"[ -e {tmp_path}/tried ] && rm {tmp_path}/tried || ! touch {tmp_path}/tried")
    one_command(project, "echo trying >&2; flaky > {out}", "retries=1")
    report = again(project)
    assert report.record.replay_class == "equivalent" and len(report.logs["probe"]) == 2


def test_what_a_step_leaves_writing_is_waited_for(project):
    one_command(project, "echo late | tee >(sleep 0.2; cat > {out}) > /dev/null; yes | true || echo $? >&2")
    report = again(export(project))
    assert report.record.replay_class == "equivalent"
    assert logs_of(report) == ["141\n"]  # SIGPIPE is not left ignored


def logs_of(report):
    return [Path(path).read_text() for paths in report.logs.values() for path in paths]


DROPPED = """
    @ev.step(keep=False, out={name!r})
    def make() -> File:
        return ev.sh({command!r})

    @ev.step()
    def use(file: File) -> File:
        return ev.sh("zcat -f < {{file}} | rev > {{out}}")

    @ev.pipeline
    def main():
        return {{"used.txt": use(make())}}
"""


def test_a_dropped_output_that_only_a_rule_could_judge_is_judged_by_what_it_feeds(project):
    command = "echo text > x; touch -d @1$(date +%N | cut -c-8) x; gzip -c x > {out}"
    run(project, DROPPED.format(name="x.gz", command=command))
    report = again(export(project))
    assert (report.record.replay_class, report.record.nodes["make"].rule) == (
        "equivalent-under-rules",
        "left-out",
    )
    assert verdicts(report) == {"make": "not-compared", "use": "identical"}
    assert again(project, nodes=["make"]).record.replay_class == "incomplete-evidence"  # nothing vouches now

    run(project, DROPPED.format(name="x.gz", command="date +%N | gzip > {out}"))
    record = again(project).record
    assert record.replay_class == "diverged" and "it was fed x.gz of make" in record.nodes["use"].message


@pytest.mark.needs("bcftools")
@pytest.mark.parametrize("omitted", ["probe", "calls.vcf.gz"])
def test_an_omitted_result_with_a_new_stamp_is_shown_neither_to_match_nor_to_differ(project, omitted):
    vcf = r"##fileformat=VCFv4.2\n##contig=<ID=c>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    vcf += r"c\t1\t.\tA\tC\t.\t.\t.\n"
    command = (
        f"name=$(mktemp); printf '{vcf}' > $name; bcftools view -Oz $name > {{out}}; bcftools index {{out}}"
    )
    one_command(project, command, 'out="calls.vcf.gz"')
    report = again(bundle := export(project, omit=[omitted]))
    assert (report.record.replay_class, report.exit_code) == ("incomplete-evidence", 3)
    assert verdicts(report) == {"probe": "not-compared"} and "--from DIR" in report.record.remarks[-1]
    assert (report.kept[0].recorded, Path(report.kept[0].replayed).name) == (None, "calls.vcf.gz")
    assert (
        again(bundle, from_dirs=[str(project.root / "results")]).record.replay_class
        == "equivalent-under-rules"
    )


def test_a_dropped_output_under_no_rule_differs_with_its_digest(project):
    run(project, DROPPED.format(name="x.txt", command="date +%N > {out}"))
    assert again(project).record.first_diverged == "make"


def test_a_node_is_not_run_if_its_input_cannot_be_made_again(project):
    project.tool("flaky", "echo fine")
    run(project, DROPPED.format(name="x.txt", command="flaky > {out}"))
    project.tool("flaky", "exit 1")
    report = again(project)
    assert (report.record.replay_class, verdicts(report)) == (
        "diverged",
        {"make": "different", "use": "not-run"},
    )


def test_a_secret_goes_to_a_stranger_only_with_trust_and_into_no_record(project, monkeypatch, reviewer):
    monkeypatch.setenv("LAB_TOKEN", "s3cr3t-value")
    one_command(project, "echo $LAB_TOKEN >&2; echo ${#LAB_TOKEN} > {out}", 'secrets=["LAB_TOKEN"]')
    bundle = export(project)
    assert findings(again(bundle)) == {("no-secret", "LAB_TOKEN")}
    report = again(bundle, trust=True)
    assert (report.record.replay_class, report.record.isolation) == ("equivalent", "isolated")
    assert logs_of(report) == ["<secret LAB_TOKEN>\n"]
    assert not any(b"s3cr3t" in data for data in snapshot(reviewer).values())
    monkeypatch.delenv("LAB_TOKEN")
    assert findings(again(project)) == {("no-secret", "LAB_TOKEN")}


def test_declared_variables_come_from_the_records_and_a_masked_one_is_drift(project, monkeypatch):
    monkeypatch.setenv("MODE", "fast")
    monkeypatch.setenv("SCRATCH", f"{project.root}/nowhere")
    one_command(project, "echo $MODE ${UNSET-none} > {out}", 'env=["MODE", "SCRATCH", "UNSET"]')
    bundle = export(project)
    monkeypatch.setenv("MODE", "slow")
    monkeypatch.setenv("UNSET", "mine")
    assert again(bundle).record.replay_class == "equivalent"
    monkeypatch.setenv("SCRATCH", "the reviewer's own")
    record = again(bundle).record
    assert (record.replay_class, [d.field for d in record.drift]) == (
        "equivalent-with-drift",
        ["variable SCRATCH"],
    )
    assert "reviewer" not in str(record)


def test_a_file_outside_the_evidence_is_reported_and_shown_only_if_unchanged(project, tmp_path):
    (outside := tmp_path / "table.txt").write_text("one\n")
    name = path_masker(str(project.root)).text(str(outside))
    one_command(project, f"cat {outside} > {{out}}")
    record = again(bundle := export(project)).record
    assert record.replay_class == "equivalent" and "Not self-contained" in record.remarks[0]
    outside.write_text("the reviewer's own\n")
    report = again(bundle)
    assert (report.record.replay_class, findings(report)) == ("cannot-run", {("no-file", name)})
    record = again(project).record
    assert record.replay_class == "diverged" and record.drift[0].field == f"outside file {name}"


def test_recorded_commands_replay_from_a_bundle(project, monkeypatch):
    project.write("data/a.txt", "b\na\n")
    project.write("tidy.py", "import sys\nprint(sorted(open(sys.argv[1])), sys.argv[2])\n")
    monkeypatch.chdir(project.root)
    project.cli(
        "record", "-i", "data/", "-o", "out/tidy.txt", "--", "python tidy.py data/a.txt 1 > out/tidy.txt"
    )
    ev.record(ev.Recording("wc -c out/tidy.txt > out/size.txt", outputs=["out/size.txt"]))
    report = again(export(project))
    assert (report.record.replay_class, len(report.record.nodes)) == ("equivalent", 2)
