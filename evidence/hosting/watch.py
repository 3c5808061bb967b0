"""Notes what users' code opens, lists and starts, through Python's audit events."""

import fcntl
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Literal

_WRITING = os.O_WRONLY | os.O_RDWR
_STARTS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.spawn": 2}


class Watch:
    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.listed: set[str] = set()
        self.started: set[str] = set()
        self._active = False
        self._process = os.getpid()
        self._journal: IO[bytes] | None = None
        """Where forked workers, such as a pool's, write what they hear."""
        self._journal_inode = 0
        sys.addaudithook(self._hear)
        os.register_at_fork(before=self._open_journal)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._active = True
        try:
            yield
        finally:
            self._active = False
            self._read_journal()

    def _open_journal(self) -> None:
        if self._active and self._journal is None:
            from tempfile import TemporaryFile  # slow to import, and few steps fork

            self._journal = TemporaryFile(buffering=0)  # noqa: SIM115
            fcntl.fcntl(self._journal, fcntl.F_SETFL, os.O_APPEND)
            self._journal_inode = os.fstat(self._journal.fileno()).st_ino

    def _read_journal(self) -> None:
        if self._journal:
            self._journal.seek(0)
            for note in os.fsdecode(self._journal.read()).split("\0")[:-1]:
                sort, _, text = note.partition(" ")
                getattr(self, sort).add(text)

    def _note(self, sort: Literal["read", "written", "listed", "started"], text: str) -> None:
        if text not in (notes := getattr(self, sort)) and "\0" not in text:
            notes.add(text)
            if self._journal and os.getpid() != self._process:
                with suppress(OSError):  # a daemon closes what it inherits, and its numbers are used again
                    if os.fstat(self._journal.fileno()).st_ino == self._journal_inode:
                        self._journal.write(os.fsencode(f"{sort} {text}\0"))

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if not self._active:
            return
        if event == "open" and not isinstance(details[0], int):
            self._note("written" if details[2] & _WRITING else "read", _absolute(details[0]))
        elif event in ("os.listdir", "os.scandir") and not isinstance(details[0], int):
            # The import system lists every folder on the path, and that says nothing about the user's code.
            if not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                self._note("listed", _absolute(details[0] or "."))
        elif event == "sqlite3.connect":
            self._note("read", _absolute(details[0]))
        elif event == "os.system":
            self._note("started", os.fsdecode(details[0]))
        elif event in _STARTS:
            words = details[_STARTS[event]]
            words = [words] if isinstance(words, str | bytes | os.PathLike) else words
            self._note("started", shlex.join(map(os.fsdecode, words)))


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))
