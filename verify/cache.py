"""Sweeps the cache: `cache verify` and `cache stats`. Neither changes it."""

import os
from contextlib import suppress

from evidence.errors import Refused
from evidence.progress import Progress, silent
from evidence.records.canonical import Digest, Record, decode
from evidence.records.findings import Finding
from evidence.records.node import Entry, Index
from evidence.store.cache_checks import EntryFiles, Reusable, check_entry, check_outputs
from evidence.store.files import size_of
from evidence.store.memo import Found
from evidence.store.objects import sharded_names
from evidence.store.spreading import map_by_size
from evidence.store.store import Store


class CacheVerification(Record, frozen=True):
    ok: bool
    findings: list[Finding]
    """Each with the code `check-N`."""
    entries: int
    dropped: int
    """Entries whose outputs were let go on purpose (`keep=False`)."""
    bytes_hashed: int


class CacheStats(Record, frozen=True):
    runs: int
    entries: int
    objects: int
    object_bytes: int
    record_bytes: int


def verify_cache(
    store: str | None = None, cache_dir: str | None = None, progress: Progress = silent
) -> CacheVerification:
    """Put every entry through the six checks, with every digest computed afresh."""
    cache = _existing(store, cache_dir).cache
    entries = {key: files for key in sharded_names(cache.root) if (files := cache.read(key))}
    sizes = {
        output.sha256: output.size
        for files in entries.values()
        for output in _outputs(files)
        if output.sha256
    }
    total, hashed = sum(sizes.values()), list[int]()

    def look(digest: Digest) -> Found | None:
        found = cache.objects.found(digest)
        hashed.append(sizes[digest] if found else 0)
        if sizes[digest] >> 20:
            progress("hashing stored outputs", sum(hashed), total)
        return found

    found = dict(zip(sizes, map_by_size(look, sizes.items()), strict=True))
    findings, dropped = [], 0
    for key, files in entries.items():
        result = check_outputs(check_entry(key, files, cache.executions.load), found.get)
        if isinstance(result, Reusable):
            dropped += result.dropped
            continue
        subject = " ".join([*{output.node_id or "" for output in _outputs(files)}, f"(entry {key})"])
        findings += [Finding(f"check-{n}", subject, f"check {n}: {message}") for n, message in result]
    return CacheVerification(not findings, findings, len(entries), dropped, sum(hashed))


def cache_stats(store: str | None = None, cache_dir: str | None = None) -> CacheStats:
    """Count what a store and its cache hold."""
    opened = _existing(store, cache_dir)
    cache = opened.cache
    objects = {opened.objects.root, cache.objects.root}
    records = {opened.runs.root, opened.executions.root, cache.executions.root}
    keys = list(sharded_names(cache.root))
    return CacheStats(
        runs=len(opened.runs.ids()),
        entries=len(keys),
        objects=len({name for root in objects for name in sharded_names(root)}),
        object_bytes=sum(map(size_of, objects)),
        record_bytes=sum(map(size_of, [*records, *map(cache.path, keys)])),
    )


def _existing(store: str | None, cache_dir: str | None) -> Store:
    """A mistyped path must not pass as an empty, and therefore flawless, cache."""
    opened = Store.find(store, cache_dir, remember=False)
    folder = opened.cache_root if cache_dir else opened.root
    if not os.path.isdir(folder):
        finding = Finding("missing", folder, "does not exist")
        raise Refused([finding], "run this in a project that has been run, or name its --store")
    return opened


def _outputs(files: EntryFiles) -> list[Entry]:
    with suppress(ValueError):
        return decode(files.outputs or b"", Index).files
    return []
