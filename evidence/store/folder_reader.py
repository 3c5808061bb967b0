"""A run in its store, as a `Reader`."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from io import FileIO
from typing import IO

from evidence.reading.run import parse
from evidence.records.canonical import Digest
from evidence.records.run import ATTACHMENTS, IMPORTED, Imported, Mode
from evidence.store.files import READ_WITHOUT_WAITING, names_in, read_if_present
from evidence.store.hashing import hash_file
from evidence.store.objects import sharded
from evidence.store.spreading import map_by_size

LITTER = (".tmp-", ".DS_Store", ".nfs")
_DEEPEST_MEMBER = 4


class FolderReader:
    def __init__(self, folder: str, store_root: str) -> None:
        self.folder = folder
        self.store_root = store_root
        data = self.read(IMPORTED)
        imported = None if data is None else parse(data, Imported, IMPORTED)
        self.mode: Mode = imported.mode if imported else "with-files"
        self.left_out: Mapping[Digest, str] = imported.left_out if imported else {}
        self.payload_sizes: dict[Digest, int] = {}
        """Of those that have been located, as they were then."""

    def members(self) -> Iterator[str]:
        prefixes = [""]
        while prefixes:
            prefix = prefixes.pop()
            for entry in list(os.scandir(f"{self.folder}/{prefix}")):
                member = prefix + entry.name
                if entry.name.startswith(LITTER) or f"{member}/" == ATTACHMENTS:
                    continue
                if entry.is_dir() and prefix.count("/") < _DEEPEST_MEMBER:
                    prefixes.append(f"{member}/")
                elif member != IMPORTED and (not entry.is_symlink() or os.path.exists(entry)):
                    yield member

    def attachments(self) -> list[str]:
        names = names_in(f"{self.folder}/{ATTACHMENTS}")
        return [ATTACHMENTS + name for name in names if not name.startswith(LITTER)]

    def read(self, member: str) -> bytes | None:
        return read_if_present(f"{self.folder}/{member}")

    def payload_path(self, digest: Digest) -> str | None:
        found = self.locate(digest)
        return found[0] if found else None

    def locate(self, digest: Digest) -> tuple[str, os.stat_result] | None:
        """Its object or, for a source too large to snapshot, the place where it was last seen."""
        for path in self._places(digest):
            try:
                status = os.stat(path)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode):
                self.payload_sizes[digest] = status.st_size
                return path, status
        return None

    def open_payload(self, digest: Digest) -> IO[bytes] | None:
        for path in self._places(digest):
            try:
                descriptor = os.open(path, READ_WITHOUT_WAITING)
            except OSError:
                if os.path.isfile(path):
                    raise
                continue
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return FileIO(descriptor)
            os.close(descriptor)
        return None

    def _places(self, digest: Digest) -> tuple[str, str]:
        return sharded(f"{self.store_root}/objects", digest), f"{self.store_root}/located/{digest}"

    def payload_digests(self, digests: Collection[Digest]) -> dict[Digest, Digest]:
        paths = {digest: path for digest in digests if (path := self.payload_path(digest))}
        found = map_by_size(hash_file, ((path, self.payload_sizes[digest]) for digest, path in paths.items()))
        return dict(zip(paths, found, strict=True))
