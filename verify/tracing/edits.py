"""Whether a project's files are still those that a run read. No code is loaded to find out."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from evidence.reading.run import Run
from evidence.records.names import OUTSIDE
from evidence.records.node import Entry
from evidence.records.run import IMPORTED
from evidence.store.folder_reader import FolderReader
from evidence.store.memo import Memo
from evidence.store.store import STORE_NAME
from evidence.store.trees import is_executable, walk_tree


def project_of(run: Run) -> str | None:
    """The folder in which the run's pipeline lies, as far as that can be told."""
    if not isinstance(run.reader, FolderReader):
        return None
    above, name = os.path.split(run.reader.store_root)
    if name == STORE_NAME and run.reader.read(IMPORTED) is None:
        return above
    folder = above if name == STORE_NAME else os.getcwd()
    return folder if os.path.isfile(os.path.join(folder, run.notes.file)) else None


class Edits:
    def __init__(self, run: Run, project: str, memo: Memo) -> None:
        self._run, self._project, self._memo = run, project, memo
        self._found: dict[str | None, list[str]] = {}

    @cached_property
    def _entries(self) -> dict[str | None, list[Entry]]:
        """By source id; None stands for the code."""
        entries: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in self._run.sources:
            if not entry.path.startswith(OUTSIDE):
                entries[None if entry.role == "code" else entry.port].append(entry)
        return entries

    def since(self, source_ids: Collection[str]) -> list[str]:
        """A phrase for each edit to these sources or to any code, which may change how they are used."""
        for name in {None, *source_ids} - self._found.keys():
            self._found[name] = list(self._compare(self._entries.get(name, [])))
        return list(dict.fromkeys(edit for name in (None, *source_ids) for edit in self._found[name]))

    def _compare(self, entries: list[Entry]) -> Iterator[str]:
        for entry in entries:
            path = os.path.join(self._project, entry.path)
            if not (os.path.isfile(path) if entry.sha256 else os.path.isdir(path)):
                yield f"{entry.path} was removed"
            elif entry.sha256 and self._memo.digest(path) != entry.sha256:
                yield f"{entry.path} was edited"
            elif _has_other_mode(entry, path):
                yield f"{entry.path} is {'no longer' if entry.executable else 'now'} executable"
        if entries and entries[0].role == "folder":
            yield from self._added(entries[0].path, {entry.path for entry in entries})

    def _added(self, folder: str, known: Collection[str]) -> Iterator[str]:
        try:
            for member, _ in walk_tree(os.path.join(self._project, folder)):
                if f"{folder}/{member}" not in known:
                    yield f"{folder}/{member} was added"
        except (ValueError, OSError):
            yield f"{folder} can no longer be read"


def _has_other_mode(entry: Entry, path: str) -> bool:
    """A source file's executable bit is in the keys of the nodes that take it. Windows has no such bit."""
    is_keyed = entry.role not in ("code", "folder") and os.name == "posix"
    return is_keyed and is_executable(os.stat(path)) != entry.executable
