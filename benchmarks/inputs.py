"""Seeded inputs."""

import random
from pathlib import Path

MIB = 1 << 20
_BASES = bytes(b"ACGT"[n % 4] for n in range(256))
_QUALITIES = bytes(b"FFFFFF:,"[n % 8] for n in range(256))


def bases(rng: random.Random, length: int) -> bytes:
    return rng.randbytes(length).translate(_BASES)


def fastq_record(name: int, sequence: bytes, rng: random.Random) -> bytes:
    return b"@r%d\n%s\n+\n%s\n" % (name, sequence, rng.randbytes(len(sequence)).translate(_QUALITIES))


def write_fastq(path: Path, mebibytes: int, seed: int) -> None:
    """Repeats every 64 MiB, which is further back than any compressor here looks."""
    rng = random.Random(seed)
    block = b"".join(fastq_record(n, bases(rng, 150), rng) for n in range(min(mebibytes, 64) * MIB // 313))
    with path.open("wb") as file:
        for _ in range(max(1, mebibytes // 64)):
            file.write(block)


def write_noise(path: Path, mebibytes: int, seed: int) -> None:
    """Stands for what is compressed already, such as BAM."""
    rng = random.Random(seed)
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(rng.randbytes(MIB))


def write_small_files(folder: Path, count: int, size: int = 0) -> list[Path]:
    """Each a distinct, valid FASTQ file, of one record or of about `size` bytes."""
    folder.mkdir(exist_ok=True)
    rng = random.Random(count)
    paths = [folder / f"s{n:06}.fastq" for n in range(count)]
    for n, path in enumerate(paths):
        path.write_bytes(fastq_record(n, bases(rng, size // 2 or 50), rng))
    return paths
