"""Keeps code and small sources in the store, so that a run can be exported after the project has moved on."""

from collections.abc import Iterable
from io import BytesIO

from evidence.errors import EvidenceError
from evidence.planning.sources import Sources
from evidence.records.canonical import digest_of
from evidence.store.store import Store

LARGEST_SNAPSHOT = 32 << 20
"""Bytes. A larger source stays where it is, bar its tiny files, which are as cheap to copy as to point at."""
SNAPSHOT_BUDGET = 1 << 30
"""Bytes, for all of a run's sources together. The smallest come first."""
_TINY = 1 << 14


def take_snapshots(sources: Sources, code: Iterable[bytes], store: Store) -> None:
    """Each that is kept is from now on read from the store."""
    objects, locations = store.objects, sources.locations
    for data in code:
        if not objects.holds(digest_of(data)):
            objects.write(BytesIO(data))
    sizes = {name: sum([entry.size for entry in entries]) for name, entries in sources.entries.items()}
    spent = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        spent += sizes[name]
        is_small = sizes[name] <= LARGEST_SNAPSHOT and spent <= SNAPSHOT_BUDGET
        for entry in sources.entries[name]:
            if entry.sha256 is None:
                continue
            if not objects.holds(entry.sha256):
                if not is_small and entry.size > _TINY:
                    store.note_location(entry.sha256, locations[entry.sha256])
                    continue
                with open(locations[entry.sha256], "rb", buffering=0) as file:
                    if objects.write(file) != entry.sha256:
                        store.memo.forget(locations[entry.sha256])
                        raise EvidenceError(f"{entry.path} changed while it was being read", "run again")
            locations[entry.sha256] = objects.path(entry.sha256)
