"""The reader that knows only the specification agrees with the product, on whole bundles and on damage."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.bundles.making import MODES, export, files_of, make_key, repack, sha256
from tests.second_reader import projects, reader
from tests.second_reader.forging import RUN, forged, put, sealed
from tests.support import Project
from verify.verification import verify

OTHER = "0" * 64


def project_of(root, files):
    project = Project(root)
    for name, text in files.items():
        project.write(name, text, mode=0o755 if name.endswith(".sh") else None)
    project.env["READER_SETTING"] = "é"
    return project


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("second-reader")
    rich, recorded = project_of(root / "rich", projects.FILES), project_of(root / "r", projects.RECORDED)
    (rich.root / "data/folder/void").mkdir()
    made = {}
    for name, project, options, code in (
        ("partial", rich, ["--until", "split"], 0),
        ("failed", rich, ["--keep-going", "--set", "fail=true"], 1),
        ("reused", rich, ["--set", "note=second"], 0),
        ("recorded", recorded, [], 0),
    ):
        made[name] = SimpleNamespace(project=project, **project.run(*options, code=code))
    recorded.cli("audit")
    return made


@pytest.fixture(scope="module")
def members(runs, tmp_path_factory):
    path = tmp_path_factory.mktemp("members") / "b.zip"
    export(runs["failed"].project, path, runs["failed"].run)
    return files_of(path)


@pytest.mark.parametrize("container", ["b.zip", "b"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["partial", "failed", "reused", "recorded"])
def test_it_recomputes_the_digest_and_the_keys_that_the_store_uses(runs, name, mode, container, tmp_path):
    run = runs[name]
    export(run.project, tmp_path / container, run.run, mode=mode)
    digest, keys = reader.check(tmp_path / container)
    assert digest == run.digest
    executed = {node for node, summary in run.nodes.items() if summary["status"] != "skipped"}
    assert keys.keys() == (set() if mode == "without-artifacts" else executed)
    for node, key in keys.items():
        is_cached = run.nodes[node]["status"] != "failed" and node != "effect"
        assert (run.project.store / "cache" / key[:2] / key).is_dir() == is_cached


def test_the_rich_run_has_what_it_is_meant_to_have(members):
    nodes = json.loads(members[RUN + "manifest.json"])["nodes"]
    assert {node["status"] for node in nodes.values()} == {"ran", "reused", "failed", "skipped"}
    assert {"greet.two ü", "again.mapped.one", "unwanted.unwanted"} <= nodes.keys()
    assert nodes["bulky.nested"]["dropped"]
    assert RUN + "nodes/broken/attempt-1.stderr.log" in members


@pytest.mark.needs("zstd", "tar", "ssh-keygen")
def test_a_signed_tar_with_files_left_out_and_no_package_in_reach(runs, tmp_path):
    run, key = runs["reused"], make_key(tmp_path / "key")
    options = ["--omit", "greet.*", "--by-reference", "data/ref.fa=https://example.org/ref", "--sign", key]
    run.project.cli("export-bundle", run.run, "-o", tmp_path / "b.tar.zst", *options)
    subprocess.run("zstd -dc b.tar.zst | tar -x", shell=True, cwd=tmp_path, check=True)
    alone = [sys.executable, "-I", "-S", reader.__file__, tmp_path / f"evidence-{run.run}"]
    assert subprocess.check_output(alone, text=True).strip() == run.digest


def test_every_member_is_guarded(members):
    for name, data in members.items():
        for damaged in (members | {name: data + b" "}, {n: d for n, d in members.items() if n != name}):
            with pytest.raises(reader.Rejected):
                reader.check_members(damaged)


def test_sealing_anew_hides_no_change_to_a_record_or_payload(members):
    reader.check_members(sealed(members))
    for name in members.keys() - {RUN + "manifest.json"}:
        if name.startswith((RUN, "data/project/", "data/objects/")):
            with pytest.raises(reader.Rejected, match=r"is altered|is lost"):
                reader.check_members(sealed(members | {name: members[name] + b" "}))


def both_reject(members, fault, tmp_path):
    path = repack(tmp_path / "b.zip", members)
    with pytest.raises(reader.Rejected, match=fault):
        reader.check(path)
    assert not verify(path).ok


@pytest.mark.parametrize(
    ("record", "field", "value", "fault"),
    [
        ("manifest.json", "schema", "evidence-run/2", "unknown schema"),
        ("manifest.json", "status", "succeeded", "failed node"),
        ("manifest.json", "nodes/split/key", OTHER, "key does not recompute"),
        ("manifest.json", "nodes/split/node_fingerprint", OTHER, "execution_fingerprint"),
        ("manifest.json", "nodes/split/step", "copy", "not in the plan"),
        ("manifest.json", "nodes/broken/status", "ran", "statuses disagree"),
        ("plan.json", "plan/steps/0/definition/template", "true", "planner_fingerprint"),
        ("graph.snapshot.json", "graph/edges/0/role", "then", "graph_fingerprint"),
        ("provenance.json", "contract/shell", "sh", "execution record"),
        ("provenance.json", "policy/network", "cut", "execution record"),
        ("provenance.json", f"environments/{'a' * 64}", {}, "environment does not recompute"),
        ("nodes/split/trace.json", "proof/definition_fingerprint", OTHER, "proof does not follow"),
        ("nodes/split/trace.json", "execution/parameters", [], "proof does not follow"),
        ("nodes/tree/inputs/index.json", "files/1/executable", True, "execution record"),
        ("nodes/split/inputs/index.json", "files/0/origin", "data/ref.fa", "comes from nowhere"),
        ("nodes/split/outputs/index.json", "files/0/port", "other", "ports"),
        ("nodes/split/outputs/index.json", "files/0/node_id", "tree", "another producer"),
        ("outputs/index.json", "files/0/sha256", OTHER, "comes from nowhere"),
        ("sources/index.json", "files/1/size", 99, "comes from nowhere"),
    ],
)
def test_both_reject_a_forged_record(members, record, field, value, fault, tmp_path):
    both_reject(forged(members, record, put(field, value)), fault, tmp_path)


def test_both_reject_a_graph_that_hashes_correctly_but_is_not_the_plans(members, tmp_path):
    graph = json.loads(members[RUN + "graph.snapshot.json"])["graph"]
    graph["edges"].pop()
    claim = {"graph_fingerprint": reader.fingerprint("graph", graph)}
    members = forged(members, "graph.snapshot.json", lambda file: file.update(claim, graph=graph))
    both_reject(forged(members, "manifest.json", lambda run: run.update(claim)), "not the plan's", tmp_path)


@pytest.mark.parametrize(
    ("extra", "contents", "fault"),
    [
        ({f"data/objects/{sha256(b'x')}": b"x"}, {}, "should not be"),
        ({RUN + "notes.txt": b"x"}, {}, "has no place"),
        ({"run.sh": b"x"}, {}, "tag files"),
        ({"data/../x": b"x"}, {}, "unsafe name"),
        ({}, {"export_mode": "manifest-only"}, "should not be"),
        ({}, {"bundle_version": "export-bundle/v9"}, "unknown bundle version"),
    ],
)
def test_both_reject_a_forged_bag(members, extra, contents, fault, tmp_path):
    both_reject(sealed(members | extra, **contents), fault, tmp_path)


@pytest.mark.parametrize("reason", ["omitted", "dropped"])
def test_both_reject_a_false_excuse_for_a_lost_source(members, reason, tmp_path):
    rest = dict(members)
    data = rest.pop("data/project/data/ref.fa")
    excuse = {"sha256": sha256(data), "reason": reason, "path": "data/ref.fa", "size": len(data)}
    left_out = [*json.loads(members["bundle.json"])["left_out"], excuse]
    both_reject(sealed(rest, left_out=left_out), "not borne out", tmp_path)
