"""Few steps: the variants example, one large input, and start-up."""

import gzip
import random
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import EVIDENCE, Cost, Row, Setting, measure, require
from benchmarks.inputs import bases, fastq_record, write_fastq

EXAMPLE = Path(__file__).parent.parent / "examples/variants"
SAMPLES = ("omicron", "vic01", "wuhan")
_COMPLEMENT = bytes.maketrans(b"ACGT", b"TGCA")


def _stages() -> Iterator[tuple[str, list[str], list[str], str]]:
    """The example's twelve nodes as (name, inputs, outputs, command), for the peers."""
    index = [f"ref.fa{suffix}" for suffix in ("", ".amb", ".ann", ".bwt", ".pac", ".sa", ".fai")]
    copy = "cp data/reference.fasta ref.fa && bwa index ref.fa && samtools faidx ref.fa"
    yield "index", ["data/reference.fasta"], index, copy
    for s in SAMPLES:
        raw, kept = [f"data/reads/{s}_R{n}.fastq.gz" for n in (1, 2)], [f"{s}.{n}.fq" for n in (1, 2)]
        commands = [f"seqtk sample -s42 {a} 0.5 > {b}" for a, b in zip(raw, kept, strict=True)]
        yield f"subsample_{s}", raw, kept, " && ".join(commands)
        align = f"bwa mem ref.fa {' '.join(kept)} | samtools sort -o {s}.bam && samtools index {s}.bam"
        yield f"align_{s}", kept + index, [f"{s}.bam", f"{s}.bam.bai"], align
        call = f"bcftools mpileup -Ou -f ref.fa {s}.bam | bcftools call -mv --ploidy 1 -o {s}.vcf"
        yield f"call_{s}", [f"{s}.bam", *index], [f"{s}.vcf"], call
    tree = "iqtree2 -s data/alignment.fasta -m HKY -seed 42 -nt 1 -pre genomes -redo"
    yield "tree", ["data/alignment.fasta"], ["genomes.treefile"], tree
    count = f"for s in {' '.join(SAMPLES)}; do echo $s $(grep -vc '^#' $s.vcf); done > summary.tsv"
    yield "summarise", [f"{s}.vcf" for s in SAMPLES], ["summary.tsv"], count


def _write_genomes(data: Path) -> None:
    rng = random.Random(1)
    reference = bases(rng, 30_000)

    def mutant() -> bytes:
        genome = bytearray(reference)
        for _ in range(10):
            genome[rng.randrange(len(genome))] = rng.choice(b"ACGT")
        return bytes(genome)

    (data / "reads").mkdir(parents=True)
    (data / "reference.fasta").write_bytes(b">ref\n%s\n" % reference)
    (data / "alignment.fasta").write_bytes(b"".join(b">g%d\n%s\n" % (n, mutant()) for n in range(12)))
    for sample in SAMPLES:
        genome, starts = mutant(), [rng.randrange(29_600) for _ in range(6000)]
        mates = [genome[at : at + 150] for at in starts], [genome[at + 250 : at + 400] for at in starts]
        for number, reads in ((1, mates[0]), (2, [read[::-1].translate(_COMPLEMENT) for read in mates[1]])):
            text = b"".join(fastq_record(n, read, rng) for n, read in enumerate(reads))
            (data / f"reads/{sample}_R{number}.fastq.gz").write_bytes(gzip.compress(text, 1))


def variants(setting: Setting) -> Iterator[Row]:
    folders = {name: setting.folder(f"variants-{name}") for name in ("evidence", "Snakemake", "DVC")}
    for folder in folders.values():
        _write_genomes(folder / "data")
    for name in ("pipeline.py", "samples.csv"):
        shutil.copy(EXAMPLE / name, folders["evidence"])
    rules = [f"rule {n}:\n    input: {i}\n    output: {o}\n    shell: {c!r}\n" for n, i, o, c in _stages()]
    goal = "rule all:\n    input: 'summary.tsv', 'genomes.treefile'\n"
    (folders["Snakemake"] / "Snakefile").write_text("\n".join([goal, *rules]))
    stages = [f'  {n}:\n    deps: {i}\n    outs: {o}\n    cmd: "{c}"\n' for n, i, o, c in _stages()]
    (folders["DVC"] / "dvc.yaml").write_text("".join(["stages:\n", *stages]))
    dvc = setting.program("dvc")
    measure(f"{dvc} init --no-scm -q; {dvc} config core.check_update false", folders["DVC"])

    commands = {
        "evidence": [EVIDENCE, "run", "-j2"],
        "Snakemake": [setting.program("snakemake"), "--cores", "2", "--quiet"],
        "DVC": [dvc, "repro", "-q"],
    }
    trials = {name: partial(measure, command, folders[name]) for name, command in commands.items()}
    cold = {name: trial() for name, trial in trials.items()}
    costs = setting.side_by_side(trials, repeats=7)
    counts = (folders["evidence"] / "results/summary.tsv").read_text().split()
    for peer in ("Snakemake", "DVC"):
        require((folders[peer] / "summary.tsv").read_text().split() == counts, f"variants beside {peer}")
        yield Row("Variants example, cold", cold["evidence"], peer, cold[peer])
        yield Row("Variants example, nothing changed", costs["evidence"], peer, costs[peer], 8)


_OURS = """
import evidence as ev
from evidence.kinds import File, Reads

@ev.step()
def first(reads: Reads) -> File:
    return ev.sh("head -n 4 {reads} > {out}")

@ev.pipeline
def main():
    return {"first": first(Reads("big.fastq"))}
"""
_LIGASE = """
import ligase as lg

@lg.step
def first(reads: lg.Reads) -> lg.Reads:
    return lg.sh("head -n 4 {reads} > {out}; cp {out} RESULT")

pipe = lg.Pipeline(first(lg.reads("big.fastq", sample="s")))
"""


def large_input(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("large")
    write_fastq(folder / "big.fastq", 2048, seed=1)
    (folder / "ours.py").write_text(_OURS)
    (folder / "theirs.py").write_text(_LIGASE.replace("RESULT", str(folder / "first")))
    ours = partial(measure, [EVIDENCE, "run", "-j2", "ours.py"], folder)
    theirs = partial(measure, [setting.program("ligase"), "run", "-j2", "theirs.py"], folder)

    def afresh(store: str, trial: partial[Cost]) -> Cost:
        shutil.rmtree(folder / store, ignore_errors=True)
        return trial()

    hashing = "import hashlib; hashlib.file_digest(open('big.fastq', 'rb'), 'sha256')"
    cold = setting.side_by_side(
        {
            "ours": partial(afresh, ".evidence", ours),
            "Ligase": partial(afresh, ".ligase", theirs),
            "SHA-256 alone": partial(measure, [sys.executable, "-c", hashing], folder),
        }
    )
    warm = setting.side_by_side({"ours": ours, "Ligase": theirs}, repeats=7)
    require((folder / "results/first").read_bytes() == (folder / "first").read_bytes(), "large input")
    yield Row("A 2 GiB input, cold", cold["ours"], "Ligase", cold["Ligase"], 2)
    yield Row("A 2 GiB input, cold", cold["ours"], "SHA-256 alone", cold["SHA-256 alone"])
    yield Row("A 2 GiB input, nothing changed", warm["ours"], "Ligase", warm["Ligase"], 1 / 1.5)


def start_up(setting: Setting) -> Iterator[Row]:
    commands = {"ours": [EVIDENCE, "--help"], "click": [sys.executable, "-c", "import click"]}
    folder = setting.folder("start-up")
    costs = setting.side_by_side({name: partial(measure, line, folder) for name, line in commands.items()}, 7)
    yield Row("`evidence --help`", costs["ours"], "`import click`", costs["click"], 1 / 1.3)
