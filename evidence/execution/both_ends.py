"""Makes many small files, with a fork that begins at the other end of the list.

Threads would pass Python's lock to and fro at each file call, which on some processors costs all they gain.
"""

import mmap
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from evidence.store.forks import Forks
from evidence.store.spreading import cores

T = TypeVar("T")

FEWEST_WORTH_A_PROCESS = 1000
_UNTOUCHED, _BEGUN, _DONE = range(3)


def make_each(items: Sequence[T], make: Callable[[T], object], make_anew: Callable[[T], object]) -> None:
    """`make` raises FileExistsError for an item that another has begun.

    What the fork leaves half done is made anew here, so every error is met, and raised, in this process.
    """
    if len(items) < FEWEST_WORTH_A_PROCESS or cores() == 1:
        for item in items:
            make(item)
        return
    states = mmap.mmap(-1, len(items))

    def work_backwards() -> None:
        for position in reversed(range(len(items))):
            states[position] = _BEGUN
            try:
                make(items[position])
            except FileExistsError:
                states[position] = _UNTOUCHED
                return
            states[position] = _DONE

    reached = 0
    with closing(Forks(niceness=0)) as helper, suppress(FileExistsError):
        helper.start(work_backwards)
        while reached < len(items) and states[reached] == _UNTOUCHED:
            make(items[reached])
            reached += 1
    for item, state in zip(items[reached:], states[reached:], strict=True):
        if state != _DONE:
            (make_anew if state == _BEGUN else make)(item)
