"""The run or bundle that is repeated: opening it, checking it once more afterwards, and adding to it."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import NamedTuple

from evidence.errors import Refused, UsageError
from evidence.reading.outline import Outline, outline_of
from evidence.reading.run import Run
from evidence.records.attachments import Audit, Replay
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.plan import PipelineNotes, Step
from evidence.records.run import RunStatus
from evidence.store.folder_reader import FolderReader
from evidence.store.hashing import hash_file
from evidence.store.runs import attach
from replay.options import ReplayOptions
from verify.opening import open_run, place_of
from verify.remembering import RememberingRun
from verify.verification import examine


class Source(NamedTuple):
    """It holds none of the run's records, so that a large run is not in memory twice when it is checked."""

    ref: str | None
    folder: str | None
    """Of a run in a store; None for a bundle."""
    from_dirs: Sequence[str]
    run: str
    digest: Digest
    graph_fingerprint: Digest
    status: RunStatus
    archive: Digest | None
    """Of the file as it was before it was verified, if one file is all that there is to the source."""

    def harm(self, present: frozenset[Digest]) -> list[Finding]:
        """Open and hash it all again, once steps have run. `present` are the payloads that it had."""
        return [
            Finding(finding.code, finding.subject, f"{finding.message}; this came about while steps ran")
            for finding in self._changes(present)
        ]

    def _changes(self, present: frozenset[Digest]) -> Sequence[Finding]:
        if self.archive and self.archive == _archive_digest(self.ref):
            return []
        try:
            with open_run(self.folder or self.ref, None, self.from_dirs) as again:
                now = examine(again)
        except Refused as refusal:
            return refusal.findings
        except UsageError:
            return [Finding("missing", f"run {self.run}", "is gone")]
        if now.ok and not (now.digest == self.digest and now.present >= present):
            return [Finding("altered", f"run {self.run}", "is no longer what was verified")]
        return now.findings

    def keep_beside(self, record: Replay | Audit) -> bool:
        """Only a run in a store that can be written takes attachments; a bundle is never touched."""
        if self.folder:
            with suppress(OSError):
                attach(self.folder, record)
                return True
        return False


def _archive_digest(ref: str | None) -> Digest | None:
    with suppress(OSError):
        return hash_file(ref) if ref and os.path.isfile(ref) else None
    return None


class _Outlined(RememberingRun):
    """For a run that is verified apart: to repeat its nodes takes only the outline of its plan."""

    @cached_property
    def _outline(self) -> Outline:
        return outline_of(self)

    @cached_property
    def steps(self) -> dict[str, Step]:
        return self._outline.steps

    @property
    def notes(self) -> PipelineNotes:
        return self._outline.notes


def open_source(ref: str | None, options: ReplayOptions, stack: ExitStack) -> tuple[Run, Source]:
    opened = stack.enter_context(open_run(ref, options.store, options.from_dirs))
    place, manifest = place_of(opened), opened.manifest
    folder = place.folder if isinstance(place, FolderReader) else None
    archive = None if options.from_dirs or options.sandbox is False else _archive_digest(ref)
    identity = opened.id, opened.digest, manifest.graph_fingerprint, manifest.status
    source = Source(ref, folder, options.from_dirs, *identity, archive)
    return (RememberingRun if folder else _Outlined)(opened.reader, opened), source
