import json

import pytest

from evidence.errors import Refused
from tests.bundles.making import named
from tests.support import SHARED
from verify.bundles import bijux
from verify.opening import open_run
from verify.verification import verify

pytestmark = pytest.mark.shared("conformance/bijux")

FIXTURES = SHARED / "conformance/bijux/replay_bundles"
WITH_FILES = FIXTURES / "historic_with_files.json"


def verify_text(tmp_path, text):
    (tmp_path / "b.json").write_bytes(text.encode())
    return verify(str(tmp_path / "b.json"))


def test_the_three_historic_bundles(project):
    assert project.json("verify", WITH_FILES)["answers"]["recomputed_bytes"] == len("hello\n")
    assert "structure only" in project.cli("verify", FIXTURES / "historic_manifest_only.json").stdout
    (finding,) = project.json("verify", FIXTURES / "historic_unsupported_version.json", code=3)["findings"]
    assert finding["code"] == "unsupported"
    assert "export-bundle/v9.9" in finding["message"]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"files": {"echo": {"report.txt": "aGVsbG8h"}}}, ("altered", "report.txt (output of echo)")),
        ({"files": {"echo": {"report.txt": "aGVs!bG8K"}}}, ("altered", "report.txt (output of echo)")),
        ({"files": {}}, ("missing", "report.txt (output of echo)")),
        ({"files": None, "outputs": {}}, ("missing", "files")),
        ({"outputs": {}}, ("unlisted", "files/echo/report.txt")),
        ({"export_mode": "manifest-only"}, ("unlisted", "files/echo/report.txt")),
        ({"node_traces": {}}, ("inconsistent", "outputs/echo")),
        ({"graph_snapshot": {"graph_fingerprint": "other"}}, ("inconsistent", "graph_snapshot")),
    ],
)
def test_damage_is_named(tmp_path, change, finding):
    assert named(verify_text(tmp_path, json.dumps(json.loads(WITH_FILES.read_text()) | change))) == {finding}


def test_the_other_spelling_of_the_version_saved_on_windows(tmp_path):
    text = WITH_FILES.read_text().replace("bundle_version", "export_bundle_version")
    assert verify_text(tmp_path, "\ufeff" + text.replace("\n", "\r\n")).ok


def test_ambiguous_cut_or_oversized_documents_are_refused(tmp_path, monkeypatch):
    text = WITH_FILES.read_text()
    twice = text.replace('"report.txt": ', '"report.txt": "ZXZpbA==", "report.txt": ')
    for bad in (twice, text[:-9], '{"a":' * 100_000, text.replace("report", "\\ud800"), "{}"):
        assert [finding.code for finding in verify_text(tmp_path, bad).findings] == ["malformed"]
    monkeypatch.setattr(bijux, "LARGEST_DOCUMENT", 100)
    assert verify_text(tmp_path, text).findings[0].code == "too-large"


def test_it_cannot_be_opened_as_a_run_or_pinned():
    with pytest.raises(Refused, match="Bijux") as raised, open_run(str(WITH_FILES)):
        pass
    assert raised.value.findings[0].code == "unsupported"
    assert not verify(str(WITH_FILES), expect="0" * 64).ok
