"""Forks that get ahead with work which this process can also do itself.

Nobody ever waits for one, so one that is slow, stuck or dead costs only time. That also makes forking safe in
a program that has threads.
"""

import gc
import os
import warnings
from collections.abc import Callable, Container
from contextlib import suppress
from typing import NoReturn

from evidence.children import end_child


class Forks:
    def __init__(self, niceness: int = 19) -> None:
        """By default they get only the cores that nobody else wants."""
        self._niceness = niceness
        self._ids: list[int] = []

    def start(self, work: Callable[[], object], descriptors: Container[int] = ()) -> None:
        """Of the open files, `work` gets only these."""
        warnings.filterwarnings("ignore", category=DeprecationWarning, module=__name__)  # about threads
        with suppress(OSError):
            self._ids.append(os.fork() or _work_and_exit(work, descriptors, self._niceness))

    def close(self) -> None:
        """End them, wherever they have got to."""
        while self._ids:
            end_child(self._ids.pop())


def _work_and_exit(work: Callable[[], object], descriptors: Container[int], niceness: int) -> NoReturn:
    try:
        gc.disable()  # the parent's garbage is not ours to finalise
        for inherited in map(int, os.listdir("/dev/fd")):  # nor its pipes to hold open
            if inherited not in descriptors:
                with suppress(OSError):
                    os.close(inherited)
        os.nice(niceness)
        work()
    finally:
        os._exit(0)
