"""The bytes of two runs' outputs, as local files that have been checked against their digests."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from evidence.errors import Refused
from evidence.reading.payloads import Payload, check_payloads
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from evidence.store.hashing import hash_file, hash_stream


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which of the two runs a refusal is about."""
    try:
        yield
    except Refused as refusal:
        findings = [
            Finding(f.code, f.subject if f.subject == name else f"{name}: {f.subject}", f.message)
            for f in refusal.findings
        ]
        raise Refused(findings, refusal.fix) from None


class Opened:
    """One of the two runs. Bytes that are absent on purpose are None; lost or altered ones are refused."""

    def __init__(self, name: str, run: Run, absences: Mapping[Digest, str | None], scratch: str) -> None:
        self.run = run
        self._name, self._reader, self._scratch = name, run.reader, scratch
        self._absences = absences
        self._in_store: dict[Digest, str] = {}
        self._copied: dict[Digest, str] = {}

    def check(self, entries: Sequence[Entry]) -> None:
        wanted = {entry.sha256: entry for entry in entries if entry.sha256}
        with blaming(self._name):
            self._require(wanted, self._reader.payload_digests(wanted))

    def locate(self, entry: Entry) -> str | None:
        digest = entry.sha256 or ""
        if digest not in self._absences:
            return None
        if digest not in self._in_store and digest not in self._copied:
            with blaming(self._name):
                found = self._fetch(digest)
                self._require({digest: entry}, {digest: found} if found else {})
        return self._in_store.get(digest) or self._copied.get(digest)

    def release(self) -> None:
        """Delete the copies taken out of a bundle, so that only one node's are on disk at a time."""
        while self._copied:
            os.remove(self._copied.popitem()[1])

    def _fetch(self, digest: Digest) -> Digest | None:
        if isinstance(self._reader, FolderReader):
            if path := self._reader.payload_path(digest):
                self._in_store[digest] = path
            return hash_file(path) if path else None
        if (source := self._reader.open_payload(digest)) is None:
            return None
        self._copied[digest] = os.path.join(self._scratch, digest)
        with source, open(self._copied[digest], "wb") as copy:
            return hash_stream(source, copy.write)

    def _require(self, wanted: Mapping[Digest, Entry], found: Mapping[Digest, Digest]) -> None:
        expected = {digest: Payload(entry, self._absences[digest]) for digest, entry in wanted.items()}
        if findings := list(check_payloads(expected, found)):
            raise Refused(findings)
