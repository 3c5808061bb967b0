"""A `Run` gives out what the run digest vouches for, and refuses the rest."""

import io
import json

import pytest

from evidence.errors import Refused, UsageError
from evidence.reading.payloads import check_payloads, payloads
from tests.bundles.making import sha256
from tests.second_reader.forging import replaced, rewritten
from tests.verifier.frozen import (
    FILES,
    OTHER,
    PAYLOADS,
    changed,
    digest_made_by,
    record,
    run_of,
    told,
    without,
)

TRACE = "nodes/count/trace.json"
UNTAGGED = "holds a value that is not validly tagged"
COUNT, LOWER = digest_made_by("count"), digest_made_by("lower")


def refusal(read):
    with pytest.raises(Refused) as refused:
        read()
    (finding,) = told(refused.value.findings)
    return finding


def test_what_a_whole_run_gives():
    run = run_of()
    assert (run.id, run.digest) == (record("manifest.json")["run"], sha256(FILES["manifest.json"]))
    assert sorted(run.traced()) == ["count", "lower", "split", "wanted"]
    assert [entry.path for entry in run.code] == ["pipeline.py"]
    assert run.graph_fingerprints == {run.manifest.graph_fingerprint}
    assert run.decisions["count"].cause == "changed"
    assert [tool.name for tool in run.environment(run.trace("lower")).tools] == ["tr"]
    assert run.payload(run.results[0]) == b"words\t6\n"


def test_no_manifest_or_a_bad_one():
    expected = "unfinished manifest.json: is missing: the run is unfinished, or it was removed"
    assert refusal(lambda: run_of(without("manifest.json"))) == expected
    with pytest.raises(Refused) as refused:
        run_of({})
    assert refused.value.fix == "let it finish or run again, or name another run; `evidence runs` lists them"
    assert refusal(lambda: run_of({"manifest.json": b""})).startswith("malformed manifest.json: ")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"{", "truncated"), (b'{"schema": 2}', "$.schema"), (b'{"schema": "evidence-index/1"}', "`files`")],
)
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("sources/index.json", lambda run: run.sources),
        ("nodes/count/inputs/index.json", lambda run: run.inputs(run.trace("count"))),
        ("nodes/count/outputs/index.json", lambda run: run.outputs(run.trace("count"))),
    ],
)
def test_a_record_that_is_not_valid(name, read, data, cause):
    finding = refusal(lambda: read(run_of(replaced(FILES, name, data))))
    assert finding.startswith(f"malformed {name}: is not a valid record: ")
    assert cause in finding


def test_a_future_schema_is_told_from_damage_and_quoted_briefly():
    finding = refusal(lambda: run_of(changed(TRACE, "schema", "x" * 999)).trace("count"))
    reads = "this version of evidence reads 'evidence-trace/1'"
    assert finding == f"unsupported {TRACE}: has schema '{'x' * 80}'; {reads}"


@pytest.mark.parametrize(
    "field", ["plan/results/0/1", "notes/parameters/0/1", "plan/branches", "plan/nodes/0/arguments/0/1"]
)
def test_an_untagged_value_in_the_plan(field):
    run = run_of(changed("plan.json", field, [["nonsense"]]))
    assert refusal(lambda: run.plan) == f"malformed plan.json: {UNTAGGED}"


def test_an_untagged_value_in_a_trace():
    run = run_of(changed(TRACE, "execution/parameters/0/1", ["nonsense"]))
    assert refusal(lambda: run.trace("count")) == f"malformed {TRACE}: {UNTAGGED}"


@pytest.mark.parametrize(
    "change",
    [
        ("plan.json", "plan/nodes/0/step", "other"),
        ("manifest.json", "nodes/spare/step", "other"),
        ("plan.json", "notes/steps", {}),
    ],
)
def test_a_step_that_is_not_defined(change):
    expected = "inconsistent plan.json: does not define every step of the run"
    assert refusal(lambda: run_of(changed(*change)).plan) == expected


def test_an_environment_that_is_not_recorded():
    run = run_of(changed("provenance.json", "environments", {}))
    expected = "inconsistent provenance.json: lacks the environment of count"
    assert refusal(lambda: run.environment(run.trace("count"))) == expected


def test_a_mistyped_node():
    with pytest.raises(UsageError, match="has no node 'cuont'") as error:
        run_of().node("cuont")
    assert "count" in error.value.fix


def test_a_payload_is_given_only_whole():
    run = run_of()
    assert run.payload(run.outputs(run.trace("split"))[0]) is None
    assert run_of(payloads={}).payload(run.results[0]) is None
    for data in (PAYLOADS[COUNT].upper(), PAYLOADS[COUNT] + b"x", PAYLOADS[COUNT][:-1]):
        finding = refusal(lambda data=data: run_of(payloads={COUNT: data}).payload(run.results[0]))
        assert finding == "altered results/count.tsv: does not match its recorded digest"


def test_no_more_of_a_payload_is_read_than_shows_it_too_long():
    class Endless(io.RawIOBase):
        given = 0

        def readinto(self, buffer):
            assert self.given == 0
            self.given = len(buffer)
            return self.given

    run, file = run_of(), Endless()
    run.reader.open_payload = lambda digest: file
    assert run.payload(run.outputs(run.trace("split"))[0]) is None
    assert refusal(lambda: run.payload(run.results[0])).startswith("altered ")
    assert file.given == run.results[0].size + 1


def test_attachments_count_only_for_the_run_that_they_name():
    run = run_of()
    audit = {"schema": "evidence-audit/1", "finished": "", "run": run.id, "nodes": {}}
    audits = {
        f"attachments/audit-{name}.json": json.dumps(audit | {"id": name, "run_digest": digest}).encode()
        for name, digest in (("3", run.digest), ("2", OTHER), ("1", run.digest))
    }
    assert [audit.id for audit in run_of(FILES | audits).audits()] == ["1", "3"]
    assert len(run_of(FILES | audits).replays()) == 1
    assert run_of(changed("manifest.json", "finished", "later")).replays() == []


def absences(files=FILES, **options):
    return {payload.subject: payload.absence for payload in payloads(run_of(files, **options)).values()}


def test_which_payloads_must_be_here():
    outputs = ["count.tsv (output of count)", "split/sorted.txt (output of split)"]
    kept = ["words.txt", "pipeline.py", "wanted.json (output of wanted)", *outputs]
    dropped = {"lower.txt (output of lower)": "dropped (keep=False)"}
    assert absences() == dict.fromkeys(kept) | dropped
    assert absences(left_out={COUNT: "omitted"}) == absences() | {outputs[0]: "omitted"}
    assert absences(mode="manifest-only") == dict.fromkeys(kept, "not carried (manifest-only)") | dropped
    structure = {"words.txt": "not carried (without-artifacts)", "pipeline.py": None}
    assert absences(mode="without-artifacts") == structure


def test_unreadable_records_hide_only_their_own_payloads():
    gone = absences().keys() - absences(without("sources/index.json", TRACE)).keys()
    assert gone == {"words.txt", "pipeline.py", "count.tsv (output of count)"}


@pytest.mark.parametrize(
    ("twin", "also_dropped", "blamed", "absence"),
    [
        ("count", False, "count", None),
        ("wanted", False, "wanted", None),
        ("wanted", True, "lower", "dropped (keep=False)"),
    ],
)
def test_bytes_are_dropped_only_if_every_producer_dropped_them(twin, also_dropped, blamed, absence):
    files = changed(f"nodes/{twin}/outputs/index.json", "files/0/sha256", LOWER)
    files = rewritten(files, "manifest.json", lambda run: run["nodes"][twin].update(dropped=also_dropped))
    payload = payloads(run_of(files))[LOWER]
    assert (payload.entry.node_id, payload.absence) == (blamed, absence)


def test_the_first_entry_names_shared_bytes():
    run = run_of(changed("nodes/wanted/outputs/index.json", "files/0/sha256", COUNT))
    assert payloads(run)[COUNT].entry.node_id == "count"


def test_payloads_that_are_lost_or_altered():
    expected, found = payloads(run_of()), {digest: digest for digest in PAYLOADS}
    assert told(check_payloads(expected, found)) == []
    assert told(check_payloads(expected, without(COUNT, files=found) | {LOWER: OTHER})) == [
        f"missing count.tsv (output of count): is missing (sha256 {COUNT})",
        f"altered lower.txt (output of lower): does not match its recorded digest {LOWER}",
    ]
