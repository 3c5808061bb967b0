"""Each check of a run's records has damage that it names."""

import pytest

from evidence.reading.checks import check_records
from tests.bundles.making import files_of
from tests.second_reader.forging import rewritten, run_files
from tests.verifier.frozen import CHAINED, FILES, FROZEN, OTHER, changed, record, run_of, told, without

MANIFEST, PROVENANCE, PLAN, GRAPH = "manifest.json", "provenance.json", "plan.json", "graph.snapshot.json"
TRACE, INPUTS, OUTPUTS = (f"nodes/count/{n}.json" for n in ("trace", "inputs/index", "outputs/index"))
SOURCES = "sources/index.json"
STRUCTURE = run_files(files_of(FROZEN / "without-artifacts"))


def findings(files, **options):
    return told(check_records(run_of(files, **options)))


def disagreement(subject, what):
    return f"inconsistent {subject}: its {what} does not agree with the other records"


def test_whole_records_have_no_finding():
    assert findings(FILES) == []
    assert findings(STRUCTURE, mode="without-artifacts") == []


@pytest.mark.parametrize("name", CHAINED)
def test_a_lost_or_altered_file_is_named_and_nothing_else_is_blamed(name):
    assert findings(without(name)) == [f"missing {name}: is missing"]
    altered = FILES | {name: FILES[name] + b" "}
    assert findings(altered) == [f"altered {name}: does not match its recorded digest"]


def test_one_pass_names_all_the_damage():
    lost = [INPUTS, OUTPUTS, "nodes/lower/stderr.log", "nodes/split/trace.json", PLAN, PROVENANCE]
    assert sorted(findings(without(*lost))) == sorted(f"missing {name}: is missing" for name in lost)


def test_a_file_that_the_chain_does_not_name():
    for name in ("notes.txt", "nodes/count/stdout.log", "nodes/spare/trace.json"):
        assert findings(FILES | {name: b""}) == [f"unlisted {name}: is not part of this run"]
    extra = STRUCTURE | {TRACE: FILES[TRACE]}
    assert findings(extra, mode="without-artifacts") == [f"unlisted {TRACE}: is not part of this run"]


@pytest.mark.parametrize("kind", ["audit", "replay"])
def test_a_damaged_attachment(kind):
    (finding,) = findings(FILES | {f"attachments/{kind}-1.json": b"{}"})
    assert finding.startswith(f"malformed attachments/{kind}-1.json: ")


def test_a_trace_must_name_both_indexes():
    files = rewritten(FILES, TRACE, lambda trace: trace["files"].pop("inputs/index.json"))
    assert f"inconsistent {INPUTS}: is required, but no record holds its digest" in findings(files)


@pytest.mark.parametrize(
    ("name", "field", "value", "what"),
    [
        (MANIFEST, "files/notes.txt", OTHER, "list of files"),
        (MANIFEST, "graph_fingerprint", OTHER, "graph fingerprint"),
        (GRAPH, "graph_fingerprint", OTHER, "graph fingerprint"),
        (GRAPH, "graph/edges", [], "graph fingerprint"),
        (PLAN, "plan/results", [], "graph fingerprint"),
        (MANIFEST, "planner_fingerprint", OTHER, "planner fingerprint"),
        (PLAN, "planner_fingerprint", OTHER, "planner fingerprint"),
        (PROVENANCE, "planner_fingerprint", OTHER, "planner fingerprint"),
        (PLAN, "plan/policy", "other", "planner fingerprint"),
        (MANIFEST, "execution_fingerprint", OTHER, "execution fingerprint"),
        (PROVENANCE, "execution_fingerprint", OTHER, "execution fingerprint"),
        (MANIFEST, "nodes/count/node_fingerprint", OTHER, "execution fingerprint"),
        (PROVENANCE, f"environments/{'a' * 64}", {}, "list of environments"),
        (MANIFEST, "nodes/spare/step", "count", "list of nodes"),
        (MANIFEST, "nodes/extra", {"status": "skipped", "step": "spare"}, "list of nodes"),
        (MANIFEST, "nodes/spare.a", {"status": "skipped", "step": "spare"}, "list of nodes"),
        (MANIFEST, "nodes/spare/trace", OTHER, "account of skipped nodes"),
        (MANIFEST, "nodes/spare/key", OTHER, "account of skipped nodes"),
        (MANIFEST, "nodes/count/dropped", True, "account of dropped outputs"),
        (MANIFEST, "nodes/count/status", "failed", "status"),
    ],
)
def test_a_run_that_disagrees_with_itself(name, field, value, what):
    assert disagreement(MANIFEST, what) in findings(changed(name, field, value))


@pytest.mark.parametrize(("node", "belongs"), [("spare", True), ("spare.a", True), ("spared", False)])
def test_the_nodes_of_a_fan_out(node, belongs):
    number = [node["id"] for node in record(PLAN)["plan"]["nodes"]].index("spare")
    fan_out = {"over": ["output", "wanted", "out"], "parameter": "item"}
    files = changed(PLAN, f"plan/nodes/{number}/fan_out", fan_out)
    files = rewritten(files, MANIFEST, lambda run: run["nodes"].update({node: run["nodes"].pop("spare")}))
    assert (disagreement(MANIFEST, "list of nodes") not in findings(files)) == belongs


@pytest.mark.parametrize(
    ("name", "field", "value", "what"),
    [
        (TRACE, "proof/node_id", "split", "node id"),
        (TRACE, "execution/node_id", "split", "node id"),
        (TRACE, "step", "split", "step"),
        (TRACE, "status", "failed", "status"),
        (TRACE, "attempts", [], "status"),
        (MANIFEST, "nodes/count/status", "failed", "status"),
        (TRACE, "attempts/0/failure", "it failed", "status"),
        (TRACE, "attempts/0/exit_code", 1, "exit code"),
        (TRACE, "run", "another", "run"),
        (TRACE, "proof/backend", "other", "backend"),
        (OUTPUTS, "files/0/kind", "Figure", "kind of output"),
        (OUTPUTS, "files", record(OUTPUTS)["files"] * 2, "list of output paths"),
        (TRACE, "key", OTHER, "cache key"),
        (MANIFEST, "nodes/count/key", OTHER, "cache key"),
        (TRACE, "proof/adapter_version", 2, "cache key"),
        (MANIFEST, "nodes/count/node_fingerprint", OTHER, "node fingerprint"),
        (TRACE, "execution/parameters", [], "node fingerprint"),
        (TRACE, "proof/input_lineage", OTHER, "input lineage"),
        (TRACE, "execution/input_lineage", OTHER, "input lineage"),
        (INPUTS, "files", [], "input lineage"),
        (INPUTS, "files", record(INPUTS)["files"] * 2, "list of input paths"),
        (OUTPUTS, "files", [], "list of outputs"),
        (TRACE, "status", "failed", "list of outputs"),
        (OUTPUTS, "files/0/node_id", "split", "output identity"),
        (OUTPUTS, "files/0/node_fingerprint", OTHER, "output identity"),
        (TRACE, "proof/definition_fingerprint", OTHER, "definition"),
        (TRACE, "proof/ports", ["out", "out"], "definition"),
        (TRACE, "proof/adapter", "shell", "definition"),
        (TRACE, "execution/adapter", "shell", "definition"),
        (TRACE, "execution/behaviour/threads", 2, "behaviour"),
        (TRACE, "proof/declared_environment_fingerprint", OTHER, "environment"),
        (TRACE, "proof/contract_fingerprint", OTHER, "contract or policy"),
        (TRACE, "execution/policy_fingerprint", OTHER, "contract or policy"),
        (PROVENANCE, "contract/shell", "sh", "contract or policy"),
        (PROVENANCE, "policy/network", "cut", "contract or policy"),
    ],
)
def test_a_node_that_disagrees_with_its_run(name, field, value, what):
    assert disagreement(TRACE, what) in findings(changed(name, field, value))


def test_the_evidence_of_a_failure_is_whole():
    files = FILES
    for change in (
        (OUTPUTS, "files", []),
        (TRACE, "status", "failed"),
        (TRACE, "attempts/0/failure", "exit status 1"),
        (TRACE, "attempts/0/exit_code", 1),
        ("outputs/index.json", "files", []),
        (MANIFEST, "nodes/count/status", "failed"),
        (MANIFEST, "status", "failed"),
    ):
        files = changed(*change, files)
    assert findings(files) == []


@pytest.mark.parametrize(
    ("field", "value"), [("sha256", OTHER), ("origin", "other"), ("node_fingerprint", OTHER)]
)
@pytest.mark.parametrize(
    ("name", "path", "giver"),
    [
        ("nodes/lower/inputs/index.json", "in/words.txt", "the sources"),
        ("nodes/split/inputs/index.json", "in/lower.txt", "lower"),
        ("outputs/index.json", "results/count.tsv", "count"),
    ],
)
def test_an_input_or_result_that_nothing_gave(name, path, giver, field, value):
    found = findings(changed(name, f"files/0/{field}", value))
    assert f"inconsistent {name}: {path} is not what {giver} gave" in found


def test_only_the_last_attempt_counts():
    (last,) = record(TRACE)["attempts"]
    assert findings(changed(TRACE, "attempts", [last | {"exit_code": 1, "failure": "once"}, last])) == []


def test_decisions_for_other_nodes_than_were_executed():
    assert findings(changed("decisions.json", "nodes", [])) == [
        disagreement("decisions.json", "list of nodes")
    ]


def test_a_flawed_plan_or_list_of_sources_is_not_followed():
    flawed = findings(changed(PLAN, "plan/nodes/0/arguments/0/1", ["source", "nowhere"]))
    assert flawed[-1] == disagreement(PLAN, "list of references")
    code = [entry for entry in record(SOURCES)["files"] if entry["role"] == "code"]
    assert disagreement(SOURCES, "list of sources") in findings(changed(SOURCES, "files", code))


@pytest.mark.parametrize(
    ("name", "field", "value", "path"),
    [
        (SOURCES, "files/0/size", -1, "words.txt"),
        (SOURCES, "files/0/role", "folder", "words.txt"),
        (OUTPUTS, "files/0/sha256", record(SOURCES)["files"][0]["sha256"], "count.tsv"),
        ("nodes/split/outputs/index.json", "files/0/size", 1, "split"),
    ],
)
def test_a_size_that_cannot_be_right(name, field, value, path):
    expected = f"inconsistent {name}: {path} has a size that does not fit its digest"
    assert expected in findings(changed(name, field, value))


def test_an_empty_file_has_a_size():
    assert findings(changed(SOURCES, "files/1/size", 0)) == []


UNFED = f"inconsistent {TRACE}: its parameters or inputs are not those that the plan gives it"


@pytest.mark.parametrize("is_chosen", [False, True])
def test_parameters_that_the_plan_does_not_give(is_chosen):
    folder = ["output", "split", "out"]
    choice = ["choice", ["output", "wanted", "out"], folder, ["none"]]
    files = changed(PLAN, "plan/nodes/0/arguments/0/1", choice if is_chosen else folder)
    assert UNFED not in findings(files)
    assert UNFED in findings(changed(PLAN, "plan/nodes/0/arguments/1/1", ["int", "3"], files))


def test_results_that_the_plan_does_not_ask_for():
    expected = "inconsistent outputs/index.json: does not hold the results that the plan asks for"
    assert expected in findings(changed(PLAN, "plan/results/0/1", ["output", "split", "out"]))
