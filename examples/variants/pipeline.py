"""Call variants in three SARS-CoV-2 read sets, and build a tree of twelve early genomes."""

from pathlib import Path
from typing import NamedTuple

import evidence as ev
from evidence.kinds import Alignment, File, Reads, Reference, SequenceAlignment, Table, Tree, Variants


@ev.step(tool="seqtk", stochastic=True, seed="seed")
def subsample(reads: Reads, fraction: float = 0.5, seed: int = 42) -> Reads:
    return ev.sh(
        "seqtk sample -s{seed} {reads.r1} {fraction} > {out.r1}\n"
        "seqtk sample -s{seed} {reads.r2} {fraction} > {out.r2}"
    )


@ev.step(tool=["bwa", "samtools"])
def index(ref: Reference) -> Reference:
    return ev.sh("cp {ref} {out}; bwa index {out}; samtools faidx {out}")


@ev.step(tool=["bwa", "samtools"])
def align(reads: Reads, ref: Reference, sample: str) -> Alignment:
    return ev.sh(
        r"bwa mem -t{threads} -R '@RG\tID:{sample}\tSM:{sample}' {ref} {reads.r1} {reads.r2}"
        " | samtools sort -o {out}; samtools index {out}"
    )


@ev.step(tool="bcftools")
def call(bam: Alignment, ref: Reference) -> Variants:
    return ev.sh("bcftools mpileup -Ou -f {ref} {bam} | bcftools call -mv --ploidy 1 -o {out}")


@ev.step()
def summarise(calls: dict[str, Variants]) -> Table:
    with open("summary.tsv", "w") as table:
        for sample, vcf in calls.items():
            with open(vcf) as lines:
                print(sample, sum(not line.startswith("#") for line in lines), sep="\t", file=table)
    return Table("summary.tsv")


class Phylogeny(NamedTuple):
    tree: Tree
    report: File


@ev.step(
    tool="iqtree2",
    stochastic=True,
    seed="seed",
    out={"tree": "genomes.treefile", "report": "genomes.iqtree"},
    compare={"report": ev.ignore_lines(r"^(Date and time|Total (CPU|wall-clock) time used): ")},
)
def tree(genomes: SequenceAlignment, model: str = "HKY", seed: int = 42) -> Phylogeny:
    return ev.sh("iqtree2 -s {genomes} -m {model} -seed {seed} -nt {threads} -pre genomes")


@ev.pipeline
def main(data: Path = Path("data"), seed: int = 42):
    ref = index(Reference(data / "reference.fasta", build="NC_045512.2"))
    calls = {}
    for row in ev.sheet("samples.csv", columns=["sample", "r1", "r2"]):
        with ev.label(row["sample"]):
            reads = subsample(Reads(data / row["r1"], data / row["r2"]), seed=seed)
            calls[row["sample"]] = call(align(reads, ref, row["sample"]), ref)
    phylogeny = tree(SequenceAlignment(data / "alignment.fasta"), seed=seed)
    return {
        "summary.tsv": summarise(calls),
        "tree.nwk": phylogeny.tree,
        "tree.iqtree": phylogeny.report,
        **{f"{sample}.vcf": vcf for sample, vcf in calls.items()},
    }
