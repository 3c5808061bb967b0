"""Exporting and verifying, beside the usual ways to archive files with their checksums."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
# The least that any archiver must do, with the work split evenly. It does not wait for the disk.
_BARE = """
import concurrent.futures, hashlib, os, sys, zstandard

settings = zstandard.ZstdCompressionParameters.from_level(3)
if sys.argv[2:]:  # the quickest that we know to keep this input within 2%; real reads grow by two thirds
    settings = zstandard.ZstdCompressionParameters.from_level(1, window_log=22, hash_log=10, min_match=7)

def pack(name):
    digest, packer = hashlib.sha256(), zstandard.ZstdCompressor(compression_params=settings).compressobj()
    with open(f"files/{name}", "rb", buffering=0) as file, open(f"{name}.out", "xb", buffering=0) as out:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
            out.write(packer.compress(chunk))
        out.write(packer.flush())

def check(name):
    hashlib.file_digest(zstandard.open(f"{name}.zst"), "sha256")

with concurrent.futures.ThreadPoolExecutor(2) as pool:
    list(pool.map(globals()[sys.argv[1]], sorted(os.listdir("files"), key=lambda name: name.split(".")[1])))
"""


class _Rival(NamedTuple):
    pack: Callable[[], Cost]
    check: Callable[[], Cost] | None


def _run(folder: Path) -> None:
    (folder / "pipeline.py").write_text(COPY)
    measure([EVIDENCE, "run"], folder)


def _export(folder: Path, name: str) -> Cost:
    (folder / name).unlink(missing_ok=True)
    return measure([EVIDENCE, "export-bundle", "-o", name], folder)


def _bagit(folder: Path, setting: Setting) -> _Rival:
    bagit = f"{setting.program('archivers', 'bagit.py')} --quiet --processes 2"

    def pack() -> Cost:
        measure("rm -rf bag bag.tar.zst; cp -al files bag", folder)
        return measure(f"{bagit} --sha256 bag; tar c bag | zstd -qT2 -3 > bag.tar.zst", folder)

    return _Rival(pack, partial(_unpack, folder, "bag.tar.zst", f"{bagit} --validate bag"))


def _sha256sum(folder: Path) -> _Rival:
    def pack() -> Cost:
        (folder / "sums.tar.zst").unlink(missing_ok=True)
        summing = "find files -type f -exec sha256sum {} + > sums"
        return measure(f"{summing}; tar c files sums | zstd -qT2 -3 > sums.tar.zst", folder)

    return _Rival(pack, partial(_unpack, folder, "sums.tar.zst", "sha256sum --quiet -c sums"))


def _unpack(folder: Path, archive: str, check: str) -> Cost:
    measure(f"rm -rf unpacked; mkdir unpacked; cat {archive} > /dev/null", folder)
    return measure(f"tar xf ../{archive}; {check}", folder / "unpacked")


def _check(folder: Path, archives: str, *command: str) -> Cost:
    """As in `_unpack`, the archives are first read into memory."""
    measure(f"cat {archives} > /dev/null", folder)
    return measure(command, folder)


def _floors(folder: Path) -> dict[str, _Rival]:
    measure("zstd -q -3 --no-check --output-dir-flat . files/*", folder)
    bare = [sys.executable, "-c", _BARE]

    def pack(*options: str) -> Cost:
        measure("rm -f *.out", folder)
        return measure([*bare, "pack", *options], folder)

    return {
        "SHA-256 and zstd alone, on two cores": _Rival(
            pack, partial(_check, folder, "?.*.zst", *bare, "check")
        ),
        "the same, tuned to this input": _Rival(partial(pack, "tuned"), None),
    }


def _tar_rows(
    folder: Path, what: str, rivals: Mapping[str, _Rival], targets: tuple[float, float], setting: Setting
) -> Iterator[Row]:
    """The targets, and the size, are beside bagit.py."""
    verify = partial(_check, folder, "ours.tar.zst", EVIDENCE, "verify", "ours.tar.zst")
    everyone = {"ours": _Rival(partial(_export, folder, "ours.tar.zst"), verify), **rivals}
    # A tool that writes much is slower in its first runs, until it gets back the memory that it has freed.
    packing = setting.side_by_side({name: rival.pack for name, rival in everyone.items()}, repeats=3)
    checks = {name: rival.check for name, rival in everyone.items() if rival.check}
    checking = setting.side_by_side(checks, repeats=3)
    ours, theirs = ((folder / f"{name}.tar.zst").stat().st_size for name in ("ours", "bag"))
    works = {f"Export {what} (size {ours / theirs - 1:+.1%})": packing, f"Verify {what}": checking}
    for (work, costs), target in zip(works.items(), targets, strict=True):
        for name in filter(costs.__contains__, rivals):
            yield Row(work, costs["ours"], name, costs[name], target if name == BAGIT else None)


def large_files(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("archive")
    (folder / "files").mkdir()
    for n in range(4):
        write_fastq(folder / f"files/{n}.fastq", 128, seed=n)
        write_noise(folder / f"files/{n}.bam", 128, seed=n)
    _run(folder)
    rivals = {BAGIT: _bagit(folder, setting), **_floors(folder)}
    yield from _tar_rows(folder, "1 GiB in 8 files", rivals, (2, 4), setting)
    crate = partial(measure, [setting.program("archivers", "python"), "-c", _CRATE], folder)
    zipping = setting.side_by_side({"ours": partial(_export, folder, "ours.zip"), "theirs": crate})
    measure([EVIDENCE, "verify", "ours.zip"], folder)
    yield Row("Export 1 GiB in 8 files to `.zip`", zipping["ours"], "ro-crate-py", zipping["theirs"], 10)


def small_files(setting: Setting) -> Iterator[Row]:
    folder = setting.folder("archive")
    write_small_files(folder / "files", 20_000, size=2048)
    _run(folder)
    rivals = {BAGIT: _bagit(folder, setting), "sha256sum + tar + zstd": _sha256sum(folder)}
    yield from _tar_rows(folder, "20,000 files of 2 KiB", rivals, (2, 3), setting)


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
