"""A node's verdict, and users' own rules."""

import gzip
import os
import subprocess
import sys

import pytest

from evidence.errors import UsageError
from evidence.records.canonical import digest_of
from evidence.records.node import Entry
from evidence.records.plan import IgnoreLines, NotCompared
from verify.compare import Rule, compare_outputs, register, rules

EARLY, LATE = gzip.compress(b"1\n", mtime=1), gzip.compress(b"1\n", mtime=2)
VCF = b"##fileformat=VCFv4.2\n##fileDate=%d\n#CHROM\tPOS\n"


@pytest.fixture
def outputs(tmp_path):
    class Outputs:
        asked = 0

        def file(self, path, data, port="out", role="file", media_type="", kind="File", executable=False):
            (tmp_path / digest_of(data)).write_bytes(data)
            return Entry(
                path, role, digest_of(data), len(data), kind, media_type, port, executable=executable
            )

        def folder(self, path):
            return Entry(path, "folder", None, 0, "Directory", "inode/directory", "out")

        def locate(self, entry):
            self.asked += 1
            return str(tmp_path / entry.sha256)

        def compare(self, was, now, declared=None):
            return compare_outputs(was, now, self.locate, declared or {})

    return Outputs()


def test_equal_digests_are_identical_without_reading(outputs):
    files = [outputs.folder("d"), outputs.file("d/a", b"1", role="member")]
    assert outputs.compare(files, files, {"out": NotCompared("varies")}).verdict == "identical"
    assert outputs.asked == 0


def test_a_node_is_as_good_as_its_weakest_file(outputs):
    was = [outputs.file("a.gz", EARLY), outputs.file("log", b"1", "log"), outputs.file("t", b"1\n", "table")]
    now = [outputs.file("a.gz", LATE), outputs.file("log", b"2", "log"), outputs.file("t", b"2\n", "table")]
    declared = {"log": NotCompared("holds timings")}
    verdicts = [outputs.compare(was[:count], now[:count], declared) for count in (1, 2, 3)]
    assert [(node.verdict, node.rule, node.message) for node in verdicts] == [
        ("equal", "gzip", ""),
        ("not-compared", "gzip, not_compared", "log: holds timings"),
        ("different", None, "t: line 1\n- 1\n+ 2"),
    ]


def test_a_folder_is_judged_member_by_member(outputs):
    def folder(packed, date, log):
        members = {"d/a.gz": packed, "d/b.vcf": VCF % date, "d/log": log}
        return [outputs.folder("d"), *(outputs.file(*member, role="member") for member in members.items())]

    was, now = folder(EARLY, 1, b"took 1\n"), folder(LATE, 2, b"took 2\n")
    node = outputs.compare(was, now, {"out": IgnoreLines("^took")})
    assert (node.verdict, node.rule) == ("equal", "gzip, vcf, ignore_lines")


def test_shape_is_content(outputs):
    plain = [outputs.folder("d"), outputs.file("d/x", b"")]
    for other, message in [
        ([*plain, outputs.folder("d/empty")], "d/empty: is new"),
        (plain[:1], "d/x: is missing"),
        ([plain[0], outputs.folder("d/x")], "d/x: is a folder on one side and a file on the other"),
        ([plain[0], outputs.file("d/x", b"", executable=True)], "d/x: is now executable"),
        ([plain[0], outputs.file("d/x", b"", port="other")], "d/x: is missing"),
    ]:
        node = outputs.compare(plain, other)
        assert (node.verdict, node.message) == ("different", message)


def test_no_rule_can_speak_for_absent_bytes(outputs):
    was, now = [outputs.file("a.gz", EARLY)], [outputs.file("a.gz", LATE)]
    node = compare_outputs(was, now, lambda entry: None, {})
    assert node.verdict == "different" and "only digests could be compared" in node.message
    assert compare_outputs(was, now, lambda entry: None, {"out": NotCompared("x")}).verdict == "not-compared"


@pytest.mark.parametrize(("role", "verdict"), [("file", "equal"), ("companion", "different")])
def test_a_media_type_chooses_a_rule_for_the_file_but_not_its_companions(outputs, role, verdict):
    was, now = ([outputs.file("calls", VCF % date, role=role, media_type="text/x-vcf")] for date in (1, 2))
    assert outputs.compare(was, now).verdict == verdict


def after_first_line(was, now):
    was.readline(), now.readline()
    return None if was.read() == now.read() else "the scan differs"


@pytest.fixture
def own_rules(monkeypatch):
    monkeypatch.setattr(rules, "_registered", {})


def test_a_registered_rule_is_chosen_by_kind_or_name(own_rules, outputs, judge):
    register(Rule("scan", after_first_line, suffixes=(".scan",), kinds=("Scan",)))
    was, now = ([outputs.file("a.txt", data, kind="Scan")] for data in (b"mon\n1", b"tue\n1"))
    assert outputs.compare(was, now).rule == "scan"
    packed = judge("a.SCAN.gz", gzip.compress(b"mon\n1"), gzip.compress(b"tue\n1"))
    assert (packed.verdict, packed.rule) == ("equal", "gzip, scan")
    assert judge("a.scan", "mon\n1", "mon\n2").detail == "the scan differs"


@pytest.mark.parametrize("difference", [lambda *_: 1 / 0, lambda *_: False, lambda *_: ""])
def test_a_rule_that_misbehaves_never_says_equal(own_rules, judge, difference):
    register(Rule("scan", difference, (".scan",)))
    assert judge("a.scan", "1", "2").verdict == "different"


@pytest.mark.parametrize(
    "rule", [print, Rule("scan", print), Rule("scan", print, ".scan"), Rule("vcf", print, (".vcf",))]
)
def test_an_unusable_rule_is_refused(own_rules, rule):
    with pytest.raises(UsageError):
        register(rule)


@pytest.mark.parametrize(("target", "said"), [("RULE", "equal"), ("ABSENT", "scans:ABSENT cannot be loaded")])
def test_an_installed_package_offers_a_rule(tmp_path, target, said):
    (tmp_path / "scans.py").write_text(
        "from verify.compare import Rule\nRULE = Rule('scan', lambda was, now: None, ('.scan',))"
    )
    (tmp_path / "scans-1.dist-info").mkdir()
    (tmp_path / "scans-1.dist-info/METADATA").write_text("Name: scans\nVersion: 1\n")
    (tmp_path / "scans-1.dist-info/entry_points.txt").write_text(f"[evidence.rules]\nscan = scans:{target}\n")
    (tmp_path / "a.scan").write_text("1")
    (tmp_path / "b.scan").write_text("2")
    code = "from verify.compare import compare_files; print(compare_files('a.scan', 'b.scan').verdict)"
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert said in (done.stdout or done.stderr)
