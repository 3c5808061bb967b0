"""Working through many bytes on several cores, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from evidence.progress import Progress
from evidence.store.spreading import cores

T = TypeVar("T")
U = TypeVar("U")

MOST_WORKERS = 8
"""The one thread that hashes the stream keeps no more than these busy, and each holds a few blocks."""


def map_ahead(work: Callable[[T], U], items: Iterable[T], most_workers: int = MOST_WORKERS) -> Iterator[U]:
    """Like `map`. The items are drawn, and the results given, by the calling thread and in order."""
    workers = min(cores(), most_workers)
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def tally(progress: Progress, task: str, total: int) -> Callable[[int], None]:
    """Adds up the amounts that any thread reports."""
    done, lock = 0, threading.Lock()

    def advance(amount: int) -> None:
        nonlocal done
        with lock:
            done = min(done + amount, total)
            progress(task, done, total)

    return advance
