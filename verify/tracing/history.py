"""Finding bytes among the outputs and sources of runs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.checks import check_records
from evidence.reading.payloads import check_payloads, payload_entries, payloads
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.node import OUTPUTS, Entry
from evidence.records.run import SOURCES, node_folder
from evidence.store.folder_reader import FolderReader
from evidence.store.store import Store
from verify.intact import MemoReader
from verify.remembering import RememberingRun

_DIGEST = re.compile(rb'"sha256":"([0-9a-f]{64})"')


class Sighting(NamedTuple):
    run: Run
    entries: list[Entry]
    """All that have these bytes, the likeliest origin first."""


def sightings_in(run: Run, wanted: Collection[Digest]) -> dict[Digest, Sighting]:
    """Among several outputs with the same bytes, one that is a result is taken for the origin."""
    found: dict[Digest, list[Entry]] = defaultdict(list)
    for entry in payload_entries(run):
        if entry.sha256 and entry.sha256 in wanted:
            found[entry.sha256].append(entry)
    results = {(entry.node_id, entry.origin) for entry in run.results}
    for entries in found.values():
        entries.sort(key=lambda entry: ((entry.node_id, entry.path) not in results, bool(entry.node_id)))
    return {digest: Sighting(run, entries) for digest, entries in found.items()}


def search(store: Store, wanted: Collection[Digest], besides: Run) -> dict[Digest, Sighting]:
    """The latest intact run that has each. Raises `Refused` for bytes that only damaged runs name."""
    found: dict[Digest, Sighting] = {}
    damage: dict[Digest, list[Finding]] = {}
    left, leads = set(wanted), _Leads(wanted)
    for other in store.runs.finished() if left else ():
        if other.id == besides.id or not (named := leads.named_by(other) & left):
            continue
        assert isinstance(other.reader, FolderReader)
        run = RememberingRun(MemoReader(other.reader, store.memo))
        if findings := [Finding(f.code, f"run {run.id}: {f.subject}", f.message) for f in _damage(run)]:
            damage |= dict.fromkeys(named - damage.keys(), findings)
        elif run.reader.mode != "without-artifacts":
            found |= sightings_in(run, named)
        if not (left := left - found.keys()):
            break
    if blamed := [finding for digest in sorted(left & damage.keys()) for finding in damage[digest]]:
        fix = "only this damaged run names the file; replace the file with a current result"
        raise Refused(list(dict.fromkeys(blamed)), fix)
    return found


def _damage(run: Run) -> Iterator[Finding]:
    """A past run's large sources are not kept in the store, and may have moved on with the project."""
    yield from check_records(run)
    made = {digest: payload for digest, payload in payloads(run).items() if payload.entry.node_id}
    yield from check_payloads(made, run.reader.payload_digests(made))


class _Leads:
    """Tells which runs are worth verifying. It trusts nothing, and reads what runs share only once."""

    def __init__(self, wanted: Collection[Digest]) -> None:
        self._wanted = frozenset(digest.encode() for digest in wanted)
        self._by_record: dict[Digest | None, frozenset[bytes]] = {}

    def named_by(self, run: Run) -> set[Digest]:
        named = set(self._look(run, run.manifest.files.get(SOURCES), None))
        for node_id, node in run.manifest.nodes.items():
            if node.trace:
                named |= self._look(run, node.trace, node_id)
        return {digest.decode() for digest in named}

    def _look(self, run: Run, record: Digest | None, node_id: str | None) -> frozenset[bytes]:
        if record not in self._by_record:
            data = run.reader.read(f"{node_folder(node_id)}/{OUTPUTS}" if node_id else SOURCES)
            if data is None:
                return frozenset()
            self._by_record[record] = self._wanted.intersection(_DIGEST.findall(data))
        return self._by_record[record]
