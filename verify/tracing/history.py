"""Finding bytes among the outputs and sources of runs."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.checks import check_records
from evidence.reading.flow import part_behind
from evidence.reading.payloads import check_payloads, output_entries, payloads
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
    part: Collection[str] | None
    """The nodes of the run that were verified, if not all."""


def sightings_in(
    run: Run, wanted: Collection[Digest], part: Collection[str] | None
) -> dict[Digest, Sighting]:
    """Among several outputs with the same bytes, one that is a result is taken for the origin."""
    found: dict[Digest, list[Entry]] = defaultdict(list)
    for entry in chain(run.sources, output_entries(run, part)):
        if entry.sha256 and entry.sha256 in wanted:
            found[entry.sha256].append(entry)
    results = {(entry.node_id, entry.origin) for entry in run.results}
    for entries in found.values():
        entries.sort(key=lambda entry: ((entry.node_id, entry.path) not in results, bool(entry.node_id)))
    return {digest: Sighting(run, entries, part) for digest, entries in found.items()}


def makers_of(run: Run, wanted: Collection[Digest]) -> Collection[str] | None:
    """The nodes that made these bytes. None if the run seems to lack them, which takes all to show."""
    with suppress(Refused):
        if isinstance(run.reader, FolderReader) and run.has_nodes:
            named = _Leads(wanted).named_by(run)
            makers = {node_id for node_id in named if node_id is not None}
            makers.update(e.node_id for e in run.results if e.node_id and e.sha256 in wanted)
            if sightings_in(run, wanted, makers):
                return makers
    return None


def search(store: Store, wanted: Collection[Digest], besides: Run) -> dict[Digest, Sighting]:
    """The latest intact run that has each. Raises `Refused` for bytes that only damaged runs name."""
    found: dict[Digest, Sighting] = {}
    damage: dict[Digest, list[Finding]] = {}
    left, leads = set(wanted), _Leads(wanted)
    for other in store.runs.finished(but={besides.id}):
        holders = leads.named_by(other)
        if not (named := left & set(chain.from_iterable(holders.values()))):
            continue
        assert isinstance(other.reader, FolderReader)
        run = Run(MemoReader(other.reader, store), other)
        try:
            found |= _verified_sightings(run, named, [node_id for node_id in holders if node_id is not None])
        except Refused as refusal:
            damage |= dict.fromkeys(named - damage.keys(), refusal.findings)
        if not (left := left - found.keys()):
            break
    if blamed := [finding for digest in sorted(left & damage.keys()) for finding in damage[digest]]:
        fix = "only this damaged run names the file; replace the file with a current result"
        raise Refused(list(dict.fromkeys(blamed)), fix)
    return found


def _verified_sightings(
    past: Run, wanted: Collection[Digest], makers: Collection[str]
) -> dict[Digest, Sighting]:
    """A past run's large sources are not kept in the store, and may have moved on with the project."""
    run = RememberingRun(past.reader, past)  # for the checks only, as any number of runs may be sighted
    part = part_behind(run, makers)
    findings = list(check_records(run, part))
    made = {digest: payload for digest, payload in payloads(run, part).items() if payload.entry.node_id}
    findings += check_payloads(made, run.reader.payload_digests(made))
    if findings:
        raise Refused([Finding(f.code, f"run {run.id}: {f.subject}", f.message) for f in findings])
    found = sightings_in(run, wanted, part) if run.has_nodes else {}
    return {digest: sighting._replace(run=past) for digest, sighting in found.items()}


class _Leads:
    """Tells which runs and nodes are worth verifying. It trusts nothing, and reads what runs share once."""

    def __init__(self, wanted: Collection[Digest]) -> None:
        self._wanted = frozenset(digest.encode() for digest in wanted)
        self._by_record: dict[Digest | None, tuple[Digest, ...]] = {}

    def named_by(self, run: Run) -> dict[str | None, tuple[Digest, ...]]:
        """The wanted digests that each node's outputs hold, if any. None stands for the sources."""
        records: dict[str | None, Digest | None] = {None: run.manifest.files.get(SOURCES)}
        records.update((node_id, node.trace) for node_id, node in run.manifest.nodes.items() if node.trace)
        return {name: found for name, record in records.items() if (found := self._look(run, record, name))}

    def _look(self, run: Run, record: Digest | None, node_id: str | None) -> tuple[Digest, ...]:
        if record not in self._by_record:
            data = run.reader.read(f"{node_folder(node_id)}/{OUTPUTS}" if node_id else SOURCES)
            if data is None:
                return ()
            self._by_record[record] = tuple(
                map(bytes.decode, self._wanted.intersection(_DIGEST.findall(data)))
            )
        return self._by_record[record]
