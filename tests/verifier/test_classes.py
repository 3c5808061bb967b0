"""Which class a replay earns, and which verdict each node gets."""

import gzip

import pytest
from msgspec.structs import replace

from evidence.execution.job import Outcome
from evidence.reading.checks import NodeEvidence
from evidence.records.attachments import Drift, FileVerdict, NodeVerdict
from evidence.records.findings import Finding
from evidence.records.node import Attempt, Entry
from evidence.records.plan import IgnoreLines, NotCompared
from replay.classes import Shown, classify
from replay.verdicts import Grounds, judge
from tests.bundles.making import sha256
from tests.verifier.frozen import run_of

SAME, EQUAL, DIFFERENT, UNRUN = map(NodeVerdict, ("identical", "equal", "different", "not-run"))
FAILED_AGAIN = NodeVerdict("not-compared", "same-failure")
UNCOMPARED, VOUCHED_FOR, UNDECIDED = (
    NodeVerdict(
        "not-compared", rule, "", [FileVerdict("a", "identical"), FileVerdict("b", "not-compared", rule)]
    )
    for rule in ("not_compared", "left-out", "digest-only")
)
DECLARED, AMBIENT = Drift("tool tr", "1", "2", True), Drift("kernel", "1", "2", False)


def shown(nodes=(SAME,), codes=(), drift=()):
    verdicts = {str(number): node for number, node in enumerate(nodes)}
    return Shown([Finding(code, "", "") for code in codes], True, verdicts, drift)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (shown(), "equivalent"),
        (shown(drift=[AMBIENT]), "equivalent"),
        (shown([SAME, SAME], drift=[AMBIENT, DECLARED]), "equivalent-with-drift"),
        (shown([SAME, EQUAL], drift=[DECLARED]), "equivalent-under-rules"),
        (shown([UNCOMPARED, SAME]), "equivalent-under-rules"),
        (shown([VOUCHED_FOR, SAME]), "equivalent-under-rules"),
        (shown([FAILED_AGAIN, SAME]), "diverged"),
        (shown()._replace(is_of_failed_run=True), "diverged"),
        (shown([UNDECIDED, DIFFERENT]), "diverged"),
        (shown([UNDECIDED, SAME, UNRUN]), "incomplete-evidence"),
        (shown([SAME, DIFFERENT, UNRUN]), "diverged"),
        (shown([SAME, UNRUN]), "cannot-run"),
        (shown([]), "cannot-run"),
        *(
            (shown([DIFFERENT], [code]), "cannot-run")
            for code in ("no-tool", "no-package", "no-secret", "no-file", "untrusted", "nothing-executed")
        ),
        (shown(codes=["no-tool", "no-payloads"]), "structural-only"),
        (shown(codes=["no-tool", "no-payloads", "altered"]), "incomplete-evidence"),
        (shown(codes=["a-code-of-the-future"]), "incomplete-evidence"),
        (shown()._replace(is_verified=False), "incomplete-evidence"),
        (shown(codes=["altered", "unsupported"]), "unsupported"),
    ],
)
def test_the_weakest_class_that_applies(facts, expected):
    assert classify(facts) == expected


def attempts(failure):
    return [Attempt("", 0, 9, "an earlier attempt")] * 2 + [Attempt("", 0, int(bool(failure)), failure)]


def recorded(failure=None, outputs=()):
    status = "failed" if failure else "succeeded"
    return NodeEvidence(
        replace(run_of().trace("count"), status=status, attempts=attempts(failure)), [], outputs
    )


@pytest.mark.parametrize(
    ("was", "now", "verdict", "rule", "message"),
    [
        (None, None, "identical", None, ""),
        (None, "a", "different", None, "the step failed: a"),
        ("a", "a", "not-compared", "same-failure", "the step failed, as it did when recorded: a"),
        ("a", "b", "different", None, "the step failed when recorded (a), and now it failed otherwise: b"),
        ("a", None, "different", None, "the step failed when recorded (a), and now it succeeded"),
    ],
)
def test_failures_then_and_now(was, now, verdict, rule, message):
    judged = judge(recorded(was), Outcome(attempts=attempts(now)), Grounds(lambda entry: None, {}))
    assert judged == NodeVerdict(verdict, rule, message)


@pytest.fixture
def judged(tmp_path):
    """The verdict on a node with these files, by name. `kept` says whether the recorded bytes are here."""

    def entries(files, is_here):
        for name, data in files.items():
            if is_here:
                (tmp_path / sha256(data)).write_bytes(data)
            yield Entry(name, "file", sha256(data), len(data), "File", "text/plain", "out")

    def locate(entry):
        return str(path) if (path := tmp_path / entry.sha256).exists() else None

    def verdict(was, now, rule=None, passed_on=(), kept=False, executable=False):
        outputs = [replace(entry, executable=executable) for entry in entries(now, True)]
        outcome = Outcome(attempts=attempts(None), outputs=outputs)
        grounds = Grounds(locate, {"out": rule} if rule else {}, passed_on)
        return judge(recorded(outputs=list(entries(was, kept))), outcome, grounds)

    return verdict


WAS, NOW, COMMENTS = {"a.txt": b"# then\n1\n"}, {"a.txt": b"# now\n1\n"}, IgnoreLines("^#")


def test_outputs_are_compared_under_their_rule(judged):
    assert judged(WAS, NOW, kept=True).verdict == "different"
    assert judged(WAS, NOW, COMMENTS, kept=True).verdict == "equal"
    assert judged(WAS, NOW, COMMENTS, ["a.txt"], kept=True).verdict == "equal"


def test_a_lost_intermediate_is_excused_where_a_rule_might_have_held(judged):
    verdict = judged(WAS, NOW, COMMENTS, ["a.txt"])
    detail = "its digest differs and the recorded bytes are left out, so what it feeds is judged instead"
    assert (verdict.verdict, verdict.rule, verdict.message) == (
        "not-compared",
        "left-out",
        f"a.txt: {detail}",
    )


def test_a_lost_intermediate_is_excused_under_a_built_in_rule_too(judged):
    was, now = ({"a.gz": gzip.compress(b"text\n", mtime=time)} for time in (1, 2))
    assert judged(was, now, passed_on=["a.gz"]).rule == "left-out"


def test_a_lost_output_that_feeds_nothing_is_undecided(judged):
    verdict = judged(WAS, NOW, COMMENTS, passed_on=["b.txt"])
    detail = "its digest differs; whether its content does cannot be told without the recorded bytes"
    assert (verdict.verdict, verdict.rule, verdict.message) == (
        "not-compared",
        "digest-only",
        f"a.txt: {detail}",
    )


def test_a_lost_output_excuses_none_that_is_here(judged):
    here = {"b.txt": b"2\n"}
    judged(here, {}, kept=True)
    verdict = judged(WAS | here, NOW | {"b.txt": b"3\n"}, COMMENTS)
    assert [file.verdict for file in verdict.files] == ["not-compared", "different"]


def test_nothing_else_is_excused(judged):
    assert judged(WAS, NOW, passed_on=["a.txt"]).verdict == "different"
    assert judged(WAS, {}, COMMENTS, passed_on=["a.txt"]).verdict == "different"
    assert judged(WAS, NOW, COMMENTS, ["a.txt"], executable=True).verdict == "different"
    same = {"b.txt": b"same\n"}
    verdict = judged(WAS | same, NOW | same, COMMENTS, ["a.txt", "b.txt"])
    assert [file.verdict for file in verdict.files] == ["not-compared", "identical"]


def test_a_lost_intermediate_that_is_declared_not_compared_keeps_its_reason(judged):
    assert judged(WAS, NOW, NotCompared("a clock"), ["a.txt"]).rule == "not_compared"
