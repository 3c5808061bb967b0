"""Finds and hashes a plan's sources and code, and keeps the small ones in the store."""

import os
import stat
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from evidence.errors import EvidenceError
from evidence.loading.messages import Loaded
from evidence.records.canonical import Digest, digest_of
from evidence.records.names import media_type_of, split_extension
from evidence.records.node import Entry, Role
from evidence.records.plan import Source
from evidence.store.hashing import map_by_size
from evidence.store.memo import Memo
from evidence.store.store import Store
from evidence.store.trees import is_executable, walk_tree

LARGEST_SNAPSHOT = 32 << 20
"""Bytes. A larger source stays where it is, bar its tiny files, which are as cheap to copy as to point at."""
SNAPSHOT_BUDGET = 1 << 30
"""Bytes, for all of a run's sources together. The smallest come first."""
_TINY = 1 << 14
CODE = "<code>"


class _File(NamedTuple):
    name: str
    path: str
    role: Role
    status: os.stat_result


class Sources:
    def __init__(self, loaded: Loaded, project: str) -> None:
        self.problems: list[str] = []
        """Every source that is missing or unusable, so that all can be reported at once."""
        self.entries: dict[str, list[Entry]] = {}
        """By source id, once `hash` has been called; the project's code is under `CODE`."""
        self.locations: dict[Digest, str] = {}
        """Where the bytes of each are to be read."""
        self._loaded = loaded
        self._project = project
        self._found: list[tuple[Source, list[_File]]] = []
        opened = Source(CODE, "File", "", "file", loaded.opened, [], "")
        for source in (*loaded.plan.sources, opened):
            files: list[_File] = []
            for position, name in enumerate(source.paths):
                try:
                    files += self._files(source, name, is_mate=position > 0)
                except ValueError as error:
                    self.problems.append(f"source {error}")
            self._found.append((source, files))

    def _files(self, source: Source, name: str, *, is_mate: bool) -> Iterator[_File]:
        path = self._loaded.outside.get(name) or f"{self._project}/{name}"
        shown = self._loaded.outside.get(name, name)
        status = _status(path, shown)
        is_folder = stat.S_ISDIR(status.st_mode)
        if source.shape != "any" and is_folder != (source.shape == "folder"):
            advice = "a folder; use Directory" if is_folder else "not a folder; use File or another kind"
            raise ValueError(f"{shown} is {advice}")
        if is_folder:
            yield _File(name, path, "folder", status)
            try:
                for member, status in walk_tree(path):
                    role: Role = "folder" if stat.S_ISDIR(status.st_mode) else "member"
                    yield _File(f"{name}/{member}", f"{path}/{member}", role, status)
            except (ValueError, OSError) as error:
                raise ValueError(f"{shown}: {error}") from None
            return
        yield _File(name, path, "code" if source.id == CODE else "mate" if is_mate else "file", status)
        for suffix in source.companions:
            # `x.bam.bai`, or else `x.bai`
            cut = 0 if os.path.exists(path + suffix) else len(split_extension(os.path.basename(path))[1])
            cut = cut if os.path.exists(path[: len(path) - cut] + suffix) else 0
            place = path[: len(path) - cut] + suffix
            yield _File(name[: len(name) - cut] + suffix, place, "companion", _status(place, shown + suffix))

    def hash(self, memo: Memo) -> None:
        def digest(file: _File) -> Digest | None:
            return None if file.role == "folder" else memo.digest(file.path, file.status)

        sized = ((file, file.status.st_size) for _, files in self._found for file in files)
        digests = iter(map_by_size(digest, sized))
        for source, files in self._found:
            self.entries[source.id] = [_entry(source, file, next(digests)) for file in files]
            for file, entry in zip(files, self.entries[source.id], strict=True):
                if entry.sha256:
                    self.locations[entry.sha256] = file.path
        self._found.clear()
        self.entries[CODE] += [
            Entry(name, "code", digest_of(data), len(data), "File", media_type_of(name), CODE)
            for name, data in self._loaded.code.items()
        ]
        self.entries[CODE].sort(key=lambda entry: entry.path)

    def keep(self, store: Store) -> None:
        """Snapshot what is small, so that this run can be exported after the project has moved on."""
        objects = store.objects
        for data in self._loaded.code.values():
            if not objects.holds(digest := digest_of(data)):
                objects.write(BytesIO(data))
            self.locations[digest] = objects.path(digest)
        sizes = {name: sum([entry.size for entry in entries]) for name, entries in self.entries.items()}
        spent = 0
        for name in sorted(sizes, key=sizes.__getitem__):
            entries, spent = self.entries[name], spent + sizes[name]
            is_small = sizes[name] <= LARGEST_SNAPSHOT and spent <= SNAPSHOT_BUDGET
            for entry in entries:
                if entry.sha256 is None:
                    continue
                if not objects.holds(entry.sha256):
                    if not is_small and entry.size > _TINY:
                        store.note_location(entry.sha256, self.locations[entry.sha256])
                        continue
                    with open(self.locations[entry.sha256], "rb", buffering=0) as file:
                        if objects.write(file) != entry.sha256:
                            store.memo.forget(self.locations[entry.sha256])
                            raise EvidenceError(f"{entry.path} changed while it was being read", "run again")
                self.locations[entry.sha256] = objects.path(entry.sha256)

    def index(self) -> list[Entry]:
        return [entry for entries in self.entries.values() for entry in entries]


def _status(path: str, shown: str) -> os.stat_result:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        raise ValueError(f"{shown} does not exist") from None
    except OSError as error:
        raise ValueError(f"{shown} cannot be read: {error.strerror}") from None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise ValueError(f"{shown} is neither a file nor a folder")
    return status


def _entry(source: Source, file: _File, digest: Digest | None) -> Entry:
    if digest is None:
        return Entry(file.name, "folder", None, 0, source.kind, "inode/directory", source.id)
    media_type = source.media_type if file.role in ("file", "mate") else media_type_of(file.name)
    size, executable = file.status.st_size, is_executable(file.status)
    return Entry(
        file.name, file.role, digest, size, source.kind, media_type, source.id, executable=executable
    )
