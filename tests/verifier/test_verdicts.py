"""What `verify` concludes of whole runs and bundles."""

import json
import shutil

import pytest
from msgspec.structs import replace

from evidence.errors import Refused, UsageError
from evidence.reading.run import Run
from evidence.records.findings import Finding
from tests.bundles.making import make_key, repack
from tests.second_reader.forging import sealed
from tests.verifier.frozen import (
    FILES,
    FROZEN,
    MEMBERS,
    OTHER,
    PAYLOADS,
    SIGNED,
    MemoryReader,
    changed,
    digest_made_by,
    run_of,
    told,
    without,
)
from verify.bundles import reader, sshsig
from verify.remembering import RememberingRun
from verify.verification import examine, verify

RUN = run_of()
SIGNER, ZIP = str(FROZEN / "signer.pub"), str(FROZEN / "manifest-only.zip")
COUNT, RESULT = digest_made_by("count"), "data/project/results/count.tsv"
LOST = f"missing count.tsv (output of count): is missing (sha256 {COUNT})"


def key_of(path):
    return sshsig.fingerprint(sshsig.read_signers(path)[0])


def test_what_is_told_of_a_run_in_its_store():
    result = verify(store=str(FROZEN / "store"))
    assert result[:5] == ([], RUN.id, RUN.digest, "succeeded", False)
    assert (result.ok, result.signature, result.present) == (True, None, PAYLOADS.keys())
    assert result.supplied == {}


def test_what_is_told_of_a_bundle():
    seen = []
    result = verify(str(SIGNED), progress=lambda *report: seen.append(report))
    assert result[:5] == ([], RUN.id, RUN.digest, "succeeded", True)
    assert (result.signature.state, result.signature.key) == ("unpinned", key_of(SIGNER))
    assert result.answers != verify(store=str(FROZEN / "store")).answers
    assert seen


def test_the_verdicts():
    assert examine(RUN).verdict == "intact as far as it is here, not re-run"
    assert examine(
        run_of(payloads=PAYLOADS | {digest_made_by("lower"): "pear\napple\ncafé\n".encode()})
    ).verdict == ("intact, not re-run")
    unchecked = "structure only: records intact, payloads not checked, not re-run"
    assert verify(ZIP).verdict == unchecked
    assert examine(run_of(payloads={}, left_out=dict.fromkeys(PAYLOADS, "omitted"))).verdict == unchecked
    structure = verify(str(FROZEN / "without-artifacts"))
    assert structure.verdict == "structure only: records intact, outputs not checked, not re-run"


@pytest.mark.parametrize(
    ("mode", "verdict"),
    [
        ("with-files", "intact, not re-run"),
        ("manifest-only", "structure only: records intact, payloads not checked, not re-run"),
    ],
)
def test_the_verdict_on_a_run_with_no_payload_at_all(mode, verdict):
    result = examine(RUN)
    answers = replace(result.answers, mode=mode, payloads=0, recomputed=0, absent={})
    assert result._replace(answers=answers).verdict == verdict


def test_a_finding_or_a_lack_of_answers_is_a_refusal():
    result = examine(RUN)
    assert result._replace(answers=None).verdict == "refused"
    assert result._replace(findings=[Finding("altered", "", "")]).verdict == "refused"


def test_damage_leaves_no_answers():
    altered = f"altered count.tsv (output of count): does not match its recorded digest {COUNT}"
    for run, finding in (
        (run_of(payloads=without(COUNT, files=PAYLOADS)), LOST),
        (run_of(payloads=PAYLOADS | {COUNT: b""}), altered),
    ):
        result = examine(run)
        assert (told(result.findings), result.answers, result.ok) == ([finding], None, False)
        assert result.present == PAYLOADS.keys() - {COUNT}
    lost = ["plan.json", "nodes/count/trace.json"]
    assert told(examine(run_of(without(*lost))).findings) == [f"missing {name}: is missing" for name in lost]


def test_a_run_is_judged_by_the_manifest_that_it_was_opened_with():
    run = run_of(dict(FILES))
    run.reader.files.update(changed("provenance.json", "version", "other"))
    assert told(examine(run).findings) == ["altered provenance.json: does not match its recorded digest"]


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("altered-record.zip", ("altered", "data/run/plan.json", "does not match its recorded digest")),
        ("altered-payload.tar.zst", ("altered", RESULT)),
        ("future-bundle.tar.zst", ("unsupported", "bundle.json")),
    ],
)
def test_damage_in_a_bundle_is_named_once_by_its_place(name, finding):
    (found,) = verify(str(FROZEN / "damaged" / name)).findings
    assert (found.code, found.subject, found.message)[: len(finding)] == finding


def test_a_record_that_breaks_both_the_chain_and_the_bag_is_blamed_once(tmp_path):
    name = "data/run/nodes/lower/stderr.log"
    (finding,) = verify(repack(tmp_path / "b", MEMBERS | {name: MEMBERS[name].upper()})).findings
    assert (finding.code, finding.subject) == ("altered", name)


def test_a_bag_that_cannot_be_listed_is_refused_with_its_run_named(tmp_path):
    result = verify(repack(tmp_path / "b", without("manifest-sha256.txt", files=MEMBERS)))
    assert (result.run, told(result.findings)) == (RUN.id, ["missing manifest-sha256.txt: is missing"])


def test_an_expected_digest():
    assert verify(str(SIGNED), expect=f" SHA256:{RUN.digest.upper()}\n").ok
    result = verify(str(SIGNED), expect=OTHER)
    message = f"unexpected run {RUN.id}: has the digest {RUN.digest}, where {OTHER} was expected"
    assert (told(result.findings), result.answers, result.signature) == ([message], None, None)
    damaged = verify(str(FROZEN / "damaged/lost-payload.tar.zst"), expect=OTHER, signer=SIGNER)
    assert told(damaged.findings) == [LOST, message]


@pytest.mark.parametrize("text", ["", "abc", "0" * 65, "g" * 64])
def test_only_a_whole_digest_can_be_expected(text):
    with pytest.raises(UsageError, match=f"'{text}' is not a run digest") as error:
        verify(ZIP, expect=text)
    assert error.value.fix == "give all 64 hexadecimal digits: a prefix can be forged"


def test_a_required_signer():
    signature = verify(str(SIGNED), signer=SIGNER).signature
    assert (signature.state, signature.key) == ("pinned", key_of(SIGNER))
    unsigned = f"unsigned run {RUN.id}: is not signed, though a signer was required"
    assert told(verify(ZIP, signer=SIGNER).findings) == [unsigned]


@pytest.mark.needs("ssh-keygen")
def test_other_signers(tmp_path):
    first, second = (key_of(make_key(tmp_path / name) + ".pub") for name in "ab")
    (tmp_path / "both").write_text((tmp_path / "a.pub").read_text() + (tmp_path / "b.pub").read_text())
    assert told(verify(str(SIGNED), signer=str(tmp_path / "both")).findings) == [
        f"wrong-signer run {RUN.id}: is signed by {key_of(SIGNER)}, not by {first} or {second}"
    ]


def test_supplied_files_make_up_for_lost_ones_but_not_for_altered_ones(tmp_path):
    (tmp_path / "found").write_bytes(PAYLOADS[COUNT])
    places = [str(tmp_path / "found")]
    lost = without(RESULT, files=MEMBERS)
    for bundle in (ZIP, repack(tmp_path / "listed", lost), repack(tmp_path / "unlisted", sealed(lost))):
        result = verify(bundle, from_dirs=places)
        assert (result.findings, result.supplied) == ([], {COUNT: places[0]})
        assert result.answers.supplied == 1
    assert [finding.code for finding in verify(str(tmp_path / "listed")).findings] == ["missing"]
    altered = verify(str(FROZEN / "damaged/altered-payload.tar.zst"), from_dirs=places)
    assert [finding.code for finding in altered.findings] == ["altered"]


def test_a_supplied_file_with_other_bytes_adds_to_the_findings(tmp_path):
    shutil.copy(FROZEN / "signer.pub", tmp_path / "count.tsv")
    result = verify(str(FROZEN / "damaged/lost-payload.tar.zst"), from_dirs=[str(tmp_path)])
    assert [finding.code for finding in result.findings] == ["differs", "missing"]
    assert verify(str(SIGNED), from_dirs=[str(tmp_path)]).ok


def test_a_remembering_run_keeps_what_was_checked():
    run = RememberingRun(MemoryReader(dict(FILES)))
    assert examine(run).ok
    run.reader.files.clear()
    trace = run.trace("count")
    assert (trace, run.outputs(trace), run.sources) == (RUN.trace("count"), RUN.outputs(trace), RUN.sources)
    run.forget()
    with pytest.raises(Refused, match="is missing"):
        run.trace("count")


def test_each_record_is_read_once():
    class Once(MemoryReader):
        def read(self, member):
            return self.files.pop(member, None)

    files = {name: data for name, data in FILES.items() if not name.startswith("attachments/")}
    assert examine(Run(Once(files))).ok


def test_the_right_bytes_under_a_wrong_size(tmp_path):
    store = shutil.copytree(FROZEN / "store", tmp_path / "store")
    files = changed("sources/index.json", "files/1/size", 1)
    for name in ("sources/index.json", "manifest.json"):
        (store / "runs" / RUN.id / name).write_bytes(files[name])
    expected = "inconsistent pipeline.py: does not have the size that the run records"
    assert told(verify(store=str(store)).findings) == [expected]


def test_a_record_that_the_container_refuses_is_named_by_its_place(monkeypatch):
    monkeypatch.setattr(reader, "LARGEST_RECORD", len(FILES["plan.json"]) - 1)
    assert "data/run/plan.json" in {finding.subject for finding in verify(str(SIGNED)).findings}


def test_a_bijux_bundle(tmp_path):
    manifest = {
        "manifest_version": "run-manifest/v0.1",
        "run_id": "r",
        "status": "ok",
        "graph_fingerprint": "g",
    }
    bundle = {"bundle_version": "export-bundle/v0.1", "export_mode": "manifest-only", "manifest": manifest}
    bundle |= {"graph_snapshot": {}, "node_traces": {}, "outputs": {}}
    path = tmp_path / "b.json"
    path.write_text(json.dumps(bundle))
    result = verify(str(path))
    assert (*result[:5], result.answers.mode) == ([], "r", None, "ok", True, "manifest-only")
    unexpected = f"unexpected run r: has no run digest, where {OTHER} was expected"
    assert told(verify(str(path), expect=OTHER).findings) == [unexpected]
    path.write_text(json.dumps(bundle | {"export_mode": "with-files"}))
    result = verify(str(path))
    assert ([finding.code for finding in result.findings], result.answers) == (["missing"], None)
