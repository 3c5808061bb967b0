"""`ev.ignore_lines` and `ev.tolerance`."""

import gzip
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.records.plan import IgnoreLines, Tolerance
from tests.compare.helpers import edits
from verify.compare import ignoring

TIMES = IgnoreLines(r"^Date|seconds$")
CLOSE = Tolerance(1e-6, 0)
VCF = "##fileformat=VCFv4.2\n##fileDate={}\n#CHROM\nchr1\t{}\t.\tA\tC\t{}\t.\t.\n"


@pytest.mark.parametrize(
    ("was", "now", "detail"),
    [
        ("Date 1\nx\n", "Date 2\nx\n3 seconds\r\n", ""),
        ("Date 1\nx\n", "Date 2\ny\n", "line 2\n- x\n+ y"),
        ("Date 1\nx\n", "Date 2\n", "line 2\n- x\n+ (nothing)"),
        ("Date 1\rx\r", "Date 2\ry\r", "line 2\n- x\n+ y"),
        (b"Date \xe9\n\xe9\n", b"Date 2\n\xe9\n", ""),
        (b"Date\0a", b"Date\0b", "byte 6\n- 61\n+ 62"),
        (gzip.compress(b"Date 1\n"), gzip.compress(b"Date 2\n"), ""),
    ],
)
def test_ignored_lines(judge, was, now, detail):
    found = judge("log", was, now, TIMES)
    assert (found.verdict, found.detail) == ("different" if detail else "equal", detail)


def test_ignored_lines_in_a_long_file(judge):
    rows = "row\n" * 200_000
    assert judge("log", f"Date\n{rows}a", f"{rows}b", TIMES).detail == "line 200,002\n- a\n+ b"


@given(edits(b"lnL -12.5\ntree (a,b)\n"))
def test_no_change_to_a_line_that_is_kept_passes(judge, changed):
    assert (
        judge("log", b"Date 1\nlnL -12.5\ntree (a,b)\n", b"Date 2\n" + changed, TIMES).verdict == "different"
    )


@pytest.mark.parametrize("pattern", ["(a+)+$", "(", "(" * 5000])
def test_a_hostile_pattern_is_cut_off(judge, monkeypatch, pattern):
    monkeypatch.setattr(ignoring, "PATTERN_SECONDS", 0.2)
    assert (
        "the pattern is invalid, or takes" in judge("log", "a" * 60 + "b", "c", IgnoreLines(pattern)).detail
    )


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("a\t1.0000001\n", "a\t1.0000002\n"),
        ('"1.0000001",-2e-9', '"1",-2.0000001E-09'),
        ("(a:0.10000001,b:1);", "(a:0.1,b:1.0);"),
        ("It is 1.0000001.", "It is 1.0."),
        ("1e-400", "1.0000001e-400"),
        ("0.0", "-0.0"),
    ],
)
def test_within_tolerance(judge, was, now):
    found = judge("a.txt", was, now, CLOSE)
    assert (found.verdict, found.rule) == ("equal", "tolerance")


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("1.0", "1.00001"),
        ("1e-400", "1e-500"),
        ("1e999", "2e999"),
        ("1e99999999999999999999999", "2e99999999999999999999999"),
        ("1", "nan"),
        ("1", "-1"),
        ("rs100000001", "rs100000002"),
        ("S-100000001", "S-100000002"),
        ("100000001_a", "100000002_a"),
        ("007", "7"),
        ("1.2.10", "1.2.1"),
        ("0,10", "0,010"),
        ("a 1", "a  1"),
        ("1 2", "1"),
        ("1\n", "1\n1\n"),
    ],
)
def test_beyond_tolerance_or_not_a_number(judge, was, now):
    assert judge("a.txt", was, now, CLOSE).verdict == "different"


def test_text_that_moves_between_lines_is_beyond_tolerance(judge):
    drawing = "<svg><text>{}</text><text>{}</text></svg>"
    assert (
        judge("a.svg", drawing.format("a\nb", "c"), drawing.format("a", "b\nc"), CLOSE).verdict == "different"
    )


def test_tolerance_in_a_long_file(judge):
    was, now = ("".join(f"{row}\t1.000000{last}\n" for row in range(50_000)) for last in "12")
    assert judge("a.tsv", was, now, CLOSE).verdict == "equal"
    assert judge("a.tsv", was, now.replace("\n40000\t1", "\n40000\t2"), CLOSE).detail.startswith(
        "line 40,001\n"
    )
    assert judge("a.tsv", was, now + "more", CLOSE).detail == "line 50,001\n- (nothing)\n+ more"


def test_json_strings_are_exact(judge):
    was = '{"id": "a \\" 1.0000001", "p": 1.0000001}'
    assert judge("a.json", was, was.replace("1}", "2}"), CLOSE).verdict == "equal"
    assert judge("a.json", was, was.replace('1"', '2"'), CLOSE).verdict == "different"


def test_a_declaration_adds_to_the_rule_and_never_moves_a_variant(judge):
    was = VCF.format(1, 123456789, "30.000001")
    assert judge("a.vcf", was, VCF.format(2, 123456789, "30.000001"), CLOSE).rule == "vcf"
    found = judge("a.vcf", was, VCF.format(2, 123456789, "30.000002"), CLOSE)
    assert (found.verdict, found.rule) == ("equal", "vcf, tolerance")
    assert judge("a.vcf", was, VCF.format(2, 123456790, "30.000001"), CLOSE).verdict == "different"


@given(st.floats(-1e9, 1e9), st.floats(-3e-3, 3e-3), st.sampled_from([0, 1e-3]), st.sampled_from([0, 1e-3]))
def test_a_number_passes_exactly_when_it_is_within_tolerance(judge, value, error, rel, absolute):
    was, now = repr(value), repr(value * (1 + error) + error)
    old, new = Fraction(was), Fraction(now)
    is_near = abs(old - new) <= max(Fraction(str(absolute)), Fraction(str(rel)) * max(abs(old), abs(new)))
    assert (
        judge("a", f"x\t{was}\n", f"x\t{now}\n", Tolerance(rel, absolute)).verdict != "different"
    ) == is_near


@given(edits(b"gene\tp\nTP53\t0.25\nBRCA1\t-7\n"))
def test_with_no_tolerance_only_another_spelling_of_a_number_passes(judge, changed):
    if judge("a.tsv", b"gene\tp\nTP53\t0.25\nBRCA1\t-7\n", changed, Tolerance(0, 0)).verdict != "different":
        cells = changed.split()
        assert [*cells[:3], float(cells[3]), cells[4], float(cells[5])] == [
            b"gene",
            b"p",
            b"TP53",
            0.25,
            b"BRCA1",
            -7,
        ]
