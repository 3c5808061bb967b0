"""Cache entries on disk, with the payloads and executions that they name."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from evidence.records.cache import ENTRY_MANIFEST, META, CacheManifest, CacheMeta
from evidence.records.canonical import Digest, encode
from evidence.records.node import OUTPUTS
from evidence.store.cache_checks import EntryFiles, Failure, Reusable, Unsound, check_entry, check_outputs
from evidence.store.executions import Executions, NodeFolder
from evidence.store.files import publish_folder, read_if_present
from evidence.store.objects import Objects, sharded

_FEWEST_WORTH_A_PROCESS = 200


class Cache:
    """Inside a store it uses the store's objects and executions; shared between stores, it has its own."""

    def __init__(self, root: str, objects: Objects, executions: Executions) -> None:
        self.root = root
        self.objects = objects
        self.executions = executions
        self._checked_ahead: Callable[[Digest], Reusable | None] = lambda key: None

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
        checked = self._checked_ahead(key) or self._check_entry(key)
        return None if checked is None else check_outputs(checked, self.objects.found)

    def _check_entry(self, key: Digest) -> Reusable | Unsound | None:
        files = self.read(key)
        return None if files is None else check_entry(key, files, self.executions.load)

    def _sound_entries(self, keys: Sequence[Digest]) -> dict[Digest, Reusable]:
        return {key: found for key in keys if isinstance(found := self._check_entry(key), Reusable)}

    def check_ahead(self, keys: Sequence[Digest], stack: ExitStack, afterwards: Callable[[], None]) -> None:
        """Prepare the look-ups of these keys: a few now, many in other processes until `stack` closes.

        If there are such processes, one goes on to do `afterwards`.
        """
        with suppress(OSError):
            if len(keys) < _FEWEST_WORTH_A_PROCESS:
                sound = self._sound_entries(keys)
                self._checked_ahead = lambda key: sound.pop(key, None)
                return
            from evidence.store.lookahead import Lookahead  # a small run starts faster without it

            ahead = Lookahead(keys, self._sound_entries, self._chdir_nearby, afterwards)
            self._checked_ahead = stack.enter_context(closing(ahead)).take

    def _chdir_nearby(self) -> None:
        """For a fork, which may change its folder. The system looks up every part of every path anew."""
        parent, name = os.path.split(os.path.realpath(self.executions.root))
        sys.path[:] = map(os.path.abspath, sys.path)  # or modules would be looked for in the cache
        with suppress(OSError):
            os.chdir(parent)
            self.root, self.executions = os.path.relpath(os.path.realpath(self.root)), Executions(name)

    def put(self, folder: NodeFolder, entry: Reusable, scratch: str, *, replace: bool) -> None:
        """Publish an entry whose payloads and execution are already in place."""
        key = folder.trace.key
        meta = CacheMeta(schema="evidence-cache-meta/1", key=key, proof=folder.trace.proof)
        manifest = CacheManifest(
            schema="evidence-cache-manifest/1",
            key=key,
            outputs=[output.path for output in entry.outputs],
            trace=entry.trace,
            dropped=entry.dropped,
        )
        files = {META: encode(meta), ENTRY_MANIFEST: encode(manifest), OUTPUTS: folder.files[OUTPUTS]}
        publish_folder(self.path(key), files, scratch, replace=replace)
