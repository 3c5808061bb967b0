import pytest

from evidence.errors import Refused, UsageError
from evidence.records.attachments import FileVerdict, NodeVerdict
from evidence.store.store import Store
from replay.audit_verdicts import Seed, Trials, audit_verdict, other_seed
from replay.auditing import audit
from replay.options import ReplayOptions
from tests.replay.helpers import export, isolated, one_command, run, snapshot
from tests.support import SARS_COV_2, Project

STEPS = """
    import os, random, threading, time

    def draw(seed):
        return random.Random(seed).random()

    @ev.step()
    def undeclared(seed: int = 42) -> float:
        return draw(seed)

    @ev.step(stochastic=True, seed="seed")
    def declared(seed: int = 42) -> float:
        return draw(seed)

    @ev.step(stochastic=True, seed="state")
    def ignores(state: int = 42) -> float:
        return draw(None)

    @ev.step(stochastic=True, seed="seed")
    def unmoved(seed: int = 42) -> int:
        return 1

    @ev.step(stochastic=True, seed="seed", threads=2)
    def racing(seed: int = 42) -> list[int]:
        order = []
        def work(number):
            time.sleep(os.urandom(1)[0] / 5000)
            order.append(number)
        threads = [threading.Thread(target=work, args=[number]) for number in range(20)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        return order

    @ev.step()
    def clock() -> File:
        return ev.sh("date +%s > {out}")

    @ev.step()
    def folder() -> File:
        return ev.sh("pwd > {out}")

    @ev.step(keep=False, out="x.gz")
    def packed() -> File:
        return ev.sh("echo text > x; touch -d @$((RANDOM * RANDOM)) x; gzip -c x > {out}")

    @ev.step()
    def unpacked(file: File) -> File:
        return ev.sh("zcat {file} > {out}")

    @ev.pipeline
    def main():
        undeclared(), declared(), ignores(), unmoved(), racing(), clock(), folder(), unpacked(packed())
"""


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("audited") / "project")
    project.outcome = run(project, STEPS)
    project.before = snapshot(project.store)
    project.nodes = project.json("audit", code=1)["nodes"]
    return project


def test_the_three_verdicts(audited):
    assert {node_id: node["verdict"] for node_id, node in audited.nodes.items()} == {
        **dict.fromkeys(["undeclared", "unpacked"], "deterministic"),
        **dict.fromkeys(["declared", "unmoved", "packed"], "reproducible"),
        **dict.fromkeys(["ignores", "racing", "clock", "folder"], "not reproducible"),
    }


def test_a_seed_that_fails_is_named_with_the_thread_count(audited):
    assert "parameter `state`" in audited.nodes["ignores"]["message"]
    assert "parameter `seed` (42) does not hold it on 2 threads" in audited.nodes["racing"]["message"]


def test_another_seed_gives_a_remark_and_no_verdict(audited):
    remarks = {
        node_id: node["remark"].partition(" (")[0]
        for node_id, node in audited.nodes.items()
        if node["remark"]
    }
    assert remarks == {"declared": "the seed changes the output", "unmoved": "no effect seen on this input"}


def test_nothing_is_claimed_of_an_output_that_was_not_kept(audited):
    assert all("in two new runs (" in audited.nodes[node_id]["message"] for node_id in ("packed", "unpacked"))


def test_only_the_findings_are_stored(audited):
    after = snapshot(audited.store)
    (new,) = after.keys() - audited.before.keys()
    assert after.items() >= audited.before.items() and "/attachments/audit-" in new
    stored = Store(str(audited.store)).runs.open()
    assert stored.digest == audited.outcome.digest and stored.audits()[0].nodes.keys() == audited.nodes.keys()


@isolated
def test_a_bundle_is_audited_in_the_sandbox(audited):
    report = audit(str(export(audited)), ReplayOptions(nodes=["declared"]))
    assert (report.isolation, report.is_kept, report.exit_code) == ("isolated", False, 0)


def test_what_cannot_be_audited_is_refused(project):
    options = ReplayOptions(store=str(project.store))
    with pytest.raises(Refused, match="holds no run"):
        audit(None, options)
    one_command(project, "exit 1; : {out}")
    assert "give --run ../b.zip" in project.cli("audit", f"../{export(project).name}", code=2).stderr
    with pytest.raises(UsageError, match="no output"):
        audit(None, options)


def verdict_of(*verdicts):
    files = [
        FileVerdict(f"f{n}", verdict, "vcf" if verdict == "equal" else None)
        for n, verdict in enumerate(verdicts)
    ]
    return NodeVerdict(verdicts[0], None, "f0: line 1", files)


@pytest.mark.parametrize(
    ("twice", "retained", "expected", "said"),
    [
        (["identical"], ["different"], "not reproducible", "not with the retained output"),
        (["identical"], ["equal"], "reproducible", "rule vcf"),
        (["not-compared"], ["not-compared"], "not reproducible", "nothing is compared"),
        (["identical"], ["not-compared"], "reproducible", "not compared: f0"),
        (["not-compared", "identical"], ["not-compared", "identical"], "reproducible", "not compared: f0"),
    ],
)
def test_the_retained_output_and_declarations_count(twice, retained, expected, said):
    found = audit_verdict(Trials(None, 1, None, verdict_of(*twice), verdict_of(*retained)))
    assert found.verdict == expected and said in found.message


@pytest.mark.parametrize(
    ("twice", "beside_it", "expected"),
    [
        ("equal", "not-compared", "reproducible"),
        ("equal", "different", "not reproducible"),
        ("identical", "not-compared", "not reproducible"),
    ],
)
def test_a_lost_output_with_another_digest_is_passed_over_only_if_every_run_restamps_it(
    twice, beside_it, expected
):
    retained = NodeVerdict(beside_it, files=[FileVerdict("lost", "not-compared", "digest-only")])
    assert audit_verdict(Trials(None, 1, None, verdict_of(twice), retained)).verdict == expected


@pytest.mark.parametrize("seed", [0, 42, -1, 2**31 - 1, 2**64])
def test_the_other_seed_is_one_that_any_tool_takes(seed):
    assert seed != (other := other_seed(Seed("seed", seed))) and 0 < other < 2**31


@pytest.mark.needs("seqtk", "iqtree2")
@pytest.mark.shared("data/sarscov2")
def test_real_seeded_tools_are_reproducible(project):
    project.copy_example("variants")
    nodes = ["subsample.wuhan", "tree"]
    run(project, settings={"data": str(SARS_COV_2)}, until=nodes)
    found = project.json("audit", *nodes)["nodes"]
    assert [found[node_id]["verdict"] for node_id in nodes] == ["reproducible"] * 2
    assert "ignore_lines" in found["tree"]["message"] and "changes" in found["subsample.wuhan"]["remark"]
