"""How a file stands against one verified run: the one place that says `current` or `stale`."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from evidence import wording
from evidence.reading.flow import Flow
from evidence.reading.run import Run, refuse
from evidence.records.canonical import Digest, Record, digest_of
from evidence.records.node import Entry
from evidence.store.hashing import hash_file, hash_stream
from verify.compare import compare_files
from verify.diff.causes import Causes
from verify.diff.report import Change
from verify.intact import MemoReader, require_nodes
from verify.remembering import RememberingRun
from verify.tracing.edits import Edits, project_of
from verify.tracing.history import Sighting, search, sightings_in

Status = Literal["current", "stale", "unconfirmed", "unknown"]
"""`unconfirmed`: it came from a run, but only a new run can tell whether it is current."""

LARGEST_TEXT = 16 << 20
"""Bytes. A text file up to this size is also recognised with other line ends or a byte-order mark."""
LARGEST_COMPARED = 256 << 20
"""Bytes. Up to this size, a file that differs from the current one is compared by its format's rule."""


class Standing(Record, frozen=True, kw_only=True):
    status: Status
    sha256: Digest
    run: str | None = None
    """The latest run that has these bytes."""
    made_in: str | None = None
    """The run that executed the node."""
    node: str | None = None
    """Null for a source."""
    path: str | None = None
    """What that run calls the file."""
    replacement: str | None = None
    """The result that has taken a stale file's place."""
    changes: list[Change] = []
    """What differs, in the nodes that led to a stale file, between its run and the reference."""
    remarks: list[str] = []


class Candidate(NamedTuple):
    name: str
    path: str
    """Where its bytes can be read."""
    forms: Sequence[Digest] = ()
    """As `forms_of` gives them, if they are known already."""


class Judged(NamedTuple):
    standing: Standing
    sighting: Sighting | None


class Judge:
    def __init__(self, run: RememberingRun, *, is_latest: bool, part: Collection[str] | None = None) -> None:
        """Only the latest run answers for the project's files as they are now.

        If only a `part` of the run was verified, it must hold the makers of every file to be judged.
        """
        require_nodes(run)
        self.run, self._part = run, part
        reader = run.reader
        self._store = reader.store if isinstance(reader, MemoReader) else None
        project = project_of(run) if is_latest else None
        self._edits = Edits(run, project, self._store.memo) if project and self._store else None
        self.flow = cache(Flow)
        self._lineage = cache(lambda run, node_id: self.flow(run).lineage(node_id))
        self._since = cache(lambda old: Causes(old, run))

    @property
    def looks_at_project(self) -> bool:
        return self._edits is not None

    def judge(self, candidates: Sequence[Candidate]) -> list[Judged]:
        forms = [candidate.forms or forms_of(candidate.path) for candidate in candidates]
        found = sightings_in(self.run, {digest for each in forms for digest in each}, self._part)
        unseen = {digest for each in forms if not found.keys() & each for digest in each}
        if unseen and self._store:
            self.run.forget()
            found |= search(self._store, unseen, self.run)
        judged = []
        for candidate, (digest, *others) in zip(candidates, forms, strict=True):
            matched = next((form for form in (digest, *others) if form in found), digest)
            remarks = ["its line ends or byte-order mark were changed"] if matched != digest else []
            judged.append(self._judge(candidate, digest, found.get(matched), remarks))
        return judged

    def _judge(self, file: Candidate, digest: Digest, seen: Sighting | None, remarks: list[str]) -> Judged:
        if seen and seen.run is self.run:
            return Judged(self._present(digest, seen.entries[0], remarks), seen)
        successor = self._successor(seen) if seen else self._namesake(file.name)
        if successor and (rule := self._equal_under(file, successor)):
            remarks = [f"not the same bytes, but equal under the {rule} rule"]
            return Judged(
                self._present(digest, successor, remarks), Sighting(self.run, [successor], self._part)
            )
        if seen:
            return Judged(self._superseded(digest, seen, successor, remarks), seen)
        if successor:
            remarks = [f"has the name of {_known_as(self.run, successor)}, but other content"]
        elif namesakes := self._results_named(file.name):
            remarks = [f"has the name of {len(namesakes)} results, but the content of none"]
        if self._store and os.path.exists(self._store.objects.path(digest)):
            remarks.append("the store holds these bytes, but no finished and readable run names them")
            return Judged(Standing(status="unconfirmed", sha256=digest, remarks=remarks), None)
        return Judged(Standing(status="unknown", sha256=digest, remarks=remarks), None)

    def _present(self, digest: Digest, entry: Entry, remarks: list[str]) -> Standing:
        edits = self._edits.since(self._source_ids(entry)) if self._edits else []
        if edits:
            remarks = [*remarks, f"since the latest run, {wording.listing(edits, 4)}"]
        return _standing("unconfirmed" if edits else "current", digest, self.run, entry, remarks)

    def _source_ids(self, entry: Entry) -> list[str]:
        if entry.node_id is None:
            return [entry.port]
        flow, lineage = self.flow(self.run), self._lineage(self.run, entry.node_id)
        return list(dict.fromkeys(source for node_id in lineage for source in flow.upstream(node_id).sources))

    def _superseded(
        self, digest: Digest, seen: Sighting, successor: Entry | None, remarks: list[str]
    ) -> Standing:
        old, entry, run = seen.run, seen.entries[0], self.run
        if old.id > run.id:
            remarks = [*remarks, f"that run is later than run {run.id}"]
        now = run.manifest.nodes.get(entry.node_id or "")
        if successor is None and entry.node_id and self._is_cut_short(entry.node_id):
            fate = {"failed": "failed", "skipped": f"was skipped ({now.reason})"}[now.status] if now else ""
            remark = f"in run {run.id}, {entry.node_id} {fate or 'was not reached'}"
            return _standing("unconfirmed", digest, old, entry, [*remarks, remark])
        if successor is None:
            return _standing("stale", digest, old, entry, [*remarks, f"run {run.id} has no such file"])
        found: list[Change] = []
        if entry.node_id and successor.node_id:
            found, rewiring = self._causes(old, entry.node_id, successor.node_id)
            remarks = remarks + rewiring
            if not found and not rewiring:
                remarks.append("no ingredient changed, so a step does not repeat; try `evidence audit`")
        return _standing("stale", digest, old, entry, remarks, _known_as(run, successor), found)

    def _is_cut_short(self, node_id: str) -> bool:
        """Whether a node is absent because the run did not get to it, and not because the plan dropped it."""
        if node := self.run.manifest.nodes.get(node_id):
            return node.status in ("failed", "skipped")
        return self.run.manifest.status != "succeeded" and bool(self.flow(self.run).planned_as(node_id))

    def _causes(self, old: Run, was: str, now: str) -> tuple[list[Change], list[str]]:
        before, after = set(self._lineage(old, was)), set(self._lineage(self.run, now))
        found = self._since(old).changes(among=before & after)
        moves = {"now also comes from": after - before, "no longer comes from": before - after}
        return found, [f"it {how} {wording.listing(sorted(ids), 4)}" for how, ids in moves.items() if ids]

    def _successor(self, seen: Sighting) -> Entry | None:
        """What the reference has in the place of an older run's file."""
        entry = seen.entries[0]
        if result := self._results.get(_known_as(seen.run, entry)):
            return self._origin(result.node_id, result.origin)
        return self._origin(entry.node_id, entry.path)

    def _results_named(self, name: str) -> list[Entry]:
        return self._results_by_name.get(os.path.basename(name), [])

    def _namesake(self, name: str) -> Entry | None:
        same = self._results_named(name)
        return self._origin(same[0].node_id, same[0].origin) if len(same) == 1 else None

    @cached_property
    def _results(self) -> dict[str, Entry]:
        return {entry.path: entry for entry in self.run.results if entry.sha256}

    @cached_property
    def _results_by_name(self) -> dict[str, list[Entry]]:
        by_name = defaultdict(list)
        for path, entry in self._results.items():
            by_name[posixpath.basename(path)].append(entry)
        return by_name

    def _origin(self, node_id: str | None, path: str | None) -> Entry | None:
        run = self.run
        node = run.manifest.nodes.get(node_id or "")
        made = run.outputs(run.trace(node_id)) if node_id and node and node.trace else []
        return next((e for e in (made if node_id else run.sources) if e.path == path and e.sha256), None)

    def _equal_under(self, file: Candidate, entry: Entry) -> str | None:
        """Only a format's own rule counts: a tolerance would pass a table whose numbers have moved."""
        if max(entry.size, os.path.getsize(file.path)) > LARGEST_COMPARED:
            return None
        if (payload := self.run.reader.open_payload(entry.sha256 or "")) is None:
            return None
        with payload, TemporaryDirectory(prefix="evidence-") as scratch:
            with open(os.path.join(scratch, "current"), "wb") as copy:
                if hash_stream(payload, copy.write) != entry.sha256:
                    raise refuse("altered", entry.path, "does not match its recorded digest")
            verdict = compare_files(copy.name, file.path, name=posixpath.basename(entry.path))
        return verdict.rule if verdict.verdict == "equal" else None


def forms_of(path: str) -> list[Digest]:
    """Its digest and, for text, the digests that it had before git or an editor changed its line ends."""
    if os.path.getsize(path) > LARGEST_TEXT:
        return [hash_file(path)]
    with open(path, "rb") as file:
        data = file.read()
    if b"\0" in data:
        return [digest_of(data)]
    plain = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return list(dict.fromkeys(map(digest_of, (data, plain, plain.replace(b"\n", b"\r\n")))))


def _known_as(run: Run, entry: Entry) -> str:
    places = (e.path for e in run.results if (e.node_id, e.origin) == (entry.node_id, entry.path))
    return next(places, entry.path)


def _standing(
    status: Status,
    digest: Digest,
    run: Run,
    entry: Entry,
    remarks: list[str],
    replacement: str | None = None,
    found: Sequence[Change] = (),
) -> Standing:
    return Standing(
        status=status,
        sha256=digest,
        run=run.id,
        made_in=run.trace(entry.node_id).run if entry.node_id else None,
        node=entry.node_id,
        path=_known_as(run, entry),
        replacement=replacement,
        changes=list(found),
        remarks=remarks,
    )
