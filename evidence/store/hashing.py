"""SHA-256 over files and streams, in bounded memory."""

import os
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import IO, TypeVar

from evidence.records.canonical import Digest

CHUNK = 1 << 20

T = TypeVar("T")
U = TypeVar("U")


def cores() -> int:
    """How many processors this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hash_stream(source: IO[bytes], sink: Callable[[bytes], object] | None = None) -> Digest:
    """Hash what is left of `source`, handing the same bytes to `sink`."""
    digest = sha256()
    while chunk := source.read(CHUNK):
        digest.update(chunk)
        if sink:
            sink(chunk)
    return digest.hexdigest()


def hash_file(path: str) -> Digest:
    with open(path, "rb", buffering=0) as file:
        return hash_stream(file)


def map_by_size(work: Callable[[T], U], sized: Iterable[tuple[T, int]]) -> list[U]:
    """Apply `work` to each item, in order. Large items share all cores; for small ones, threads only cost."""
    items = list(sized)
    if sum(size >= CHUNK for _, size in items) < 2:
        return [work(item) for item, _ in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(cores()) as pool:
        large = {n: pool.submit(work, item) for n, (item, size) in enumerate(items) if size >= CHUNK}
        small = {n: work(item) for n, (item, _) in enumerate(items) if n not in large}
        return [large[n].result() if n in large else small[n] for n in range(len(items))]
