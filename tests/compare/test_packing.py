"""Plain bytes, gzip, and zip with the office formats."""

import datetime
import gzip
import io
import tracemalloc
import zipfile
import zlib

import docx
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.store.hashing import CHUNK
from tests.compare.helpers import edits, sh
from verify.compare import streams
from verify.compare.content import DEEPEST_PACKING

TEXT = b"".join(b"row %d\n" % number for number in range(300))
PACKED = gzip.compress(TEXT, mtime=1)


def zipped(members, year=2020, method=zipfile.ZIP_DEFLATED, mode=0o644):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            member = zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0))
            member.external_attr = mode << 16
            archive.writestr(member, data, method)
    return file.getvalue()


@pytest.mark.parametrize(
    ("was", "now", "detail"),
    [
        (b"a\nb\n", b"a\nc\n", "line 2\n- b\n+ c"),
        (b"a\n", b"a\nb\n", "line 2\n- (nothing)\n+ b"),
        (b"a\n", b"a\r\n", "line 1\n- a\\n\n+ a\\r\\n"),
        (b"a\n", b"a", "line 1\n- a\\n\n+ a"),
        (b"\0\1", b"\0\2", "byte 2\n- 01\n+ 02"),
    ],
)
def test_the_first_difference_is_shown(judge, was, now, detail):
    assert judge("a.txt", was, now).detail == detail


@pytest.mark.parametrize("shift", range(-4, 2))
def test_a_line_that_straddles_two_blocks_is_shown_whole(judge, shift):
    lead = b"\n" * (CHUNK + shift)
    detail = judge("a.txt", lead + b"ab1cd\n", lead + b"ab2cd\n").detail
    assert detail == f"line {len(lead) + 1:,}\n- ab1cd\n+ ab2cd"


def test_a_giant_line_is_streamed_and_shown_briefly(judge):
    was, now = (gzip.compress(b"x" * (40 << 20) + end, 1) for end in (b"old", b"new"))
    tracemalloc.start()
    detail = judge("a.gz", was, now).detail
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "xold" in detail and "xnew" in detail and len(detail) < 400 and peak < 20 << 20


def test_gzip_at_another_time_and_level(judge):
    found = judge("a.txt.gz", PACKED, gzip.compress(TEXT, 1, mtime=2))
    assert (found.verdict, found.rule) == ("equal", "gzip")
    found = judge("a.txt.gz", PACKED, gzip.compress(TEXT.replace(b"row 7\n", b"row 8\n")))
    assert (found.verdict, found.detail) == ("different", "line 8\n- row 7\n+ row 8")
    assert judge("a.txt.gz", PACKED, TEXT).verdict == "different"


def test_every_cut_of_a_gzip_is_different(judge):
    cuts = [PACKED[:end] for end in (*range(0, len(PACKED), 20), *range(-9, 0))]
    assert {judge("a.gz", cut, PACKED).verdict for cut in cuts} == {"different"}
    assert judge("a.gz", PACKED[:-4], gzip.compress(TEXT, mtime=2)[:-4]).verdict == "different"
    assert judge("a.gz", PACKED, PACKED + b"more").verdict == "different"


@pytest.mark.needs("bgzip")
def test_bgzip_must_end_in_its_marker(judge):
    blocks = sh("bgzip", stdin=TEXT)
    assert judge("a.gz", blocks, sh("bgzip -l 1", stdin=TEXT)).verdict == "equal"
    assert "cut short" in judge("a.gz", blocks, blocks[:-28]).detail


@given(edits(TEXT))
def test_no_change_inside_a_gzip_or_zip_passes(judge, changed):
    assert judge("a.gz", PACKED, gzip.compress(changed)).verdict == "different"
    assert judge("a.zip", zipped({"a": TEXT}), zipped({"a": changed})).verdict == "different"


@given(edits(PACKED))
def test_a_damaged_gzip_is_equal_only_if_it_still_unpacks_the_same(judge, damaged):
    assert judge("a.gz", PACKED, damaged).verdict == "different" or gzip.decompress(damaged) == TEXT


@given(edits(zipped({"a": b"one", "b": b"two"})))
def test_a_damaged_zip_is_equal_only_if_it_still_unpacks_the_same(judge, damaged):
    if judge("a.zip", zipped({"a": b"one", "b": b"two"}), damaged).verdict != "different":
        archive = zipfile.ZipFile(io.BytesIO(damaged))
        assert {name: archive.read(name) for name in archive.namelist()} == {"a": b"one", "b": b"two"}


@pytest.mark.parametrize(
    ("layers", "verdict"), [(DEEPEST_PACKING, "equal"), (DEEPEST_PACKING + 1, "different")]
)
def test_layers_are_limited(judge, layers, verdict):
    was = now = TEXT
    for _ in range(layers):
        was, now = gzip.compress(was, mtime=1), gzip.compress(now, mtime=2)
    assert judge("a.gz", was, now).verdict == verdict


def test_one_layer_always_unpacks_but_a_bomb_does_not(judge):
    zeros = gzip.compress(bytes(1 << 20)) * 50
    assert judge("a.gz", zeros, zeros + gzip.compress(b"")).verdict == "equal"
    bombs = [gzip.compress(zeros * 100, mtime=time) for time in (1, 2)]
    assert "times its size" in judge("a.gz", *bombs).detail


@given(st.sampled_from([0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK]), st.integers(7, 3000))
def test_inflating_does_not_depend_on_how_the_data_is_split(length, step):
    packed = zlib.compress(bytes(length), 1)
    pieces = [packed[at : at + step] for at in range(0, len(packed), step)]
    sizes = [len(block) for block in streams.inflated(pieces, streams.in_memory(b""))]
    assert sizes == [CHUNK] * (length // CHUNK) + [length % CHUNK]
    for damaged in ([packed[:-1]], [*pieces, b"x"], [packed + b"x"]):
        with pytest.raises(ValueError):
            list(streams.inflated(damaged, streams.in_memory(b"")))


def test_zip_ignores_times_order_and_level_and_judges_members_by_their_rules(judge):
    was = zipped({"a.gz": PACKED, "odd.svg": b"<not xml"})
    now = zipped({"odd.svg": b"<not xml", "a.gz": gzip.compress(TEXT, 1)}, 2021, zipfile.ZIP_STORED)
    found = judge("a.zip", was, now)
    assert (found.verdict, found.rule) == ("equal", "zip, gzip")
    assert judge("a.zip", zipped({"in.zip": was}), zipped({"in.zip": now})).verdict == "equal"


@pytest.mark.parametrize(
    ("now", "said"),
    [
        (zipped({"a": b"2"}), "in a, line 1"),
        (zipped({"a": b"1", "b/": b""}), "b/ is new"),
        (zipped({"b": b"1"}), "a is missing"),
        (zipped({"a": b"1"}, mode=0o755), "executable"),
        (zipped({"a": b"1"}, method=zipfile.ZIP_BZIP2), "other than deflate"),
        (zipped({"a": b"2", "b": b"1"}).replace(b"b", b"a"), "given twice"),
        (b"PK" + zipped({"a": b"1"}), "before its first member"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_differs_in_a_zip(judge, now, said):
    found = judge("a.zip", zipped({"a": b"1"}), now)
    assert found.verdict == "different" and said in found.detail


def workbook(value, year):
    book = openpyxl.Workbook()
    book.active.append(["mean", value])
    book.properties.created = datetime.datetime(year, 1, 1)
    book.save(file := io.BytesIO())
    return file.getvalue()


def document(value, year):
    text = docx.Document()
    text.add_paragraph(f"The mean is {value}.")
    text.core_properties.modified = datetime.datetime(year, 1, 1)
    text.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(("name", "make"), [("a.xlsx", workbook), ("a.docx", document)])
def test_office_files_saved_at_another_time(judge, name, make):
    assert judge(name, make(1.5, 2020), make(1.5, 2021)).verdict == "equal"
    found = judge(name, make(1.5, 2020), make(1.6, 2021))
    assert found.verdict == "different" and "1.6" in found.detail
