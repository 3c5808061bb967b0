"""Has threads take turns at the many short file calls around a step.

Python lets go of its lock at every such call. Threads that make them side by side wake each other each time,
which costs more than the calls do. A turn guards no data, so one that lasts too long is simply taken over.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

LONGEST_TURN_SECONDS = 0.002


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder = 0

    def take(self) -> None:
        self._lock.acquire(timeout=LONGEST_TURN_SECONDS)
        self._holder = threading.get_ident()

    def give_up(self) -> None:
        if self._holder == threading.get_ident():
            self._holder = 0
            with suppress(RuntimeError):  # it was taken over and given up just now
                self._lock.release()

    @contextmanager
    def given_up(self) -> Iterator[None]:
        """For a wait."""
        self.give_up()
        try:
            yield
        finally:
            self.take()
