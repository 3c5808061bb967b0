"""Keeps code and small sources in the store, so that a run can be exported after the project has moved on."""

from collections.abc import Iterable, Iterator

from evidence.errors import EvidenceError
from evidence.planning.sources import Sources
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.store.files import read_if_present
from evidence.store.objects import TINY, Objects
from evidence.store.spreading import for_each
from evidence.store.store import Store

LARGEST_SNAPSHOT = 32 << 20
"""Bytes. A larger source stays where it is, bar its tiny files, which are as cheap to copy as to point at."""
SNAPSHOT_BUDGET = 1 << 30
"""Bytes, for all of a run's sources together. The smallest come first."""


def take_snapshots(sources: Sources, code: Iterable[bytes], store: Store) -> None:
    """Each that is kept is from now on read from the store."""
    objects, locations = store.objects, sources.locations
    for data in code:
        digest = objects.put(data)
        locations[digest] = objects.path(digest)
    absent = set()
    for digest in locations:
        if objects.holds(digest):
            locations[digest] = objects.path(digest)
        else:
            absent.add(digest)
    wanted: dict[Digest, Entry] = {}
    for digest, entry, is_small in _by_size(sources) if absent else ():
        if digest not in absent:
            continue
        if is_small or entry.size <= TINY:
            wanted[digest] = entry
        elif digest not in wanted:
            store.note_location(digest, locations[digest])

    def copy(digest: Digest) -> None:
        if _store(locations[digest], wanted[digest].size, objects) != digest:
            store.memo.forget(locations[digest])
            raise EvidenceError(f"{wanted[digest].path} changed while it was being read", "run again")
        locations[digest] = objects.path(digest)

    for_each(copy, list(wanted))


def _store(path: str, size: int, objects: Objects) -> Digest:
    if size <= TINY and (data := read_if_present(path)) is not None:
        return objects.put(data)
    with open(path, "rb", buffering=0) as file:
        return objects.write(file)


def _by_size(sources: Sources) -> Iterator[tuple[Digest, Entry, bool]]:
    """Each file, smallest source first, and whether its source is within the limits."""
    sizes = {name: sum([entry.size for entry in entries]) for name, entries in sources.entries.items()}
    spent = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        spent += sizes[name]
        is_small = sizes[name] <= LARGEST_SNAPSHOT and spent <= SNAPSHOT_BUDGET
        for entry in sources.entries[name]:
            if entry.sha256:
                yield entry.sha256, entry, is_small
