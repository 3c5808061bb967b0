"""What each released version wrote is still opened, and what was damaged then is still refused."""

import json
import re
import shutil

import pytest

from bundle.importing import import_bundle
from evidence.errors import Refused
from tests.bundles.making import files_of
from tests.second_reader import reader
from tests.support import ROOT
from verify.verification import verify

FIXTURES = ROOT / "fixtures"
VERSIONS = sorted(path.parent.name for path in FIXTURES.glob("*/expected.json"))
VERDICTS = {
    "with-files.tar.zst": "intact as far as it is here, not re-run",
    "manifest-only.zip": "structure only: records intact, payloads not checked, not re-run",
    "without-artifacts": "structure only: records intact, outputs not checked, not re-run",
}


@pytest.fixture(params=VERSIONS)
def frozen(request):
    return FIXTURES / request.param


@pytest.fixture
def expected(frozen):
    return json.loads((frozen / "expected.json").read_bytes())


@pytest.fixture
def thawed(frozen, project):
    shutil.copytree(frozen / "store", project.store, symlinks=True, copy_function=shutil.copyfile)
    return project


def test_the_first_version_is_still_here():
    assert "0.1.0" in VERSIONS


def test_the_store(thawed, expected):
    for run in expected["runs"]:
        assert verify(run["run"], store=str(thawed.store), expect=run["digest"]).ok
    first, second = (run["run"] for run in expected["runs"])
    assert (thawed.store / "runs" / second / "nodes/split").is_symlink()
    nodes = thawed.json("show")["manifest"]["nodes"]
    assert [nodes[node]["status"] for node in ("split", "count", "spare")] == ["reused", "ran", "skipped"]
    cache = thawed.json("cache", "verify")
    assert (cache["findings"], cache["entries"]) == ([], 5)
    assert "times" in thawed.cli("diff", first, second, code=1).stdout
    assert "replay" in thawed.json("methods")["text"]


@pytest.mark.parametrize("name", VERDICTS)
def test_a_bundle(frozen, expected, project, name):
    bundle, run = str(frozen / name), expected["runs"][-1]
    assert verify(bundle, expect=run["digest"]).verdict == VERDICTS[name]
    assert project.json("show", bundle)["parameters"] == {"times": "2"}
    assert project.json("diff", bundle, frozen / "with-files.tar.zst")["verdict"] == "same"
    if name != "without-artifacts":
        assert run["digest"] in project.json("methods", bundle)["text"]
    import_bundle(bundle, store=str(project.store))
    assert verify(run["run"], store=str(project.store), expect=run["digest"]).verdict == VERDICTS[name]


def test_the_signature(frozen):
    result = verify(str(frozen / "with-files.tar.zst"), signer=str(frozen / "signer.pub"))
    assert result.signature.state == "pinned"


def test_the_second_reader(frozen, expected):
    for name in VERDICTS:
        assert reader.check_members(files_of(frozen / name))[0] == expected["runs"][-1]["digest"]


def test_the_replay(frozen, project):
    replay = project.json("replay", frozen / "with-files.tar.zst", "--trust")
    assert replay["class"] in ("equivalent", "equivalent-with-drift")
    assert replay["nodes"].keys() == {"lower", "split", "count", "wanted"}


def test_damaged_bundles(frozen, expected, project, monkeypatch):
    monkeypatch.chdir(frozen / "damaged")
    assert expected["bundles"].keys() == {path.name for path in frozen.glob("damaged/*.*")}
    for name, findings in expected["bundles"].items():
        assert [[finding.code, finding.subject] for finding in verify(name).findings] == findings, name
        with pytest.raises(Refused):
            import_bundle(name, store=str(project.store))
    assert not list(project.store.glob("runs/*"))


@pytest.mark.parametrize("name", ["corrupt-store", "future-store"])
def test_damaged_stores(frozen, expected, thawed, name):
    shutil.copytree(frozen / "damaged" / name, thawed.store, dirs_exist_ok=True)
    findings = verify(store=str(thawed.store)).findings
    assert [[finding.code, finding.subject] for finding in findings] == expected["stores"][name]["verify"]
    findings = thawed.json("cache", "verify", code=3)["findings"]
    assert [finding["code"] for finding in findings] == expected["stores"][name]["cache"]
    assert verify(expected["runs"][0]["run"], store=str(thawed.store)).ok


def test_they_are_small_and_name_no_private_folder(frozen):
    files = files_of(frozen)
    assert sum(map(len, files.values())) < 300_000
    for name in VERDICTS:
        files |= {f"{name}/{member}": data for member, data in files_of(frozen / name).items()}
    for name, data in files.items():
        assert not re.search(rb"/(home|root|tmp|work|Users)/|PRIVATE KEY", data), name
