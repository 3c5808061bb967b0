"""Cache entries on disk, with the payloads and executions that they name."""

import os

from evidence.records.cache import ENTRY_MANIFEST, META, CacheManifest, CacheMeta
from evidence.records.canonical import Digest, encode
from evidence.records.node import OUTPUTS
from evidence.store.cache_checks import EntryFiles, Failure, Reusable, check_entry
from evidence.store.executions import Executions
from evidence.store.files import publish_folder, read_if_present
from evidence.store.objects import Objects, sharded


class Cache:
    """Inside a store it uses the store's objects and executions; shared between stores, it has its own."""

    def __init__(self, root: str, objects: Objects, executions: Executions) -> None:
        self.root = root
        self.objects = objects
        self.executions = executions
        self._ahead: dict[Digest, Reusable] = {}

    def path(self, key: Digest) -> str:
        return sharded(self.root, key)

    def read(self, key: Digest) -> EntryFiles | None:
        folder = self.path(key)
        meta = read_if_present(f"{folder}/{META}")
        if meta is None and not os.path.lexists(folder):
            return None
        return EntryFiles(
            meta, read_if_present(f"{folder}/{ENTRY_MANIFEST}"), read_if_present(f"{folder}/{OUTPUTS}")
        )

    def look_up(self, key: Digest) -> Reusable | list[Failure] | None:
        """The verified entry, the checks that refuse it, or None if there is none."""
        if checked := self._ahead.pop(key, None):
            return checked
        files = self.read(key)
        return None if files is None else check_entry(key, files, self.objects.found, self.executions.load)

    def check_ahead(self, key: Digest) -> None:
        """Do now the work of the next `look_up` of this key."""
        if isinstance(found := self.look_up(key), Reusable):
            self._ahead[key] = found

    def put(self, entry: Reusable, scratch: str, *, replace: bool) -> None:
        """Publish an entry whose payloads and execution are already in place."""
        trace = entry.folder.trace
        meta = CacheMeta(schema="evidence-cache-meta/1", key=trace.key, proof=trace.proof)
        manifest = CacheManifest(
            schema="evidence-cache-manifest/1",
            key=trace.key,
            outputs=[output.path for output in entry.outputs],
            trace=entry.folder.digest,
            dropped=entry.dropped,
        )
        files = {META: encode(meta), ENTRY_MANIFEST: encode(manifest), OUTPUTS: entry.folder.files[OUTPUTS]}
        publish_folder(self.path(trace.key), files, scratch, replace=replace)
