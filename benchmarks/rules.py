"""Each comparison rule, on two large files that differ only in what their writer stamped in."""

import gzip
import json
import random
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from benchmarks.harness import Row, Setting, measure
from benchmarks.inputs import MIB, bases, write_fastq

_COMPARE = """
import sys, evidence as ev
from verify.compare import compare_files

assert compare_files(sys.argv[1], sys.argv[2], {declared}).verdict == "equal"
"""


@cache
def _lines(form: str, count: int) -> str:
    rng = random.Random(0)
    return "".join(form.format(n=n + 1, x=rng.random(), read=bases(rng, 100).decode()) for n in range(count))


def _gzip(path: Path, stamp: int) -> None:
    write_fastq(path, 128, seed=0)
    path.write_bytes(gzip.compress(path.read_bytes(), 1, mtime=stamp))


def _sam(path: Path, stamp: int) -> None:
    header = f"@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:c\tLN:9000000\n@PG\tID:p\tCL:run {stamp}\n"
    path.write_text(header + _lines("r{n}\t0\tc\t{n}\t60\t100M\t*\t0\t0\t{read}\t*\n", 600_000))


def _vcf(path: Path, stamp: int) -> None:
    header = f"##fileformat=VCFv4.2\n##fileDate=2027010{stamp}\n##contig=<ID=c>\n"
    columns = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    path.write_text(header + columns + _lines("c\t{n}\t.\tA\tG\t{x:.3f}\t.\t.\n", 1_000_000))


def _converted(write: Callable[[Path, int], None], *command: str) -> Callable[[Path, int], None]:
    def convert(path: Path, stamp: int) -> None:
        write(text := path.with_suffix(".text"), stamp)
        subprocess.run([*command, "-o", path, text], check=True)

    return convert


def _figure(path: Path, stamp: int) -> None:
    from matplotlib.figure import Figure

    rng, figure = random.Random(0), Figure()
    figure.subplots().plot([rng.random() for _ in range(100_000)], ".")
    field = "Software" if path.suffix == ".png" else "Creator"
    figure.savefig(path, dpi=600, metadata={field: f"Matplotlib v3.{stamp}.0, https://matplotlib.org/"})


def _zip(path: Path, stamp: int) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for n in range(1000):
            member = zipfile.ZipInfo(f"{n}.txt", (2027, 1, stamp, 0, 0, 0))
            archive.writestr(member, _lines("{read}\n", 500), zipfile.ZIP_DEFLATED, 1)


def _notebook(path: Path, stamp: int) -> None:
    output = {"output_type": "stream", "name": "stdout", "text": _lines("{read}\n", 50).splitlines(True)}
    cell = {"cell_type": "code", "metadata": {}, "source": ["go()"], "outputs": [output]}
    cells = [{**cell, "id": f"{stamp}-{n}", "execution_count": n + stamp} for n in range(2000)]
    path.write_text(json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells}))


def _log(path: Path, stamp: int) -> None:
    path.write_text(f"took {stamp} s\n" + _lines("{n}\t{x}\n", 1_000_000))


def _numbers(path: Path, stamp: int) -> None:
    path.write_text(_lines("{n}\t{x:.12f}\n", 1_000_000).replace("\n", f"{stamp}\n"))


_RULES = [
    ("gzip", ".fastq.gz", _gzip, None),
    ("SAM", ".sam", _sam, None),
    ("BAM", ".bam", _converted(_sam, "samtools", "view", "-b"), None),
    ("CRAM", ".cram", _converted(_sam, "samtools", "view", "-O", "cram,no_ref"), None),
    ("VCF", ".vcf", _vcf, None),
    ("BCF", ".bcf", _converted(_vcf, "bcftools", "view", "-Ob"), None),
    ("PNG", ".png", _figure, None),
    ("SVG", ".svg", _figure, None),
    ("PDF", ".pdf", _figure, None),
    ("zip", ".zip", _zip, None),
    ("notebook", ".ipynb", _notebook, None),
    ("`ignore_lines`", ".log", _log, "ev.ignore_lines('^took ')"),
    ("`tolerance`", ".tsv", _numbers, "ev.tolerance(abs=1e-9)"),
]


def comparison_rules(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("rules")
    for rule, extension, write, declared in _RULES:
        paths = [folder / f"{stamp}{extension}" for stamp in (1, 2)]
        for stamp, path in enumerate(paths, start=1):
            write(path, stamp)
        cost = measure([sys.executable, "-c", _COMPARE.format(declared=declared), *paths], folder)
        yield Row(f"Comparing {paths[0].stat().st_size / MIB:.1f} MiB: {rule}", cost)
