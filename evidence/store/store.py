"""One project's store, and how its parts fit together."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from evidence.errors import UsageError
from evidence.records.canonical import Digest, digest_of
from evidence.store import leases
from evidence.store.cache import Cache
from evidence.store.cache_checks import Reusable
from evidence.store.executions import Executions, NodeFolder
from evidence.store.files import names_in, place, read_if_present, temporary_sibling, write_atomically
from evidence.store.memo import Memo
from evidence.store.objects import Objects
from evidence.store.runs import Runs

STORE_NAME = ".evidence"
_IGNORE_ALL = b"*\n"
_BEFORE_FIRST_WRITE = {"tmp", "memo", "lost+found"}


class Scratch(NamedTuple):
    """Private folders on the store's and the cache's file systems, good for as long as the lease is held."""

    store: str
    cache: str


class Store:
    """Making one touches nothing. Whoever writes to it holds `lease()`."""

    def __init__(self, root: str, cache_dir: str | None = None, *, remember: bool = True) -> None:
        self.root = os.path.abspath(root)
        self.cache_root = os.path.abspath(cache_dir or f"{self.root}/cache")
        self.shares_cache = os.path.realpath(self.cache_root) != f"{os.path.realpath(self.root)}/cache"
        for option, folder in (("--store", self.root), ("--cache-dir", self.cache_root)):
            if os.path.isfile(folder):
                raise UsageError(f"{folder} is a file", f"give {option} a folder, new or existing")
        in_a_store = self.cache_root.endswith("/cache") and os.path.isdir(f"{self.cache_root}/../executions")
        if self.shares_cache and in_a_store:
            raise UsageError(f"{self.cache_root} is inside another store", "share a folder of its own")
        self.executions = Executions(f"{self.root}/executions")
        self.runs = Runs(self.root)
        self._remember = remember

    @classmethod
    def find(
        cls, explicit: str | None = None, cache_dir: str | None = None, *, remember: bool = True
    ) -> "Store":
        """The given store, else the nearest one at or above the current folder, else a new one here."""
        if explicit and os.path.isdir(inner := os.path.join(explicit, STORE_NAME)):
            raise UsageError(f"{explicit} is a project, not a store", f"give --store {inner}")
        folder = os.getcwd()
        while not explicit and folder != os.path.dirname(folder):
            if os.path.isdir(f"{folder}/{STORE_NAME}"):
                explicit = f"{folder}/{STORE_NAME}"
            folder = os.path.dirname(folder)
        return cls(explicit or STORE_NAME, cache_dir, remember=remember)

    @cached_property
    def memo(self) -> Memo:
        """One per host and user: device numbers mean nothing elsewhere, and others may see other files."""
        if not self._remember or os.name != "posix":
            return Memo()
        owner = digest_of(os.fsencode(f"{os.uname().nodename}:{os.getuid()}"))[:16]
        return Memo(f"{self.root}/memo/{owner}")

    @cached_property
    def objects(self) -> Objects:
        return Objects(f"{self.root}/objects", self.memo)

    @cached_property
    def cache(self) -> Cache:
        if not self.shares_cache:
            return Cache(self.cache_root, self.objects, self.executions)
        objects = Objects(f"{self.cache_root}/objects", self.memo)
        return Cache(self.cache_root, objects, Executions(f"{self.cache_root}/executions"))

    @contextmanager
    def lease(self, purpose: leases.Purpose = "write", *, tidy: bool = True) -> Iterator[Scratch]:
        if os.path.basename(self.root) != STORE_NAME:
            _refuse_if_in_use(self.root, "--store", marks={"executions", "located"})
        if self.shares_cache:
            _refuse_if_in_use(self.cache_root, "--cache-dir", marks={"executions", "stores"})
        with ExitStack() as stack:
            stack.enter_context(_shared_with_group([self.root, self.cache_root]))
            scratch = stack.enter_context(leases.lease(self.root, purpose, tidy=tidy))
            if not os.path.exists(f"{self.root}/.gitignore"):
                write_atomically(f"{self.root}/.gitignore", _IGNORE_ALL)
            if self.shares_cache:
                shared = stack.enter_context(leases.lease(self.cache_root, purpose, tidy=tidy))
                _point(f"{self.cache_root}/stores/{digest_of(os.fsencode(self.root))[:16]}", self.root)
            yield Scratch(scratch, shared if self.shares_cache else scratch)

    def sharers(self) -> list["Store"]:
        """The other stores that use this cache, as far as they can be reached from here."""
        folder = f"{self.cache_root}/stores"
        roots = {os.path.realpath(f"{folder}/{name}") for name in names_in(folder)}
        return [Store(root) for root in sorted(roots - {os.path.realpath(self.root)})]

    def note_location(self, digest: Digest, path: str) -> None:
        """Remember where a source that is too large to snapshot was last seen."""
        with suppress(PermissionError):
            _point(f"{self.root}/located/{digest}", path)

    def publish(self, folder: NodeFolder, entry: Reusable, scratch: Scratch, *, replace: bool) -> None:
        """Offer a finished node to the cache. The entry comes last, so that it never points at nothing."""
        if not self.shares_cache or _copy(folder, entry, self.objects, self.cache, scratch.cache):
            self.cache.put(folder, entry, scratch.cache, replace=replace)

    def fetch(self, entry: Reusable, scratch: Scratch) -> bool:
        """Bring a shared cache's entry into this store, so that its runs need nothing else to be whole."""
        if not self.shares_cache:
            return True
        folder = self.cache.executions.load(entry.trace)
        return folder is not None and _copy(folder, entry, self.cache.objects, self, scratch.store)


def _refuse_if_in_use(folder: str, option: str, marks: set[str]) -> None:
    """`gc` deletes below a store, and git ignores all of it, so it must hold nothing of the user's."""
    names = {name for name in names_in(folder) if not name.startswith(".tmp-")} - _BEFORE_FIRST_WRITE
    if names and not names & marks and read_if_present(f"{folder}/.gitignore") != _IGNORE_ALL:
        raise UsageError(f"{folder} holds other files", f"give {option} a folder of its own, new or empty")


def _copy(folder: NodeFolder, entry: Reusable, source: Objects, target: Store | Cache, scratch: str) -> bool:
    digests = [] if entry.dropped else [output.sha256 for output in entry.outputs if output.sha256]
    target.executions.put(folder, scratch)
    return all(target.objects.adopt(source, digest) for digest in digests)


def _point(link: str, path: str) -> None:
    """A relative link, which survives moving the project."""
    if os.path.realpath(link) != os.path.realpath(path):
        folder = os.path.dirname(link)
        os.makedirs(folder, exist_ok=True)
        with temporary_sibling(link) as temporary:
            os.symlink(os.path.relpath(os.path.realpath(path), os.path.realpath(folder)), temporary)
            place(temporary, link)


@contextmanager
def _shared_with_group(roots: list[str]) -> Iterator[None]:
    """What is made in a folder that its group may write stays writable by that group."""
    if not any(os.path.isdir(root) and os.stat(root).st_mode & stat.S_IWGRP for root in roots):
        yield
        return
    before = os.umask(0o007)
    os.umask(before & ~0o070)
    try:
        yield
    finally:
        os.umask(before)
