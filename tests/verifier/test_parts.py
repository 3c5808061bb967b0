"""A question about some nodes checks all that they rest on, and nothing else."""

import pytest

from evidence.reading.checks import check_records
from evidence.reading.flow import Flow, part_behind
from evidence.reading.payloads import payloads
from tests.second_reader.forging import rewritten
from tests.verifier.frozen import (
    CHAINED,
    FILES,
    OTHER,
    PAYLOADS,
    SIGNED,
    changed,
    digest_made_by,
    record,
    run_of,
    told,
    without,
)
from verify.opening import open_run
from verify.verification import examine

PLANNED = [node["id"] for node in record("plan.json")["plan"]["nodes"]]
FLAG, LOWER = ["output", "wanted", "out"], ["output", "lower", "out"]


def given_to_split(value):
    return changed("plan.json", f"plan/nodes/{PLANNED.index('split')}/arguments/0/1", value)


@pytest.mark.parametrize(
    ("node_ids", "part"),
    [
        ([], set()),
        (["lower"], {"lower"}),
        (["count"], {"count", "split", "lower"}),
        (["split", "wanted"], {"split", "lower", "wanted"}),
        (["count", "wanted"], None),
    ],
)
def test_what_nodes_rest_on(node_ids, part):
    assert part_behind(run_of(), node_ids) == part


def test_what_lies_just_before_a_node():
    flow = Flow(run_of())
    assert flow.upstream("lower") == (("words.txt",), (), ())
    assert flow.upstream("split") == ((), ("lower",), ())
    assert flow.lineage("count") == ["count", "split", "lower"]
    assert [flow.planned_as(name) for name in ("split", "split.a.b", "other.a")] == ["split", "split", ""]


def test_a_condition_feeds_a_node_and_the_side_not_taken_is_only_offered():
    choice = ["choice", FLAG, LOWER, ["list", [["output", name, "out"] for name in ("spare", "count", "no")]]]
    flow = Flow(run_of(given_to_split(choice)))
    assert flow.upstream("split") == ((), ("lower", "wanted"), ("count",))
    assert flow.lineage("split") == ["split", "lower", "wanted"]
    assert flow.behind(["split", "split"]) == ["split", "lower", "wanted", "count"]


def test_a_source_is_not_taken_for_the_node_of_its_name():
    assert Flow(run_of(given_to_split(["source", "wanted"]))).upstream("split").offered == ()


def test_a_node_that_the_plan_lacks_is_followed_by_its_inputs():
    files = rewritten(FILES, "plan.json", lambda file: file["plan"]["nodes"].pop(PLANNED.index("split")))
    assert part_behind(run_of(files), ["split"]) == {"split", "lower"}


def test_an_input_that_was_left_out_is_seen():
    files = changed("nodes/split/inputs/index.json", "files", [])
    files = changed("nodes/split/trace.json", "execution/parameters/0/1", ["none"], files)
    unfed = "nodes/split/trace.json: its parameters or inputs are not those that the plan gives it"
    assert f"inconsistent {unfed}" in told(examine(run_of(files), behind=["split"]).findings)


@pytest.mark.parametrize("name", CHAINED)
def test_damage_counts_unless_it_is_to_another_node(name):
    result = examine(run_of(FILES | {name: FILES[name] + b" "}), behind=["split"])
    is_elsewhere = name.startswith(("nodes/count/", "nodes/wanted/"))
    expected = [] if is_elsewhere else [f"altered {name}: does not match its recorded digest"]
    assert told(result.findings) == expected
    assert (result.verdict == "refused") != is_elsewhere


def test_the_payloads_of_a_part():
    def subjects(*part):
        return {payload.entry.path for payload in payloads(run_of(), part).values()}

    assert subjects() == {"pipeline.py"}
    assert subjects("lower") == {"pipeline.py", "words.txt", "lower.txt"}
    lost = run_of(payloads=without(digest_made_by("count"), files=PAYLOADS))
    assert [examine(lost, behind=[node]).ok for node in ("split", "count")] == [True, False]


def test_an_output_is_not_taken_for_the_source_of_its_ports_name():
    files = changed("sources/index.json", "files/0/port", "out")
    assert "words.txt" not in {payload.entry.path for payload in payloads(run_of(files), ["split"]).values()}


def test_a_part_claims_no_more_than_was_checked():
    result = examine(run_of(), behind=["split"])
    assert (result.part, result.answers) == ({"split", "lower"}, None)
    assert result.verdict == "intact in the part that was checked, not re-run"
    assert digest_made_by("count") not in result.present
    assert examine(run_of(), behind=["count", "wanted"]) == examine(run_of())


def test_a_result_is_checked_with_the_node_that_made_it():
    run = run_of(changed("outputs/index.json", "files/0/sha256", OTHER))
    assert told(check_records(run, {"lower"})) == []
    expected = "inconsistent outputs/index.json: results/count.tsv is not what count gave"
    assert told(check_records(run, {"lower", "split", "count"})) == [expected]


def test_a_bundle_is_checked_whole():
    with open_run(str(SIGNED)) as run:
        result = examine(run, behind=["lower"])
    assert (result.part, result.present) == (None, PAYLOADS.keys())
