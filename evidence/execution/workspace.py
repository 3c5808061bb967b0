"""A bench's folder on disk.

A step's folder is emptied and renamed for the next, not removed and made anew: on many file systems,
removing a folder takes longer than a small step does.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from evidence.execution.both_ends import FEWEST_WORTH_A_PROCESS
from evidence.execution.job import StepFailure
from evidence.execution.listening import JOURNAL
from evidence.execution.removal import Removal
from evidence.execution.servers import COMMAND_FILE
from evidence.shell.lost_failures import FAILURE_FILE, WATCHER_FILE
from evidence.store.files import remove, unique_name, write_all
from evidence.store.spreading import for_each

REQUEST, REPORT = "request", "report"
_OF_ONE_STEP = frozenset({REQUEST, REPORT, JOURNAL, WATCHER_FILE, FAILURE_FILE})


class Workspace:
    def __init__(self, parent: str) -> None:
        self.root = f"{os.path.realpath(parent)}/{unique_name()}"
        self.home = f"{self.root}/home"
        self._steps = 0
        self._used: str | None = None
        self._spare: str | None = None
        self._mode = 0
        """That of a folder as it was made."""
        self._is_crowded = False
        self._removal: Removal | None = None

    def new_folder(self, inputs: Sequence[str]) -> str:
        """Empty, but perhaps for an empty `in` if some of these paths lie there."""
        self._finish_removal()
        self._is_crowded = len(inputs) >= FEWEST_WORTH_A_PROCESS
        self._steps += 1
        folder, spare, self._spare = f"{self.root}/{self._steps}", self._spare, None
        if spare:
            os.rename(spare, folder)
            if not any(path.startswith("in/") for path in inputs):
                remove(f"{folder}/in")
        else:
            os.makedirs(self.home, exist_ok=True)
            os.mkdir(folder)
            self._mode = os.lstat(folder).st_mode
        self._used = folder
        return folder

    def require_intact(self, folder: str) -> None:
        """Were the folder now a link, the files taken from it would be somebody else's."""
        if not stat.S_ISDIR(os.lstat(folder).st_mode):
            raise StepFailure("it replaced its own folder")

    def write_command(self, command: str) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        script, file = os.fsencode(command) + b"\n", os.open(f"{self.root}/{COMMAND_FILE}", flags, 0o600)
        try:
            write_all(file, script)
            os.ftruncate(file, len(script))
        finally:
            os.close(file)

    def clear(self) -> None:
        """Leave nothing that the next step could find. A crowded folder is gone by the time that it comes."""
        folder, self._used = self._used, None
        if folder is None:
            return
        if self._is_crowded:
            self._removal = Removal(folder)
        with suppress(OSError):
            for name in _OF_ONE_STEP.intersection(os.listdir(self.root)):
                remove(f"{self.root}/{name}")
            if not self._removal and self._empty(self.home) and self._empty(folder, but="in"):
                self._spare = folder
                return
        with suppress(OSError):
            remove(self.home)
            if not self._removal:
                remove(folder)

    def _finish_removal(self) -> None:
        removal, self._removal = self._removal, None
        if removal:
            removal.finish()

    def _empty(self, folder: str, but: str = "") -> bool:
        """False if it is no longer the plain folder that it was made as."""
        if os.lstat(folder).st_mode != self._mode:
            return False
        entries = list(os.scandir(folder))
        for_each(os.unlink, [entry for entry in entries if not entry.is_dir(follow_symlinks=False)])
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and not (entry.name == but and self._empty(entry.path)):
                remove(entry.path)
        return True

    def close(self) -> None:
        self._finish_removal()
        with suppress(OSError):
            remove(self.root)
