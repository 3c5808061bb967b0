"""Spreads work on many files over the cores."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from evidence.store.hashing import cores

T = TypeVar("T")

_FEWEST_WORTH_THREADS = 500
_MOST_THREADS = 4
"""More would only queue for Python's lock, or for the folder's."""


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
