"""`--from`: payloads that the evidence lacks, found elsewhere by their digest."""

import os
import stat
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import IO

from evidence.errors import Refused, UsageError
from evidence.reading.payloads import payload_entries
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.names import OUTSIDE
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from evidence.store.hashing import hash_file
from evidence.store.objects import sharded
from evidence.store.spreading import map_by_size


def project_files(run: Run) -> list[Entry]:
    """The entries whose path is one in the project: sources, code and results, as far as they can be read."""
    entries = []
    with suppress(Refused):
        entries += run.sources
        entries += run.results
    return entries


class SuppliedReader:
    """Wraps a run's reader. `supplied` tells which payloads have so far come from outside, and from where."""

    def __init__(self, run: Run, places: Sequence[str]) -> None:
        for place in places:
            if not os.path.exists(place):
                raise UsageError(f"{place} does not exist", "give --from a folder that holds the files")
        self.inner = run.reader
        self.mode, self.left_out = self.inner.mode, self.inner.left_out
        self.supplied: dict[Digest, str] = {}
        self._run, self._places = run, places
        self._hashed: dict[Digest, str] = {}
        self._lock = threading.Lock()

    def members(self) -> Iterable[str]:
        return self.inner.members()

    def attachments(self) -> Iterable[str]:
        return self.inner.attachments()

    def read(self, member: str) -> bytes | None:
        return self.inner.read(member)

    def open_payload(self, digest: Digest) -> IO[bytes] | None:
        if digest not in self.supplied and (file := self.inner.open_payload(digest)):
            return file
        return open(self.supplied[digest], "rb") if self._find([digest]) else None

    def payload_digests(self, digests: Collection[Digest]) -> dict[Digest, Digest]:
        return self.complete(digests, dict(self.inner.payload_digests(digests)))

    def complete(self, digests: Collection[Digest], found: dict[Digest, Digest]) -> dict[Digest, Digest]:
        """Add what lies outside to what the wrapped reader has found."""
        wanted = [d for d in digests if d not in found or (found[d] != d and self._was_edited_in_place(d))]
        known = {digest: self.supplied[digest] for digest in wanted if digest in self.supplied}
        again = map_by_size(hash_file, ((path, self._sizes[digest]) for digest, path in known.items()))
        return (
            found | {digest: digest for digest in self._find(wanted)} | dict(zip(known, again, strict=True))
        )

    def _was_edited_in_place(self, digest: Digest) -> bool:
        """A large source is not snapshotted, so its having changed since is no damage to the store."""
        return isinstance(self.inner, FolderReader) and not os.path.exists(
            sharded(f"{self.inner.store_root}/objects", digest)
        )

    def _find(self, digests: Collection[Digest]) -> list[Digest]:
        """Only files of the right size are hashed, each of them once."""
        with self._lock:
            sizes = {self._sizes[d] for d in digests if d in self._sizes and d not in self._hashed}
            candidates = [(path, size) for size in sorted(sizes) for path in self._unhashed.pop(size, ())]
            for (path, _), digest in zip(candidates, map_by_size(_hash_if_readable, candidates), strict=True):
                self._hashed.setdefault(digest, path)
            self.supplied.update((d, self._hashed[d]) for d in digests if d in self._hashed)
            return [digest for digest in digests if digest in self.supplied]

    def differing(self, absent: Collection[Digest]) -> Iterator[Finding]:
        """Files that stand where an absent source or result belongs, but hold other bytes."""
        by_name = {name: path for name, path, _ in reversed(self._files)}
        for entry in project_files(self._run):
            if entry.sha256 in absent:
                parts = entry.path.split("/")
                names = ("/".join(parts[start:]) for start in range(len(parts)))
                if path := next(
                    (by_name[name] for name in names if self._fits(name, entry.path, by_name)), None
                ):
                    shown = os.fsencode(path).decode(errors="replace")
                    yield Finding("differs", entry.path, f"{shown} does not match its digest {entry.sha256}")

    def _fits(self, name: str, path: str, by_name: Collection[str]) -> bool:
        """A file in another's rightful place, as `a.csv` is to `old/a.csv`, is not a wrong copy."""
        return name in by_name and (name == path or path.startswith(OUTSIDE) or name not in self._recorded)

    @cached_property
    def _recorded(self) -> set[str]:
        return {entry.path for entry in payload_entries(self._run) if entry.node_id is None}

    @cached_property
    def _sizes(self) -> dict[Digest | None, int]:
        return {entry.sha256: entry.size for entry in payload_entries(self._run)}

    @cached_property
    def _files(self) -> list[tuple[str, str, int]]:
        return [file for place in self._places for file in _files_in(place)]

    @cached_property
    def _unhashed(self) -> dict[int, list[str]]:
        by_size = defaultdict(list)
        for _, path, size in self._files:
            by_size[size].append(path)
        return by_size


def _hash_if_readable(path: str) -> Digest:
    try:
        return hash_file(path)
    except OSError:
        return ""


def _files_in(place: str) -> Iterator[tuple[str, str, int]]:
    """Name below `place`, path and size. Links are followed, as data folders are often made of them."""
    pending, seen = [(place, "")], set()
    while pending:
        path, name = pending.pop()
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                yield name[1:] or os.path.basename(path), path, status.st_size
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                children = sorted(os.listdir(path), reverse=True)
                pending += ((os.path.join(path, child), f"{name}/{child}") for child in children)
