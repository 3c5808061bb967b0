"""A run's payloads as local files, for as long as a step or a comparison needs them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from evidence.reading.run import Run, refuse
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from evidence.store.hashing import hash_file, hash_stream
from verify.compare.outputs import Locate
from verify.opening import place_of
from verify.verification import Verification


class Shelf:
    def __init__(self, run: Run, verification: Verification, folder: str, *, copies_all: bool) -> None:
        """Unless `copies_all`, a payload that is a plain file already is read where it lies."""
        self.present = verification.present
        self.supplied = verification.supplied
        self._run = run
        self._folder = folder
        self._copies_all = copies_all
        self._users: Counter[Digest] = Counter()
        self._copied: set[Digest] = set()
        os.makedirs(folder)

    def reserve(self, entries: Iterable[Entry]) -> None:
        """A copy stays from its first use until every reservation of it is released."""
        self._users.update(entry.sha256 or "" for entry in entries)

    def path(self, entry: Entry) -> str:
        """For staging, which checks the bytes."""
        digest = entry.sha256 or ""
        if not self._copies_all and (path := self._in_place(digest)):
            return path
        if digest not in self._copied:
            with self._open(entry) as source, open(f"{self._folder}/{digest}", "xb") as copy:
                self._require(entry, hash_stream(source, copy.write))
            self._copied.add(digest)
        return f"{self._folder}/{digest}"

    @contextmanager
    def locating(self, made: Mapping[Digest, str]) -> Iterator[Locate]:
        """For comparing: finds bytes among those just `made`, or else here, checked against their digest."""
        paths, taken = dict(made), []

        def locate(entry: Entry) -> str | None:
            digest = entry.sha256 or ""
            if digest in self.present and digest not in paths:
                self.reserve([entry])
                paths[digest] = self.path(entry)
                taken.append(entry)
                if digest not in self._copied:
                    self._require(entry, hash_file(paths[digest]))
            return paths.get(digest)

        yield locate
        self.release(taken)

    def open_checked(self, entry: Entry) -> IO[bytes]:
        with self.locating({}) as locate:
            return open(locate(entry) or "", "rb")

    def release(self, entries: Iterable[Entry]) -> None:
        for digest in (entry.sha256 or "" for entry in entries):
            self._users[digest] -= 1
            if not self._users[digest] and digest in self._copied:
                self._copied.remove(digest)
                os.unlink(f"{self._folder}/{digest}")

    def _open(self, entry: Entry) -> IO[bytes]:
        file = self._run.reader.open_payload(entry.sha256 or "")
        if file is None:
            raise refuse("missing", entry.origin or entry.path, "went missing after it was verified")
        return file

    def _in_place(self, digest: Digest) -> str | None:
        place = place_of(self._run)
        path = self.supplied.get(digest) or (isinstance(place, FolderReader) and place.payload_path(digest))
        return os.path.abspath(path) if path else None

    def _require(self, entry: Entry, found: Digest) -> None:
        if found != entry.sha256:
            raise refuse("altered", entry.origin or entry.path, "changed after it was verified")
