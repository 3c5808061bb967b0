"""An index is equal only as the same, or another true, index of the same records."""

import gzip
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.records.plan import Tolerance
from tests.compare.helpers import edits, sh
from verify.compare import compare_files
from verify.compare.indexes import judge as indexes

pytestmark = pytest.mark.needs("samtools", "bcftools", "tabix", "bgzip")

WRITE = """
samtools view -o $PWD/a.bam -O bam,level=$LEVEL ../in.sam; samtools index a.bam; samtools index -c a.bam
cp a.bam.bai a.bai
samtools view -o $PWD/a.cram -O cram,no_ref,seqs_per_slice=900 ../in.sam; samtools index a.cram
bcftools view -o $PWD/a.bcf -Ob$LEVEL ../in.vcf; bcftools index a.bcf
bcftools view -o $PWD/a.vcf.gz -Oz$LEVEL ../in.vcf; tabix a.vcf.gz; bcftools index a.vcf.gz
bgzip -l $LEVEL -i -I a.bed.gz.gzi < ../in.bed > a.bed.gz; tabix -p bed a.bed.gz
"""
BINNED = ["a.bam.bai", "a.bai", "a.bam.csi", "a.bcf.csi", "a.vcf.gz.tbi", "a.vcf.gz.csi", "a.bed.gz.tbi"]
INDEXES = [*BINNED, "a.cram.crai", "a.bed.gz.gzi"]


def write_inputs(folder, seed):
    """Dense and bare stretches, and a few long records, so that bins are merged in more than one way."""
    draw = random.Random(seed)
    sam = ["@HD\tVN:1.6\tSO:coordinate", *(f"@SQ\tSN:{name}\tLN:9000000" for name in "abc")]
    vcf = ["##fileformat=VCFv4.2", *(f"##contig=<ID={name},length=9000000>" for name in "abc")]
    vcf += [
        '##INFO=<ID=END,Number=1,Type=Integer,Description="">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
    bed = ["#regions"]
    for name in "ac":
        places = [draw.randrange(40_000, 70_000) for _ in range(1500)]
        for at in sorted(places + [draw.randrange(100_000, 3_000_000) for _ in range(60)]):
            span, flag, filler = (
                draw.choice([9] * 200 + [20_000, 200_000]),
                draw.choice([0] * 50 + [4]),
                "x" * 150,
            )
            sam.append(f"r{filler}\t{flag}\t{name}\t{at}\t9\t1M{span}N1M\t*\t0\t0\tAC\tII")
            vcf.append(f"{name}\t{at}\t{filler}\tA\t<DEL>\t9.5\t.\tEND={at + span}")
            bed.append(f"{name}\t{at}\t{at + span}\t{filler}")
    sam.append("lost\t4\t*\t0\t0\t*\t*\t0\t0\tAC\tII")
    for suffix, lines in {"sam": sam, "vcf": vcf, "bed": bed}.items():
        (folder / f"in.{suffix}").write_text("\n".join(lines) + "\n")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    for name, level, seed in [
        ("first", 6, 1),
        ("in-a-longer-named-folder", 6, 1),
        ("stored", 0, 1),
        ("other", 6, 2),
    ]:
        write_inputs(folder, seed)
        sh(f"mkdir {name}; cd {name}; LEVEL={level}\n{WRITE}", folder)
    return folder


def with_index(made, tmp_path, side, name, index):
    shutil.copytree(made / side, tmp_path / "copy", dirs_exist_ok=True, copy_function=shutil.copyfile)
    (tmp_path / "copy" / name).write_bytes(index)
    return compare_files(made / "first" / name, tmp_path / "copy" / name)


@pytest.mark.parametrize("name", [name for name in INDEXES if "bed" not in name])
def test_offsets_that_a_restamped_header_moved(made, name, monkeypatch):
    monkeypatch.delattr(indexes, "fits")  # no record need be read
    found = compare_files(made / "first" / name, made / "in-a-longer-named-folder" / name)
    assert (found.verdict, found.rule) == ("equal", "index"), found.detail


@pytest.mark.parametrize("name", [*BINNED, "a.bed.gz.gzi"])
def test_another_compression_level(made, name):
    found = compare_files(made / "first" / name, made / "stored" / name)
    assert (found.verdict, found.rule) == ("equal", "index"), found.detail


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_of_other_data(made, tmp_path, name):
    assert "is not shown to be the same" in compare_files(made / "first" / name, made / "other" / name).detail
    assert (
        with_index(made, tmp_path, "first", name, (made / "other" / name).read_bytes()).verdict == "different"
    )


@pytest.mark.parametrize("name", ["a.bam.bai", "a.vcf.gz.tbi", "a.cram.crai"])
def test_a_stale_index(made, tmp_path, name):
    stale = (made / "in-a-longer-named-folder" / name).read_bytes()
    assert with_index(made, tmp_path, "first", name, stale).verdict == "different"


def test_an_index_without_its_data(made, judge):
    was, now = ((made / side / "a.bam.bai").read_bytes() for side in ("first", "stored"))
    assert judge("a.bam.bai", was, now).verdict == "different"


def test_an_index_of_data_that_is_equal_as_declared(made, tmp_path):
    sh(f"zcat {made}/first/a.vcf.gz | sed s/9[.]5/9.5001/ | bgzip > a.vcf.gz; tabix a.vcf.gz", tmp_path)
    pair = made / "first/a.vcf.gz.tbi", tmp_path / "a.vcf.gz.tbi"
    assert compare_files(*pair, Tolerance(1e-3, 0)).verdict == "equal"
    assert compare_files(*pair).verdict == "different"


@pytest.mark.parametrize("name", ["a.bam.bai", "a.bcf.csi", "a.vcf.gz.tbi", "a.cram.crai", "a.bed.gz.gzi"])
@given(data=st.data())
def test_no_damage_to_an_index_passes(made, name, data):
    was, stored = made / "first" / name, (made / "first" / name).read_bytes()
    damaged = made / "damaged"
    damaged.write_bytes(
        data.draw(edits((gzip.decompress(stored) if stored[0] == 0x1F else stored).rstrip(b"\n")))
    )
    records = str(was.with_suffix(""))
    assert indexes.index_difference(name, (str(was), str(damaged)), (records, records))
