"""Payloads, kept read-only under their SHA-256."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import IO

from evidence.records.canonical import Digest, digest_of
from evidence.store.files import (
    ABSENT,
    names_in,
    place,
    remove,
    temporary_name,
    temporary_sibling,
    write_all,
    write_new,
)
from evidence.store.hashing import hash_stream
from evidence.store.memo import Found, Memo

READ_ONLY = 0o444
TINY = 1 << 14
"""Bytes. Up to this size, a payload costs its file calls and little else."""


def sharded(root: str, digest: Digest) -> str:
    return f"{root}/{digest[:2]}/{digest}"


def sharded_names(root: str) -> Iterator[str]:
    """The digests that name something under `root`. Whatever else is there is not ours."""
    for shard in names_in(root):
        names = names_in(f"{root}/{shard}") if len(shard) == 2 else ()
        yield from (name for name in names if len(name) in (32, 64) and name.startswith(shard))


class Objects:
    def __init__(self, root: str, memo: Memo) -> None:
        self.root = root
        self.memo = memo

    def path(self, digest: Digest) -> str:
        return sharded(self.root, digest)

    def found(self, digest: Digest) -> Found | None:
        """Whatever is kept under this name, if anything is."""
        try:
            return self.memo.look(sharded(self.root, digest))
        except ABSENT:
            return None

    def holds(self, digest: Digest) -> bool:
        found = self.found(digest)
        return found is not None and found.digest == digest

    def move_in(self, file: str, digest: Digest) -> None:
        """Take over a file that nobody else can write, and that was just hashed to `digest`."""
        if self.holds(digest):
            return  # an intact object is never replaced: finished runs rely on its being on the disk
        try:
            self._settle(file, digest)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with open(file, "rb", buffering=0) as source:
                if self.write(source) != digest:
                    raise OSError(errno.EIO, "the file changed while it was being stored", file) from None

    def put(self, data: bytes) -> Digest:
        """For a `TINY` payload, this takes half the file calls that `write` does."""
        if self.holds(digest := digest_of(data)):
            return digest
        temporary = f"{self.root}/{temporary_name()}"
        try:
            try:
                write_new(temporary, data)
            except FileNotFoundError:
                os.makedirs(self.root, exist_ok=True)
                write_new(temporary, data)
            self._settle(temporary, digest)
        except BaseException:
            with suppress(OSError):
                remove(temporary)
            raise
        return digest

    def write(self, source: IO[bytes]) -> Digest:
        """Store a stream under the digest that it turns out to have."""
        with self._temporary() as temporary:
            with open(temporary, "xb", buffering=0) as file:
                digest = hash_stream(source, partial(write_all, file.fileno()))
            self.move_in(temporary, digest)
        return digest

    def adopt(self, other: "Objects", digest: Digest) -> bool:
        """Take a payload from another store, sharing its space where possible. False if it is not intact."""
        if self.holds(digest):
            return True
        with suppress(OSError), self._temporary() as temporary:
            if other.holds(digest):
                os.link(other.path(digest), temporary)
                self._settle(temporary, digest)
                return True
        try:
            with open(other.path(digest), "rb", buffering=0) as source:
                return self.write(source) == digest
        except ABSENT:
            return False

    def _temporary(self) -> AbstractContextManager[str]:
        if not os.path.isdir(self.root):
            os.makedirs(self.root, exist_ok=True)
        return temporary_sibling(f"{self.root}/")

    def _settle(self, file: str, digest: Digest) -> None:
        path = self.path(digest)
        os.chmod(file, READ_ONLY)
        try:
            place(file, path)
        except IsADirectoryError:
            remove(path)
            place(file, path)
        # No wait for the clock to tick: a payload is hashed again before anything uses its bytes.
        self.memo.learn(os.stat(path), digest)
