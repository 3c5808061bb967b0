"""Exporting and verifying, beside the usual ways to archive files with their checksums."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import EVIDENCE, Cost, Row, Setting, measure, require
from benchmarks.inputs import write_fastq, write_noise, write_small_files

BAGIT = "bagit.py + tar + zstd"
COPY = """
import evidence as ev
from evidence.kinds import Directory

@ev.step()
def copy(data: Directory) -> Directory:
    return ev.sh("cp -r {data} {out}")

@ev.pipeline
def main():
    copy(Directory("files"))
"""
_CRATE = """
import hashlib, pathlib
from rocrate.rocrate import ROCrate

crate = ROCrate()
for path in sorted(pathlib.Path("files").iterdir()):
    crate.add_file(path, properties={"sha256": hashlib.file_digest(path.open("rb"), "sha256").hexdigest()})
crate.write_zip("theirs.zip")
"""
_HASH_ALL = """
import concurrent.futures, glob, hashlib

with concurrent.futures.ThreadPoolExecutor(2) as pool:
    paths = glob.glob(".evidence/objects/*/*")
    list(pool.map(lambda path: hashlib.file_digest(open(path, "rb"), "sha256"), paths))
"""


def _run(folder: Path) -> None:
    (folder / "pipeline.py").write_text(COPY)
    measure([EVIDENCE, "run"], folder)


def _export(folder: Path, name: str) -> Cost:
    (folder / name).unlink(missing_ok=True)
    return measure([EVIDENCE, "export-bundle", "-o", name], folder)


def _tar_rows(folder: Path, what: str, targets: tuple[float, float], setting: Setting) -> Iterator[Row]:
    bagit = setting.program("archivers", "bagit.py")

    def pack() -> Cost:
        measure("rm -rf bag theirs.tar.zst; cp -al files bag", folder)
        return measure(
            f"{bagit} --quiet --sha256 --processes 2 bag; tar c bag | zstd -qT2 -3 > theirs.tar.zst", folder
        )

    def unpack() -> Cost:
        measure("rm -rf unpacked; mkdir unpacked", folder)
        return measure(
            f"tar xf theirs.tar.zst -C unpacked; {bagit} --quiet --validate --processes 2 unpacked/bag",
            folder,
        )

    packing = setting.side_by_side({"ours": partial(_export, folder, "ours.tar.zst"), "theirs": pack})
    verify = partial(measure, [EVIDENCE, "verify", "ours.tar.zst"], folder)
    checking = setting.side_by_side({"ours": verify, "theirs": unpack})
    ours, theirs = ((folder / f"{name}.tar.zst").stat().st_size for name in ("ours", "theirs"))
    yield Row(
        f"Export {what} (size {ours / theirs - 1:+.1%})",
        packing["ours"],
        BAGIT,
        packing["theirs"],
        targets[0],
    )
    yield Row(f"Verify {what}", checking["ours"], BAGIT, checking["theirs"], targets[1])


def large_files(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("archive")
    (folder / "files").mkdir()
    for n in range(4):
        write_fastq(folder / f"files/{n}.fastq", 128, seed=n)
        write_noise(folder / f"files/{n}.bam", 128, seed=n)
    _run(folder)
    yield from _tar_rows(folder, "1 GiB in 8 files", (2, 4), setting)
    crate = partial(measure, [setting.program("archivers", "python"), "-c", _CRATE], folder)
    zipping = setting.side_by_side({"ours": partial(_export, folder, "ours.zip"), "theirs": crate})
    measure([EVIDENCE, "verify", "ours.zip"], folder)
    yield Row("Export 1 GiB in 8 files to `.zip`", zipping["ours"], "ro-crate-py", zipping["theirs"], 10)


def small_files(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("archive")
    write_small_files(folder / "files", 20_000, size=2048)
    _run(folder)
    yield from _tar_rows(folder, "20,000 files of 2 KiB", (2, 3), setting)


def cache_sweep(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("archive")
    (folder / "files").mkdir()
    for n in range(16):
        write_noise(folder / f"files/{n}.bam", 256, seed=n)
    _run(folder)
    shutil.rmtree(folder / "files")
    require(
        sum(path.stat().st_size for path in folder.glob(".evidence/objects/*/*")) >> 30 == 4, "cache size"
    )
    commands = {"ours": [EVIDENCE, "cache", "verify"], "floor": [sys.executable, "-c", _HASH_ALL]}
    costs = setting.side_by_side({name: partial(measure, line, folder) for name, line in commands.items()})
    yield Row("`cache verify` over 4 GiB", costs["ours"], "SHA-256 on two cores", costs["floor"], 1 / 1.25)
