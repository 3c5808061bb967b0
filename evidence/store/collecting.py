"""`cache gc`: removes what no kept run reaches. It deletes in the reverse of the order of writing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.cache import CacheManifest
from evidence.records.canonical import Digest, Record, decode
from evidence.records.findings import Finding
from evidence.records.node import OUTPUTS, Index
from evidence.records.run import MANIFEST
from evidence.store import leases
from evidence.store.executions import NodeFolder, execution_name
from evidence.store.files import names_in, remove, retire, size_of, sync_file_system
from evidence.store.objects import sharded, sharded_names
from evidence.store.store import Store


class Collection(Record, frozen=True):
    """What was removed or, in a dry run, would be."""

    dry_run: bool
    deferred: bool = False
    """A run is using the store or its cache, so nothing was touched."""
    runs: list[str] = []
    entries: int = 0
    objects: int = 0
    bytes: int = 0
    closed: list[str] = []
    """Stores that share the cache but may not be read. They could need any entry, so all were kept."""


class _Reach:
    def __init__(self) -> None:
        self.keys: set[str | None] = set()
        self.executions: set[str | None] = set()
        self.objects: set[Digest | None] = set()

    def add_run(self, run: Run) -> None:
        self.objects.update(entry.sha256 for entry in run.sources)
        for node_id in run.recorded():
            node = run.manifest.nodes[node_id]
            self.keys.add(node.key)
            if (name := execution_name(node.trace or "")) not in self.executions:
                self.executions.add(name)
                self.objects.update(entry.sha256 for entry in run.outputs(run.trace(node_id)))

    def add_execution(self, folder: NodeFolder) -> None:
        self.executions.add(execution_name(folder.digest))
        self.objects.update(entry.sha256 for entry in decode(folder.files[OUTPUTS], Index).files)


def collect_garbage(store: Store, keep_last: int | None = None, *, dry_run: bool = False) -> Collection:
    """Remove what no kept run reaches. Without `keep_last`, every finished run is kept."""
    if not os.path.isdir(store.root):
        return Collection(dry_run)
    with store.lease("collect") as scratch:
        if any(leases.holders(root, "write") for root in (store.root, store.cache_root)):
            return Collection(dry_run, deferred=True)
        finished, unfinished, old = _sort_runs(store, keep_last)
        own = _reach_of(store, finished)
        keys, closed = set(own.keys), []
        for sharer in store.sharers():
            try:
                their_finished, their_unfinished, _ = _sort_runs(sharer, None)
                keys |= _reach_of(sharer, their_finished).keys
                unfinished += their_unfinished
            except PermissionError:
                closed.append(sharer.root)

        cached, entries = _Reach() if store.shares_cache else own, []
        for key in sharded_names(store.cache_root):
            folder = _execution_of(store, key)
            if folder and (closed or key in keys or folder.trace.run in unfinished):
                cached.add_execution(folder)
            else:
                entries.append(store.cache.path(key))
        shelves = {store.root: own, **({store.cache_root: cached} if store.shares_cache else {})}
        executions = [
            path for root in shelves for path in _others(f"{root}/executions", shelves[root].executions)
        ]
        objects = [path for root in shelves for path in _others(f"{root}/objects", shelves[root].objects)]
        litter = [
            f"{store.root}/located/{n}" for n in names_in(f"{store.root}/located") if n not in own.objects
        ]
        litter += [
            f"{r}/objects/{name}" for r in shelves for name in names_in(f"{r}/objects") if name[0] == "."
        ]

        runs = [store.runs.path(run_id) for run_id in old]
        freed = sum(map(size_of, (*runs, *entries, *executions, *objects, *litter)))
        if not dry_run:
            for folders, aside in ((runs, scratch.store), (entries, scratch.cache)):
                for path in folders:
                    retire(path, aside)
                sync_file_system(aside)  # what points must be gone for good before what it points at
            for path in (*executions, *objects, *litter):
                remove(path)
        return Collection(dry_run, False, old, len(entries), len(objects), freed, closed)


def _sort_runs(store: Store, keep_last: int | None) -> tuple[list[str], list[str], list[str]]:
    """The finished runs to keep, the unfinished ones to keep, and the rest.

    What a killed run got done is worth keeping until a later run has succeeded, and so has taken it up.
    """
    ids = store.runs.ids()
    finished = [run_id for run_id in ids if os.path.lexists(f"{store.runs.path(run_id)}/{MANIFEST}")]
    success = next((run.id for run in store.runs.finished() if run.manifest.status == "succeeded"), "")
    unfinished = [run_id for run_id in sorted(set(ids) - set(finished)) if run_id > success]
    kept = finished if keep_last is None else finished[max(0, len(finished) - keep_last) :]
    return kept, unfinished, sorted(set(ids) - {*kept, *unfinished})


def _reach_of(store: Store, run_ids: Iterable[str]) -> _Reach:
    reach = _Reach()
    for run_id in run_ids:
        try:
            reach.add_run(store.runs.open(run_id))
        except Refused as refusal:
            findings = [Finding(f.code, f"run {run_id}: {f.subject}", f.message) for f in refusal.findings]
            raise Refused(
                findings,
                f"what it needs is unknown, so nothing was removed; delete {store.runs.path(run_id)}",
            ) from None
    return reach


def _execution_of(store: Store, key: str) -> NodeFolder | None:
    files = store.cache.read(key)
    with suppress(ValueError):
        return store.cache.executions.load(decode((files and files.manifest) or b"", CacheManifest).trace)
    return None


def _others(root: str, reached: set[str | None]) -> Iterator[str]:
    return (sharded(root, name) for name in sharded_names(root) if name not in reached)
