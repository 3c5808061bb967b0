"""The variants example on real reads, against results obtained with the standard tools alone."""

import hashlib
import shutil

import pytest

from tests.support import SARS_COV_2, Project

pytestmark = [
    pytest.mark.needs("seqtk", "bwa", "samtools", "bcftools", "iqtree2"),
    pytest.mark.shared("data/sarscov2"),
]

RECORD_DIGESTS = {
    "omicron": "d7f2dbfdb5fa173e2bff14897028904f60297d1c955ffddb16cb4b79538a9a3a",
    "vic01": "001bde9a413731fb081d708c80ed64f4d42b2cd763f05ae0a33c3a8392520dde",
}


@pytest.fixture
def variants(project):
    return project.copy_example("variants")


def test_the_whole_journey(variants, tmp_path):
    data = ["--set", f"data={shutil.copytree(SARS_COV_2, tmp_path / 'private-place')}"]
    everything = variants.ran(*data)
    assert variants.read("results/summary.tsv") == "omicron\t101\nvic01\t5\nwuhan\t0\n"
    for sample, digest in RECORD_DIGESTS.items():
        records = [line for line in variants.read(f"results/{sample}.vcf").splitlines(True) if line[0] != "#"]
        assert hashlib.sha256("".join(records).encode()).hexdigest() == digest
    assert "BEST SCORE FOUND : -40923.156" in variants.json("show", "--node", "tree")["logs"]["stdout.log"]
    assert variants.run(*data)["current"]

    assert "seed: 42 → 43" in variants.cli("why-cache-missed", "tree", *data, "--set", "seed=43").stdout
    assert variants.ran(*data, "--set", "seed=43") == everything - {"index"}
    assert variants.read("results/summary.tsv") == "omicron\t100\nvic01\t6\nwuhan\t0\n"
    assert variants.ran(*data) == set()

    reviewer = Project(tmp_path / "reviewer")
    variants.cli("export-bundle", "-o", reviewer.root / "study.tar.zst")
    shutil.rmtree(variants.root)
    (tmp_path / "private-place").rename(tmp_path / "gone")
    assert reviewer.json("verify", "study.tar.zst")["ok"]
    replay = reviewer.json("replay", "study.tar.zst", "--sandbox", "--trust")
    assert replay["class"] == "equivalent-under-rules"
    for node, result in replay["nodes"].items():
        if node.startswith("call."):
            assert (result["verdict"], "vcf" in result["rule"].lower()) == ("equal", True)
        elif node == "tree":
            verdicts = {file["path"]: file["verdict"] for file in result["files"]}
            assert verdicts["genomes.iqtree"] == "equal"
            assert verdicts.get("genomes.treefile", "identical") == "identical"
        else:
            assert result["verdict"] == "identical"


COHORT = """
    @ev.step(stochastic=True, seed="seed", keep=False)
    def subsample(reads: Reads, seed: int) -> Reads:
        return ev.sh(
            "seqtk sample -s{seed} {reads.r1} 40 > {out.r1}; seqtk sample -s{seed} {reads.r2} 40 > {out.r2}"
        )

    @ev.step()
    def index(ref: Reference) -> Reference:
        return ev.sh("cp {ref} {out}; bwa index {out}; samtools faidx {out}")

    @ev.step()
    def regions(ref: Reference) -> list[str]:
        name, length = open(f"{ref}.fai").read().split()[:2]
        return [f"{name}:1-15000", f"{name}:15001-{length}"]

    @ev.step(keep=False)
    def align(reads: Reads, ref: Reference) -> Alignment:
        return ev.sh("bwa mem {ref} {reads} | samtools sort -o {out}; samtools index {out}")

    @ev.step()
    def call(bam: Alignment, ref: Reference, region: str) -> Variants:
        return ev.sh(
            "bcftools mpileup -Ou -r {region} -f {ref} {bam} | bcftools call -mv --ploidy 1 -o {out}\\n"
            "echo held $(ls ../../held | wc -l)"
        )

    @ev.step()
    def gather(calls: dict[str, dict[str, Variants]]) -> dict:
        return {sample: len(parts) for sample, parts in calls.items()}

    @ev.pipeline
    def main():
        ref = index(Reference("data/reference.fasta"))
        parts, calls = regions(ref), {}
        for row in ev.sheet("samples.csv", columns=["sample", "seed"]):
            with ev.label(row["sample"]):
                reads = Reads("data/reads/omicron_R1.fastq.gz", "data/reads/omicron_R2.fastq.gz")
                bam = align(subsample(reads, int(row["seed"])), ref)
                calls[row["sample"]] = ev.map(call, over=parts, as_="region", bam=bam, ref=ref)
        return {"cohort.json": gather(calls)}
"""


def test_a_cohort_of_96_on_a_disk_quota(project):
    (project.root / "data").symlink_to(SARS_COV_2)
    project.pipeline(COHORT)
    project.write("samples.csv", "sample,seed\n" + "".join(f"S{n},{n}\n" for n in range(96)))
    assert len(project.ran("-j", 2)) == 3 + 96 * 4
    logs = project.latest_run.glob("nodes/call*/stdout.log")
    assert 1 <= max(int(log.read_text().split()[1]) for log in logs) <= 6
    assert project.run()["current"]

    project.write("samples.csv", project.read("samples.csv") + "S96,96\n")
    ran = project.ran()
    assert len(ran) == 5
    assert {node for node in ran if ".S96" not in node} == {"gather"}
    assert project.json("verify")["ok"]
