"""SAM, BAM, CRAM, VCF and BCF."""

import gzip
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.compare.helpers import edits, sh
from tests.support import SHARED
from verify.compare import streams
from verify.compare.formats import binary

SAM_STAMP = b"@PG\tID:again\tPN:tool\tCL:tool -o /tmp/x1\n"
VCF_STAMP = b"##fileDate=20300101\n##bcftools_viewCommand=view in.vcf; Date=Tue Jan 1 2030\n"
VCF = (
    b"##fileformat=VCFv4.2\n##contig=<ID=chr1>\n##contig=<ID=chr2>\n"
    b'##INFO=<ID=DP,Number=1,Type=Integer,Description="">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n'
    b"chr1\t5\t.\tA\tC\t30\t.\tDP=7\nchr2\t9\trs1\tG\tT,GAAAAAAAAAAAAAAAAAA\t40\t.\tDP=8\n"
)
GENOME = "".join(random.Random(1).choices("ACGT", k=200))
SAM = "@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:chr1\tLN:200\n" + "".join(
    f"r{at}\t0\tchr1\t{at + 1}\t60\t8M\t*\t0\t0\t{GENOME[at : at + 8]}\tIIIIIIII\tXS:i:3\tXZ:Z:a\tXB:B:s,1\n"
    for at in (10, 20, 30)
)


def restamped(data, suffix):
    if suffix == ".vcf":
        first, rest = data.split(b"\n", 1)
        return first + b"\n" + VCF_STAMP + rest
    header = re.match(rb"(?:@.*\n)*", data)[0]
    return re.sub(rb"(?m)^@PG.*\n", b"", header) + SAM_STAMP + data[len(header) :]


def with_one_record_changed(data):
    """Each record in turn or, for a header alone, one record more."""
    lines = data.splitlines(keepends=True)
    records = [number for number, line in enumerate(lines) if line[:1] not in b"@#"]
    for number in records[:3] + records[-3:]:
        fields = lines[number].split(b"\t")
        fields[1] += b"1"
        yield b"".join([*lines[:number], b"\t".join(fields), *lines[number + 1 :]])
    yield data + b"r\t4\t*\t0\t0\t*\t*\t0\t0\t*\t*\n"


@pytest.mark.shared("conformance/hts")
@pytest.mark.parametrize(("suffix", "count"), [(".sam", 43), (".vcf", 48)])
def test_conformance_files_equal_themselves_restamped_and_nothing_else(judge, suffix, count):
    paths = list((SHARED / "conformance/hts").rglob(f"*{suffix}"))
    assert len(paths) == count
    for path in paths:
        data = path.read_bytes()
        found = judge(path.name, data, restamped(data, suffix))
        assert (found.verdict, found.rule) == ("equal", suffix[1:]), (path, found.detail)
        for changed in with_one_record_changed(data):
            assert judge(path.name, data, restamped(changed, suffix)).detail.startswith("line "), path


@pytest.mark.shared("conformance/hts")
@pytest.mark.needs("samtools")
def test_conformance_files_as_bam(judge):
    paths = list((SHARED / "conformance/hts/sam").glob("*.sam"))
    assert paths
    for path in paths:
        was = sh(f"samtools view -b {path}")
        assert judge("a.bam", was, sh(f"samtools view -1 {path}")).verdict == "equal", path
        stream = streams.in_memory(gzip.decompress(was))
        header = b"".join(line.rstrip() + b"\n" for _, line in binary.BAM.header(stream))
        shown = [
            binary.BAM.describe(data[start:end], streams.in_memory(header)).split("\t")[:6]
            for data, starts in binary.BAM.batches(stream)
            for start, end in zip(starts, [*starts[1:], None], strict=True)
        ]
        assert shown == [
            line.split("\t")[:6] for line in sh("samtools view", stdin=was).decode().splitlines()
        ]


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        (b"##GATKCommandLine=<ID=HaplotypeCaller>", "equal"),
        (b"##GATKCommandLine.HaplotypeCaller=<ID=x>", "equal"),
        (b'##commandline="freebayes -f ref.fa"', "equal"),
        (b'##SnpEffCmd="SnpEff hg38"', "equal"),
        (b"##bcftoolsVersion=1.16+htslib-1.16", "equal"),
        (b"##reference=hg19.fa", "different"),
        (b"##source=other", "different"),
        (b'##FILTER=<ID=low,Description="Command=QUAL<30">', "different"),
        (b"##fileDate=1\rchr1\t5", "different"),
    ],
)
def test_which_vcf_header_lines_are_stamps(judge, line, verdict):
    assert judge("a.vcf", VCF, VCF.replace(b"#CHROM", line + b"\n#CHROM")).verdict == verdict


def test_a_stamp_is_one_only_in_the_header(judge):
    assert judge("a.vcf", VCF, VCF + VCF_STAMP).verdict == "different"
    assert judge("a.sam", SAM, SAM.encode() + SAM_STAMP).verdict == "different"
    assert judge("a.sam", SAM, "@CO\tnote\n" + SAM).verdict == "different"


def test_what_cannot_be_parsed_is_different(judge):
    assert "#CHROM" in judge("a.vcf", VCF[:21], VCF[:21] + VCF_STAMP).detail
    assert "not a SAM record" in judge("a.sam", "text\n", SAM_STAMP + b"text\n").detail


@pytest.mark.parametrize(("spare", "verdict"), [(0, "equal"), (-1, "different")])
def test_header_lines_are_limited(judge, monkeypatch, spare, verdict):
    monkeypatch.setattr(streams, "LONGEST_RECORD", len(SAM_STAMP) + spare)
    assert judge("a.sam", SAM, SAM_STAMP + SAM.encode()).verdict == verdict


@given(st.data())
def test_no_change_to_sam_or_vcf_passes(judge, data):
    assert judge("a.vcf", restamped(VCF, ".vcf"), data.draw(edits(VCF))).verdict == "different"
    assert judge("a.sam", SAM_STAMP + SAM.encode(), data.draw(edits(SAM.encode()))).verdict == "different"


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    """Have the real tools write a file, each time in a new folder and with a new command line."""

    def written(name, text):
        folder = tmp_path_factory.mktemp("hts")
        (folder / "ref.fa").write_text(f">chr1\n{GENOME}\n")
        tool = "bcftools view" if "cf" in name else "samtools view -T ref.fa"
        sh(f"{tool} -o {folder / name} -", folder, text if isinstance(text, bytes) else text.encode())
        return (folder / name).read_bytes()

    return written


@pytest.fixture(scope="module")
def made(write):
    return {"a.bam": write("a.bam", SAM), "a.cram": write("a.cram", SAM), "a.bcf": write("a.bcf", VCF)}


@pytest.mark.needs("samtools", "bcftools")
class TestBinaryForms:
    @pytest.mark.parametrize(
        ("name", "text", "rule"),
        [
            ("a.bam", SAM, "bam"),
            ("a.cram", SAM, "cram"),
            ("a.bcf", VCF, "bcf"),
            ("a.vcf.gz", VCF, "gzip, vcf"),
        ],
        ids=lambda value: value if len(value) < 10 else "",
    )
    def test_written_twice(self, judge, write, name, text, rule):
        found = judge(name, write(name, text), write(name, text))
        assert (found.verdict, found.rule) == ("equal", rule)

    def test_the_differing_record_is_shown(self, judge, write, made):
        changed = SAM.replace("\t21\t60", "\t21\t59")
        old, new = (text.splitlines()[3].replace("B:s,", "B:") for text in (SAM, changed))
        assert judge("a.bam", made["a.bam"], write("a.bam", changed)).detail == f"record 2\n- {old}\n+ {new}"
        assert "1 to 3, from position 11" in judge("a.cram", made["a.cram"], write("a.cram", changed)).detail
        detail = judge("a.bcf", made["a.bcf"], write("a.bcf", VCF.replace(b"\t40", b"\t41"))).detail
        assert detail.endswith("\n+ chr2\t9\trs1\tG\tT,GAAAAAAAAAAAAAAAAAA\t41")
        assert "record 2" in judge("a.bcf", made["a.bcf"], write("a.bcf", VCF.replace(b"=8", b"=9"))).detail

    def test_a_record_more_or_fewer(self, judge, write, made):
        fewer = write("a.bam", SAM[: SAM.index("r30")])
        assert judge("a.bam", made["a.bam"], fewer).detail.endswith("+ (nothing)")
        assert judge("a.bam", fewer, made["a.bam"]).detail.startswith("record 3\n- (nothing)\n+ r30")

    def test_records_are_counted_across_blocks(self, judge, write, made, monkeypatch):
        changed = write("a.bam", SAM.replace("r30", "r31"))
        for size in range(1, 150):
            monkeypatch.setattr(binary, "CHUNK", size)
            assert judge("a.bam", made["a.bam"], changed).detail.startswith("record 3\n- r30"), size

    def test_declared_sizes_are_limited_before_anything_is_read(self, judge, made):
        plain = gzip.decompress(made["a.bam"])
        record = plain.index(b"r10\0") - 36
        for at, limit in [(4, "256.0 MiB"), (record, "64.0 MiB")]:
            huge = plain[:at] + b"\xff\xff\xff\x7f" + plain[at + 4 :]
            assert f"the limit is {limit}" in judge("a.bam", huge, plain).detail

    def test_a_cram_of_another_genome_differs(self, judge, made, tmp_path):
        (tmp_path / "ref.fa").write_text(f">chr1\n{GENOME[:-1]}N\n")
        assert (
            "M5:"
            in judge("a.cram", made["a.cram"], sh("samtools view -CT ref.fa", tmp_path, SAM.encode())).detail
        )

    @pytest.mark.parametrize("name", ["a.bam", "a.bcf"])
    @given(data=st.data())
    def test_no_change_past_the_stamps_passes(self, judge, made, name, data):
        plain = gzip.decompress(made[name])
        changed = data.draw(edits(plain, plain.index(b"\n", plain.rindex(b" -o ")) + 1))
        assert judge(name, made[name], gzip.compress(changed)).verdict == "different"

    @pytest.mark.parametrize("name", ["a.bam", "a.bcf", "a.cram"])
    @given(data=st.data())
    def test_a_damaged_file_is_equal_only_if_it_still_reads_the_same(self, judge, made, name, data):
        damaged = data.draw(edits(made[name]))
        if judge(name, made[name], damaged).verdict != "different":
            if name == "a.cram":
                assert damaged[-400:] == made[name][-400:] and len(damaged) == len(made[name])
            else:
                assert gzip.decompress(damaged) == gzip.decompress(made[name])
