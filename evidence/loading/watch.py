"""Notes what users' code opens, lists and starts, through Python's audit events."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_STARTS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.spawn": 2}


class Watch:
    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.listed: set[str] = set()
        self.started: set[str] = set()
        self._active = False
        sys.addaudithook(self._hear)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._active = True
        try:
            yield
        finally:
            self._active = False

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if not self._active:
            return
        if event == "open" and not isinstance(details[0], int):
            (self.written if details[2] & _WRITING else self.read).add(_absolute(details[0]))
        elif event in ("os.listdir", "os.scandir") and not isinstance(details[0], int):
            # The import system lists every folder on the path, and that says nothing about the user's code.
            if not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                self.listed.add(_absolute(details[0] or "."))
        elif event == "sqlite3.connect":
            self.read.add(_absolute(details[0]))
        elif event == "os.system":
            self.started.add(os.fsdecode(details[0]))
        elif event in _STARTS:
            words = details[_STARTS[event]]
            words = [words] if isinstance(words, str | bytes | os.PathLike) else words
            self.started.add(shlex.join(map(os.fsdecode, words)))


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))
