"""One contract for every container: whatever is done to a bundle is noticed and named."""

import json
import random
import shutil
import unicodedata
from pathlib import Path

import pytest

from bundle.signing import Signer
from evidence.errors import UsageError
from evidence.records.attachments import Audit
from evidence.store.runs import attach
from tests.bundles.making import MODES, export, files_of, make_key, named, repack, resealed, sha256
from tests.support import Project
from verify.opening import open_run
from verify.verification import examine, verify

RESULT = "data/project/results/tally.tsv"
PRIVATE = "data/project/data/private.txt"


@pytest.fixture(scope="module")
def files(finished, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "b"
    export(finished, path)
    return files_of(path)


@pytest.fixture(scope="module")
def audited(finished, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("audited"))
    shutil.copytree(finished.store, project.store, symlinks=True)
    run, digest = finished.outcome["run"], finished.outcome["digest"]
    audit = Audit(schema="evidence-audit/1", id=run, finished="2030", run=run, run_digest=digest, nodes={})
    attach(f"{project.store}/runs/{run}", audit)
    return project


@pytest.mark.needs("ssh-keygen")
@pytest.mark.parametrize("mode", MODES)
def test_every_member_altered_or_removed_is_named(audited, key, out, mode):
    export(audited, out, mode=mode, signer=Signer(key))
    assert verify(str(out)).ok
    whole, chance = files_of(out), random.Random(1)
    assert any("attachments/audit-" in name for name in whole) == (mode != "without-artifacts")
    for number, (name, data) in enumerate(whole.items()):
        at = chance.randrange(len(data))
        flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        others = {other: whole[other] for other in whole if other != name}
        for how, tampered in enumerate([others, others | {name: flipped}, others | {name: data + b" "}]):
            result = verify(repack(out.with_name(f"{number}-{how}{out.name}"), tampered))
            assert any(name in str(finding) for finding in result.findings), (name, how, result.findings)
            assert result.answers is None


@pytest.mark.parametrize("name", ["b.tar.zst", "b.zip"])
def test_a_flipped_or_cut_archive_is_refused_or_holds_the_same(finished, tmp_path, name):
    path, chance = tmp_path / name, random.Random(2)
    export(finished, path)
    data, whole = path.read_bytes(), files_of(path)
    for at in chance.sample(range(len(data)), 60):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
        assert not verify(str(path)).ok or files_of(path) == whole
        path.write_bytes(data[:at])
        assert not verify(str(path)).ok


def test_all_damage_is_reported_at_once(files, out):
    tampered = files | {RESULT: files[RESULT].upper(), "README.md": b"", "data/run/plan.json": b"{}"}
    del tampered[PRIVATE]
    assert named(verify(repack(out, tampered))) == {
        ("altered", RESULT),
        ("altered", "README.md"),
        ("altered", "data/run/plan.json"),
        ("missing", PRIVATE),
    }


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        "data/notes.txt",
        "data/run/notes.txt",
        "data/run/attachments/notes.txt",
        "data/project/results/figure.png",
        f"data/objects/{sha256(b'extra')}",
        "tagmanifest-sha256.txt.sig",
    ],
)
@pytest.mark.parametrize("seal", [dict, resealed])
def test_an_added_member_is_refused_even_if_the_manifests_list_it(files, out, name, seal):
    assert named(verify(repack(out, seal(files | {name: b"extra"})))) == {("unlisted", name)}


def test_a_forger_who_rewrites_the_manifests_cannot_change_a_result(finished, files, out):
    forgeries = [
        files | {RESULT: b"better numbers\n"},
        files | {RESULT: files[PRIVATE], PRIVATE: files[RESULT]},
        {name: data for name, data in files.items() if name != RESULT},
    ]
    for number, forged in enumerate(forgeries):
        path = repack(out.with_name(f"{number}{out.name}"), resealed(forged))
        assert any(
            "tally" in finding.subject for finding in verify(path, expect=finished.outcome["digest"]).findings
        )


@pytest.mark.parametrize("reason", ["dropped", "omitted"])
def test_a_lost_source_cannot_pass_for_something_replay_remakes(files, out, reason):
    claim = {"sha256": sha256(files[PRIVATE]), "reason": reason, "path": "data/private.txt", "size": 18}
    lost = {name: data for name, data in files.items() if name != PRIVATE}
    assert named(verify(repack(out, resealed(lost, left_out=[claim])))) == {("inconsistent", "bundle.json")}


def test_a_payload_larger_than_its_record_is_refused(files, out):
    assert named(verify(repack(out, files | {RESULT: bytes(1 << 22)}))) == {("oversized", RESULT)}


def test_an_unknown_version_is_refused_by_name(files, out):
    future = files | {"bundle.json": json.dumps({"bundle_version": "export-bundle/v0.2"}).encode()}
    (finding,) = verify(repack(out, future)).findings
    assert finding.code == "unsupported"
    assert "export-bundle/v0.2" in finding.message


def test_an_accented_name_in_the_other_unicode_form_is_matched(files, out):
    decomposed = {unicodedata.normalize("NFD", name): data for name, data in files.items()}
    assert decomposed.keys() != files.keys()
    assert verify(repack(out, decomposed)).verdict == "intact, not re-run"


def test_examining_an_open_bundle_again_hashes_again(files, tmp_path):
    with open_run(repack(tmp_path / "b", files)) as run:
        assert examine(run).ok
        Path(tmp_path, "b", RESULT).write_bytes(files[RESULT].upper())
        assert named(examine(run)) == {("altered", RESULT)}


@pytest.mark.needs("ssh-keygen")
def test_only_a_signer_that_you_name_is_trusted(finished, files, key, out):
    stranger = make_key(out.parent / "stranger")
    export(finished, out, signer=Signer(key))
    assert verify(str(out)).signature.state == "unpinned"
    assert "could be anybody's" in finished.cli("verify", out).stdout
    assert verify(str(out), signer=f"{key}.pub").signature.state == "pinned"
    assert verify(str(out), signer=f"{stranger}.pub").findings[0].code == "wrong-signer"
    assert (
        verify(repack(out.with_name(f"0{out.name}"), files), signer=f"{key}.pub").findings[0].code
        == "unsigned"
    )
    edited = resealed(files_of(out) | {"README.md": b"Trust me."})
    assert verify(repack(out.with_name(f"1{out.name}"), edited)).findings[0].code == "bad-signature"


def test_the_expected_digest_is_compared_whole(finished):
    digest, store = finished.outcome["digest"], str(finished.store)
    assert verify(store=store, expect=f"sha256:{digest.upper()}").ok
    assert verify(store=store, expect=digest[::-1]).findings[0].code == "unexpected"
    with pytest.raises(UsageError, match="not a run digest"):
        verify(store=store, expect=digest[:12])
