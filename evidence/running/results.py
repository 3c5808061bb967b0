"""Copies what the pipeline returned into the project, without ever losing a file of the user's."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from evidence.errors import EvidenceError, Refused
from evidence.records.canonical import Digest
from evidence.records.names import split_extension
from evidence.records.node import Entry
from evidence.running.leftovers import Leftover
from evidence.store import leases
from evidence.store.files import is_temporary, names_in, remove, temporary_sibling
from evidence.store.hashing import hash_stream
from evidence.store.store import Store
from evidence.store.trees import is_executable
from evidence.wording import listing


class Delivery:
    """A file is replaced only if it is exactly what some run put there, and the store still has it."""

    def __init__(self, project: str, store: Store, sources: Mapping[Digest, str], run_id: str) -> None:
        self.notices: list[str] = []
        self._project = project
        self._store = store
        self._sources = sources
        self._runs_read = {run_id}
        self._delivered: set[tuple[str, Digest | None]] = set()

    def deliver(self, entries: Sequence[Entry]) -> None:
        paths, folders = {entry.path for entry in entries}, {""}
        for entry in entries:
            self._make_folder(entry.path if entry.role == "folder" else os.path.dirname(entry.path), folders)
            if entry.role == "folder":
                self._prune(entry.path, paths)
            elif self._digest_at(entry.path) != entry.sha256:
                self._copy(entry)
            elif entry.executable and not is_executable(status := os.stat(self._place(entry.path))):
                os.chmod(self._place(entry.path), status.st_mode | 0o111)
        self._sweep({os.path.dirname(entry.path) for entry in entries if entry.sha256})

    def withdraw(self, leftovers: Sequence[Leftover]) -> None:
        """Earlier results must not pass for this run's. Only what would mislead, and is stored, goes."""
        removed, left = [], []
        for path, is_superseded in leftovers:
            if is_superseded and self._is_ours(path):
                remove(self._place(path))
                removed.append(path)
            elif os.path.isfile(self._place(path)):
                left.append(path)
        if removed:
            self.notices.append(f"removed, since only an earlier run gave them: {listing(removed)}")
        if left:
            self.notices.append(f"left in place, but not results of this run: {listing(left)}")

    def _sweep(self, folders: set[str]) -> None:
        """Remove the half-made copies that a killed run left, unless a live one may be writing them."""
        places = [self._place(folder) for folder in folders]
        litter = [f"{place}/{name}" for place in places for name in names_in(place) if is_temporary(name)]
        if litter and len(leases.holders(self._store.root, "write")) == 1:
            for path in filter(os.path.isfile, litter):
                remove(path)

    def _place(self, path: str) -> str:
        return f"{self._project}/{path}"

    def _digest_at(self, path: str) -> Digest | None:
        return self._store.memo.digest(self._place(path)) if os.path.isfile(self._place(path)) else None

    def _make_folder(self, path: str, made: set[str]) -> None:
        if path not in made and not os.path.isdir(self._place(path)):
            self._make_folder(os.path.dirname(path), made)
            self._clear(path)
            os.makedirs(self._place(path), exist_ok=True)
        made.add(path)

    def _prune(self, folder: str, wanted: set[str]) -> None:
        """Files that an earlier run left in a folder result are not part of this one."""
        for name in sorted(os.listdir(self._place(folder))):
            path = f"{folder}/{name}"
            if path in wanted or os.path.islink(self._place(path)):
                continue
            if os.path.isdir(self._place(path)) and self._was_delivered(path, None):
                self._prune(path, wanted)
                with suppress(OSError):
                    os.rmdir(self._place(path))
            elif self._is_ours(path):
                remove(self._place(path))

    def _copy(self, entry: Entry) -> None:
        digest = entry.sha256 or ""
        origin = self._store.objects.path(digest) if entry.node_id else self._sources[digest]
        with temporary_sibling(self._place(entry.path)) as temporary:
            descriptor = os.open(
                temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if entry.executable else 0o666
            )
            with open(descriptor, "wb") as copy, open(origin, "rb", buffering=0) as source:
                is_intact = hash_stream(source, copy.write) == digest
            if not is_intact:
                self._store.memo.forget(origin)
                raise EvidenceError(
                    f"the stored bytes of {entry.path} are corrupt", "run again, to make them anew"
                )
            if not self._is_ours(entry.path):
                self._set_aside(entry.path)
            os.replace(temporary, self._place(entry.path))

    def _clear(self, path: str) -> None:
        if self._is_ours(path):
            remove(self._place(path))
        else:
            self._set_aside(path)

    def _set_aside(self, path: str) -> None:
        place = self._place(path)
        if not os.path.lexists(place):
            return
        stem, extension = split_extension(path)
        aside = f"{stem}.edited-{time.strftime('%Y%m%d-%H%M%S')}"
        while os.path.lexists(self._place(aside + extension)):
            aside += "_"
        os.rename(place, self._place(aside + extension))
        self.notices.append(f"{path} was not as a run had left it, so it is kept as {aside}{extension}")

    def _is_ours(self, path: str) -> bool:
        digest = None if os.path.islink(self._place(path)) else self._digest_at(path)
        return digest is not None and self._was_delivered(path, digest) and self._store.objects.holds(digest)

    def _was_delivered(self, path: str, digest: Digest | None) -> bool:
        """The runs are listed anew each time, since another may have ended and delivered meanwhile."""
        unread = self._store.runs.finished(but=self._runs_read)
        while (path, digest) not in self._delivered and (run := next(unread, None)):
            self._runs_read.add(run.id)
            with suppress(Refused):
                self._delivered.update((entry.path, entry.sha256) for entry in run.results)
        return (path, digest) in self._delivered
