import gzip
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.records.plan import Tolerance
from verify.diff import rows
from verify.diff.report import Row, Rows

VCF = "##fileformat=VCFv4.2\n##fileDate={}\n#CHROM\n"


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")

    def compare(was, now, declared=None):
        for side, data in (("was", was), ("now", now)):
            (folder / side).write_bytes(data.encode() if isinstance(data, str) else data)
        return rows.changed_rows(str(folder / "was"), str(folder / "now"), declared)

    return compare


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_rows_are_paired_by_their_first_column(changed, separator):
    was, now, *texts = (
        text.replace(" ", separator)
        for text in ("id n\na 1\nb 2\nc 3\n", "id n\r\nb 5\r\nc 3\r\nd 4", "id n", "a 1", "b 2", "b 5", "d 4")
    )
    heading, a, b, new_b, d = texts
    assert changed(was, now) == Rows(1, 1, 1, heading, [Row(a, None), Row(b, new_b), Row(None, d)])


def test_more_columns_make_the_key_where_one_is_not_enough(changed):
    found = changed("x,a,1\nx,b,2\n", "x,b,3\nx,a,4\n")
    assert found.first == [Row("x,a,1", "x,a,4"), Row("x,b,2", "x,b,3")]


def test_variants_are_paired_by_place_and_allele_and_stamps_are_left_out(changed):
    was = VCF.format(1) + "1\t5\t.\tA\tC\t30\n1\t9\t.\tG\tT\t8\n"
    now = VCF.format(2) + "1\t5\trs1\tA\tC\t31\n1\t9\t.\tG\tA\t8\n"
    found = changed(gzip.compress(was.encode()), gzip.compress(now.encode()))
    assert (found.changed, found.removed, found.added, found.heading) == (1, 1, 1, "#CHROM")


def test_another_order_is_told_from_no_change_in_rows(changed):
    assert changed("a\nb\n", "b\na\n") == Rows(0, 0, 0, None, [])
    assert changed("a\nb\n", "a\r\nb\r\n") is None


def test_rows_within_a_tolerance_are_not_listed(changed):
    found = changed("a\t1.0\nb\t2.0\n", "a\t1.0001\nb\t3.0\n", Tolerance(1e-3, 0))
    assert found.first == [Row("b\t2.0", "b\t3.0")]


@pytest.mark.parametrize(
    "unreadable", [b"a\0b\n", gzip.compress(b"a\n" * 99)[:-9], b"\x1f\x8bnot gzip at all"]
)
def test_what_is_not_text_has_no_rows(changed, unreadable):
    assert changed("a\n", unreadable) is None


def test_only_rows_that_await_a_match_are_held(changed, monkeypatch):
    monkeypatch.setattr(rows, "MOST_HELD", 1000)
    table = "".join(f"{number}\n" for number in range(5000))
    assert changed(table, f"new\n{table}").added == 1
    assert changed(table, table.replace("\n", "x\n")) is None


@given(*[st.lists(st.text("ab,", min_size=1, max_size=4), max_size=12)] * 2)
def test_the_rows_listed_turn_one_table_into_the_other(changed, was, now):
    found = changed("\n".join(was), "\n".join(now))
    listed = found.first if found else []
    assert (found is None) == (was == now)
    assert Counter(row.was for row in listed if row.was) == Counter(was) - Counter(now)
    assert Counter(row.now for row in listed if row.now) == Counter(now) - Counter(was)
