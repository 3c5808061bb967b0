"""Spreads work on many files over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from evidence.store.hashing import CHUNK

T = TypeVar("T")
U = TypeVar("U")

_FEWEST_WORTH_THREADS = 500
_MOST_THREADS = 4
"""More would only queue for Python's lock, or for the folder's."""


def cores() -> int:
    """How many processors this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_by_size(work: Callable[[T], U], sized: Iterable[tuple[T, int]]) -> list[U]:
    """Apply `work` to each item, in order. Large items share all cores; for small ones, threads only cost."""
    items = list(sized)
    if sum(size >= CHUNK for _, size in items) < 2:
        return [work(item) for item, _ in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(cores()) as pool:
        large = {n: pool.submit(work, item) for n, (item, size) in enumerate(items) if size >= CHUNK}
        try:
            small = {n: work(item) for n, (item, _) in enumerate(items) if n not in large}
            return [large[n].result() if n in large else small[n] for n in range(len(items))]
        finally:
            pool.shutdown(cancel_futures=True)  # after an error or Ctrl-C, begin no more


def for_each(work: Callable[[T], object], items: Sequence[T]) -> None:
    """For making or removing small files, which is mostly the kernel's work. The first error ends it."""
    pending = iter(items)

    def share() -> None:
        try:
            for item in pending:
                work(item)
        finally:
            deque(pending, maxlen=0)

    if len(items) < _FEWEST_WORTH_THREADS:
        share()
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor() as pool:
        helpers = [pool.submit(share) for _ in range(min(cores(), _MOST_THREADS) - 1)]
        share()
    for helper in helpers:
        helper.result()
