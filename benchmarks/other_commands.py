"""Every other command, on small, large and oddly shaped runs. They have no peer to stand beside."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.archives import COPY
from benchmarks.harness import EVIDENCE, Row, Setting, measure, require
from benchmarks.inputs import write_small_files
from benchmarks.runners import OURS

CHAIN = """
import evidence as ev
from evidence.kinds import File

@ev.step()
def add(number: File) -> File:
    return ev.sh("read -r n < {number}; echo $((n + 1)) > {out}")

@ev.pipeline
def main():
    number = File("start")
    for n in range(2000):
        with ev.label(n):
            number = add(number)
    return {"end": number}
"""
_MANY_RUNS = """
import evidence as ev, pathlib

for n in range(500):
    pathlib.Path("in/s000000.fastq").write_text(f"run {n}")
    assert ev.run().status == "succeeded"
"""


def _time(shape: str, folder: Path, *commands: str, exit_code: int = 0) -> Iterator[Row]:
    for command in commands:
        yield Row(f"{shape}: `{command}`", measure([EVIDENCE, *command.split()], folder, exit_code))


def _questions(shape: str, folder: Path) -> Iterator[Row]:
    node = "upper.s000001"
    yield from _time(
        shape, folder, f"why-cache-missed {node}", "run --dry-run", f"show --node {node}", "runs"
    )
    yield from _time(
        shape, folder, "verify", "cache verify", "methods", "report -o report.html", "trace results/merged"
    )
    (folder / "one").write_bytes((folder / "in/s000001.fastq").read_bytes().upper())
    yield from _time(shape, folder, "trace one")
    yield from _time(shape, folder, "diff", exit_code=1)
    yield from _time(shape, folder, f"audit {node}", f"replay --node {node}", "cache gc --keep-last 1")


def _wide(count: int, setting: Setting) -> Iterator[Row]:
    folder, shape = setting.folder("shapes"), f"{count:,} nodes"
    inputs = write_small_files(folder / "in", count)
    (folder / "pipeline.py").write_text(OURS)
    for content in ("first", "second"):
        inputs[0].write_text(content)
        measure([EVIDENCE, "run"], folder)
    api = [sys.executable, "-c", "import evidence; assert evidence.run().current"]
    yield Row(f"{shape}: `evidence.run()`, nothing changed", measure(api, folder))
    yield from _questions(shape, folder)
    yield from _time(shape, folder, "export-bundle -o run.tar.zst", "verify run.tar.zst")
    yield from _time(shape, folder, "report run.tar.zst -o bundle.html", "diff run.tar.zst run.tar.zst")
    yield from _time(shape, folder, "import-bundle run.tar.zst --store other", "replay")


def small_and_large(setting: Setting) -> Iterator[Row]:
    for count in (10, 10_000):
        yield from _wide(count, setting)


def odd_shapes(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("shapes")
    (folder / "pipeline.py").write_text(CHAIN)
    (folder / "start").write_text("0\n")
    yield from _time("A chain 2,000 deep", folder, "run", "run -j2", "verify", "trace results/end", "methods")
    require((folder / "results/end").read_text() == "2000\n", "chain")
    (folder / "start").write_text("1\n")
    yield from _time("A chain 2,000 deep", folder, "why-cache-missed add.1999", "report -o report.html")

    folder = setting.folder("shapes")
    inputs = write_small_files(folder / "files", 50_000)
    (folder / "pipeline.py").write_text(COPY)
    yield from _time("50,000 files in a folder", folder, "run", "run -j2", "verify")
    inputs[0].write_text("edited")
    yield from _time("50,000 files in a folder", folder, "why-cache-missed copy")

    folder = setting.folder("shapes")
    write_small_files(folder / "in", 10)
    (folder / "pipeline.py").write_text(OURS)
    measure([sys.executable, "-c", _MANY_RUNS], folder)
    yield from _time("500 past runs", folder, "run")
    yield from _questions("500 past runs", folder)
