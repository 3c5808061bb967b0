import gzip

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.planning import contigs
from evidence.planning.contigs import Contigs, clash, read_contigs
from tests.support import SHARED

LENGTHS = {"chr1": 12, "HLA-A*01:01": 3}
FASTA = b">chr1 a > b\nACGTA\nCGTAC\nGT\n\n>HLA-A*01:01\nACG"


def write_alignment(path, mode):
    header = {"SQ": [{"SN": name, "LN": length} for name, length in LENGTHS.items()]}
    pysam.AlignmentFile(path, mode, header=header).close()


def write_variants(path, mode):
    header = pysam.VariantHeader()
    for name, length in LENGTHS.items():
        header.add_line(f'##contig=<ID={name},note="a,length=1",length={length}>')
    pysam.VariantFile(path, mode, header=header).close()


@pytest.mark.parametrize(
    ("write", "mode"),
    [
        (write_alignment, "w"),
        (write_alignment, "wb"),
        *((write_variants, mode) for mode in ("w", "wz", "wb")),
    ],
)
def test_headers_written_by_htslib(tmp_path, write, mode):
    write(path := str(tmp_path / "file"), mode)
    assert Contigs.loads(read_contigs(path).dumps()) == Contigs(LENGTHS)


@pytest.mark.parametrize("content", [FASTA, gzip.compress(FASTA), FASTA.replace(b"\n", b"\r\n")])
@pytest.mark.parametrize("chunk", [16, 17, 19, 23, 31, 1 << 20])
def test_a_fasta_is_measured_and_its_index_ignored(tmp_path, monkeypatch, content, chunk):
    monkeypatch.setattr(contigs, "_CHUNK", chunk)
    (tmp_path / "a.fa").write_bytes(content)
    (tmp_path / "a.fa.fai").write_text("chr1\t99\t6\t5\t6\n")
    assert read_contigs(str(tmp_path / "a.fa")).lengths == LENGTHS


@pytest.mark.shared("conformance/hts")
def test_every_conformance_file_is_read_and_agrees_with_itself():
    found = {path: read_contigs(str(path)) for path in (SHARED / "conformance/hts").rglob("*.[sv][ac][mf]")}
    assert any(found.values())
    for path, own in found.items():
        assert bool(own) == any(mark in path.read_bytes() for mark in (b"@SQ\t", b"##contig=")), path
        assert not own or clash("a", own, "b", own) is None


@given(
    st.sampled_from([b"", b"BAM\1", b"BCF\2", b"\x1f\x8b", b"@SQ\t", b"##fileformat=VCF"]),
    st.binary(max_size=7),
)
def test_damaged_files_name_no_contigs(tmp_path, start, rest):
    (tmp_path / "file").write_bytes(start + rest.replace(b">", b"").replace(b"SN:", b""))
    assert read_contigs(str(tmp_path / "file")) is None


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ({"chr1": 249250621}, {"chr1": 248956422}, "chr1 has 249,250,621 bases in a but 248,956,422 in b"),
        ({"chr1": None, "EBV": 9}, {"1": 5, "EBV": 9}, "a calls a contig chr1 that b calls 1"),
        ({"chrM": 5}, {"MT": 5}, "chrM that b calls MT"),
        ({"NC_045512.2": 29903}, {"MN908947.3": 29903}, "no contig name in common"),
        ({"chr1": 5}, {"chr1": 5, "chr2": 6, "decoy": 7}, None),
        ({"chr1": None}, {"chr1": 5}, None),
        ({"chr1": 5000}, {"chr2": 6000}, None),
    ],
)
def test_a_clash_is_explained_and_is_found_in_either_order(a, b, reason):
    said = clash("a", Contigs(a), "b", Contigs(b, is_header=False))
    assert reason in said if reason else said is None
    assert bool(clash("b", Contigs(b), "a", Contigs(a))) == bool(reason)


def test_two_assemblies_may_meet():
    assert clash("a", Contigs({"chr1": 5}, False), "b", Contigs({"chr1": 6}, False)) is None
