"""Finds and hashes a plan's sources and code."""

import os
import stat

from msgspec.structs import replace

from evidence.loading.messages import Loaded
from evidence.records.canonical import Digest, digest_of
from evidence.records.names import FOLDER_MEDIA_TYPE, media_type_of, split_extension
from evidence.records.node import Entry, Role
from evidence.records.plan import Source
from evidence.store.memo import Memo
from evidence.store.spreading import map_by_size
from evidence.store.trees import is_executable, walk_tree

CODE = "<code>"


class Sources:
    """Making one only looks at the files, so that a missing source is reported before a large one is read."""

    def __init__(self, loaded: Loaded, project: str, memo: Memo) -> None:
        self.problems: list[str] = []
        """Every source that is missing or unusable, so that all can be reported at once."""
        self.entries: dict[str, list[Entry]] = {}
        """By source id; the project's code is under `CODE`. All have digests once `hash` has been called."""
        self.locations: dict[Digest, str] = {}
        """Where the bytes of each are to be read."""
        self._loaded, self._project, self._memo = loaded, project, memo
        self._unhashed: list[tuple[list[Entry], int, str]] = []
        for source in (*loaded.plan.sources, Source(CODE, "File", "", "file", loaded.opened, [], "")):
            self.entries[source.id] = []
            role: Role = "file"
            for name in source.paths:
                try:
                    self._find(source, name, "code" if source.id == CODE else role)
                except ValueError as error:
                    self.problems.append(f"source {error}")
                role = "mate"

    def _find(self, source: Source, name: str, role: Role) -> None:
        outside = self._loaded.outside.get(name)
        path, shown = outside or f"{self._project}/{name}", outside or name
        status = _status(path, shown)
        is_folder = stat.S_ISDIR(status.st_mode)
        if source.shape != "any" and is_folder != (source.shape == "folder"):
            advice = "a folder; use Directory" if is_folder else "not a folder; use File or another kind"
            raise ValueError(f"{shown} is {advice}")
        self._add(source, name, path, role, status)
        if is_folder:
            try:
                for member, status in walk_tree(path):
                    self._add(source, f"{name}/{member}", f"{path}/{member}", "member", status)
            except (ValueError, OSError) as error:
                raise ValueError(f"{shown}: {error}") from None
            return
        for suffix in source.companions:
            cut = _companion_cut(path, suffix)
            place = path.removesuffix(cut) + suffix
            self._add(
                source, name.removesuffix(cut) + suffix, place, "companion", _status(place, shown + suffix)
            )

    def _add(self, source: Source, name: str, path: str, role: Role, status: os.stat_result) -> None:
        entries = self.entries[source.id]
        if stat.S_ISDIR(status.st_mode):
            if role == "companion":
                raise ValueError(f"{name} is a folder, which cannot be a companion")
            entries.append(Entry(name, "folder", None, 0, source.kind, FOLDER_MEDIA_TYPE, source.id))
            return
        if digest := self._memo.remembered(status):
            self.locations[digest] = path
        else:
            self._unhashed.append((entries, len(entries), path))
        media_type = source.media_type if role in ("file", "mate") else media_type_of(name)
        size, executable = status.st_size, is_executable(status)
        entries.append(
            Entry(name, role, digest, size, source.kind, media_type, source.id, executable=executable)
        )

    def hash(self) -> None:
        sized = ((path, entries[position].size) for entries, position, path in self._unhashed)
        digests = map_by_size(self._memo.digest, sized)
        for (entries, position, path), digest in zip(self._unhashed, digests, strict=True):
            entries[position] = replace(entries[position], sha256=digest)
            self.locations[digest] = path
        self._unhashed.clear()
        self.entries[CODE] += [
            Entry(name, "code", digest_of(data), len(data), "File", media_type_of(name), CODE)
            for name, data in self._loaded.code.items()
        ]
        self.entries[CODE].sort(key=lambda entry: entry.path)

    def index(self) -> list[Entry]:
        return [entry for entries in self.entries.values() for entry in entries]


def _companion_cut(path: str, suffix: str) -> str:
    """The extension that the suffix replaces: none for `x.bam.bai`, or else `.bam` for `x.bai`."""
    extension = split_extension(os.path.basename(path))[1]
    replaces = not os.path.exists(path + suffix) and os.path.exists(path.removesuffix(extension) + suffix)
    return extension if replaces else ""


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
