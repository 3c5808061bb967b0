"""Removes a folder of thousands of files, mostly while the runner goes on with its own work."""

import os
from contextlib import suppress
from shutil import rmtree

from evidence.children import end_child
from evidence.store.files import remove

_RM = "/bin/rm"
"""Not the one on PATH, which may move files to a bin."""


class Removal:
    """`rm` begins it. A thread would wait for Python's lock at each file, and a fork is slow to make."""

    def __init__(self, folder: str) -> None:
        self._folder, self._helper = folder, 0
        quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        with suppress(OSError):
            self._helper = os.posix_spawn(_RM, ["rm", "-rf", "--", folder], {}, file_actions=quiet)

    def finish(self) -> None:
        rmtree(self._folder, ignore_errors=True)  # beside it, so some files are gone before they are reached
        if self._helper:
            end_child(self._helper)
        with suppress(OSError):
            remove(self._folder)
