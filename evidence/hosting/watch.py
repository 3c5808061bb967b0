"""Notes what users' code opens, lists and starts, through Python's audit events."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from evidence.hosting.startup.sitecustomize import EVENTS, is_importing, meaning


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
        sys.addaudithook(self._listener())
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
            from evidence.execution.listening import notes_in  # few steps fork

            self._journal.seek(0)
            for sort, texts in notes_in(self._journal.read()).items():
                getattr(self, sort).update(texts)

    def _note(self, sort: str, text: str) -> None:
        if text not in (notes := getattr(self, sort)) and "\0" not in text:
            notes.add(text)
            if self._journal and os.getpid() != self._process:
                with suppress(OSError):  # a daemon closes what it inherits, and its numbers are used again
                    if os.fstat(self._journal.fileno()).st_ino == self._journal_inode:
                        self._journal.write(os.fsencode(f"{sort} {text}\0"))

    def _listener(self) -> Callable[[str, tuple[Any, ...]], None]:
        """Python takes three times as long to call a method as a hook, and even `id()` raises an event."""

        def hear(event: str, details: tuple[Any, ...]) -> None:
            if event in EVENTS and self._active:
                sort, text = meaning(event, details)
                # The import system lists every folder on the path, which says nothing about the user's code.
                if text and not (sort == "listed" and is_importing()):
                    self._note(sort, text)

        return hear
