"""Working through many bytes on several cores, in bounded memory."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from evidence.progress import Progress, silent
from evidence.store.spreading import cores
from verify.bundles.container import Advance

T = TypeVar("T")
U = TypeVar("U")

MOST_WORKERS = 8
"""Threads. Each holds a few blocks in memory."""


def map_ahead(work: Callable[[T], U], items: Iterable[T], most_workers: int) -> Iterator[U]:
    """Like `map`. The items are drawn, and the results given, by the calling thread and in order."""
    workers = min(cores(), most_workers)
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            time.sleep(0)  # or a worker waits longer for Python's lock than a small item takes
            if len(pending) > workers + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_advancing(work: Callable[[T, Advance], U], items: Sequence[T], advance: Advance) -> list[U]:
    """For long work that tells of its progress. After an error or Ctrl-C, the rest ends as it does so."""
    if len(items) == 1:
        return [work(items[0], advance)]
    is_over = False

    def advance_or_end(amount: int) -> None:
        if is_over:
            raise CancelledError
        advance(amount)

    with ThreadPoolExecutor(min(cores(), MOST_WORKERS)) as pool:
        try:
            return list(pool.map(lambda item: work(item, advance_or_end), items))
        finally:
            is_over = True


def tally(progress: Progress, task: str, total: int) -> Callable[[int], None]:
    """Adds up the amounts that any thread reports."""
    if progress is silent:
        return lambda amount: None
    done, lock = 0, threading.Lock()

    def advance(amount: int) -> None:
        nonlocal done
        with lock:
            done = min(done + amount, total)
            progress(task, done, total)

    return advance
