"""Each of the six checks has damage that it alone refuses, in reuse and in `cache verify` alike."""

import json
import shutil

import pytest

from evidence.records.canonical import fingerprint_json
from evidence.store.cache_checks import Reusable
from evidence.store.store import Store
from tests.support import Project, overwrite_quietly

OTHER = "0" * 64


def rewrite(path, change):
    record = json.loads(path.read_bytes())
    change(record)
    path.write_text(json.dumps(record, indent=1))


def in_file(name, change):
    return lambda project: rewrite(project.entry("second") / name, change)


def without(name):
    return lambda project: (project.entry("second") / name).unlink()


def in_output(**fields):
    return in_file("outputs/index.json", lambda index: index["files"][0].update(fields))


def swap_payload(project):
    in_output(sha256=project.payload("first").name)(project)


def damage_execution(project):
    (project.latest_run / "nodes/second/inputs/index.json").write_text("{}")


DAMAGE = [
    (1, in_file("meta.json", lambda meta: meta.update(key=OTHER))),
    (1, in_file("manifest.json", lambda manifest: manifest.update(key=OTHER))),
    (1, without("meta.json")),
    (1, without("manifest.json")),
    (2, in_file("meta.json", lambda meta: meta["proof"].update(input_lineage=OTHER))),
    (3, in_file("meta.json", lambda meta: meta.update(schema="evidence-cache-meta/2"))),
    (3, in_file("manifest.json", lambda manifest: manifest.update(schema="evidence-cache-manifest/2"))),
    (3, in_file("manifest.json", lambda manifest: manifest.pop("schema"))),
    (4, in_file("manifest.json", lambda manifest: manifest["outputs"].append("more.txt"))),
    (4, in_file("manifest.json", lambda manifest: manifest.pop("trace"))),
    (4, in_output(port="other")),
    (4, without("outputs/index.json")),
    (5, lambda project: project.payload("second").unlink()),
    (5, lambda project: overwrite_quietly(project.payload("second"), b"ABC\nABD\n")),
    (6, in_output(node_fingerprint=OTHER)),
    (6, in_output(node_id="first")),
    (6, swap_payload),
    (6, damage_execution),
]


@pytest.mark.parametrize(("check", "damage"), DAMAGE)
def test_only_its_check_refuses_it_and_only_that_node_runs_again(pair, check, damage):
    damage(pair)
    findings = pair.json("cache", "verify", code=3)["findings"]
    assert {finding["code"] for finding in findings} == {f"check-{check}"}
    nodes = pair.run()["nodes"]
    assert nodes["first"]["status"] == "reused"
    assert nodes["second"]["reason"].startswith(f"entry refused by check {check}")
    assert pair.read("results/out.txt") == "ABC\nABC\n"
    assert isinstance(Store(pair.store).cache.look_up(pair.entry("second").name), Reusable)


@pytest.mark.parametrize(
    ("check", "change"),
    [
        (3, lambda proof: proof.update(adapter_version=99)),
        (3, lambda proof: proof.update(adapter="container")),
        (3, lambda proof: proof.update(output_schema="evidence-index/2")),
        (4, lambda proof: proof.pop("policy_fingerprint")),
        (4, lambda proof: proof.pop("adapter_version")),
    ],
)
def test_an_entry_that_hashes_correctly_but_is_foreign_or_incomplete(pair, check, change):
    proof = json.loads((pair.entry("second") / "meta.json").read_bytes())["proof"]
    change(proof)
    key = fingerprint_json("evidence/key/1", proof)
    entry = shutil.copytree(pair.entry("second"), pair.store / "cache" / key[:2] / key)
    rewrite(entry / "meta.json", lambda meta: meta.update(key=key, proof=proof))
    rewrite(entry / "manifest.json", lambda manifest: manifest.update(key=key))
    assert [failure.check for failure in Store(pair.store).cache.look_up(key)] == [check]


def test_cache_verify_reports_every_finding_and_mends_nothing(pair):
    pair.payload("first").unlink()
    in_output(node_fingerprint=OTHER)(pair)
    in_file("meta.json", lambda meta: meta.update(key=OTHER))(pair)
    for _ in range(2):
        findings = pair.json("cache", "verify", code=3)["findings"]
        named = {(finding["subject"].split()[0], finding["code"]) for finding in findings}
        assert named == {("first", "check-5"), ("second", "check-1"), ("second", "check-6")}


def test_the_manifest_says_what_backed_each_reuse(pair):
    def backing():
        pair.write("pipeline.py", pair.read("pipeline.py") + "#\n")
        pair.run()
        return pair.record("manifest.json")["nodes"]["second"]["digests"]

    assert backing() == "remembered"
    shutil.rmtree(pair.store / "memo")
    assert backing() == "recomputed"


def test_a_store_that_is_not_there_is_not_called_flawless(tmp_path):
    assert Project(tmp_path).json("cache", "verify", code=3)["findings"][0]["code"] == "missing"
