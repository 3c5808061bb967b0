"""Where a replay or an audit works, and which folders are nobody else's business."""

import os
import tempfile
from contextlib import ExitStack, suppress
from typing import NamedTuple

from evidence.errors import UsageError
from evidence.reading.run import Run
from evidence.records.names import OUTSIDE
from evidence.store import leases
from evidence.store.folder_reader import FolderReader
from evidence.store.store import STORE_NAME, Store
from replay.options import ReplayOptions
from replay.protection import is_strangers
from verify.opening import place_of


class Places(NamedTuple):
    store: str
    """Where a replay's own evidence goes."""
    scratch: str
    work: str
    code: str
    project: str
    """What `<project>` stands for."""
    settings: str | None
    """The folder whose cluster settings apply. Never part of a stranger's bundle."""
    private: list[tuple[str, str]]
    """Folders to hide from steps and to keep out of records, each with the token that replaces it."""


def lease_places(ref: str | None, run: Run, options: ReplayOptions, stack: ExitStack) -> Places:
    place = place_of(run)
    own_store = place.store_root if isinstance(place, FolderReader) else None
    unpacked = os.path.realpath(ref) if ref and os.path.isdir(ref) and not own_store else None
    if options.work_dir and _is_within(options.work_dir, unpacked):
        raise UsageError("--work-dir is inside the bundle", "give a folder outside it")
    store, scratch = _lease_store(Store.find(options.store or own_store, remember=False), unpacked, stack)
    work, code = scratch, f"{scratch}/code"
    if options.work_dir and not options.slurm:
        work = stack.enter_context(leases.lease(f"{os.path.abspath(options.work_dir)}/evidence-work"))
    project = code if is_strangers(run) else _project_of(own_store or "")
    private = [
        (scratch, "<work>"),
        (work, "<work>"),
        (store, "<store>"),
        *([(own_store, "<store>")] if own_store else []),
        *([(unpacked, "<bundle>")] if unpacked else []),
        *((os.path.abspath(folder), OUTSIDE) for folder in (*options.from_dirs, ".")),
    ]
    here = None if _is_within(".", unpacked) else os.getcwd()
    return Places(store, scratch, work, code, project, here if is_strangers(run) else project, private)


def _project_of(store: str) -> str:
    """No record holds the project's path, so it is taken to be where the store is."""
    project, name = os.path.split(store)
    return os.path.realpath(project if name == STORE_NAME else ".")


def _lease_store(store: Store, unpacked: str | None, stack: ExitStack) -> tuple[str, str]:
    """Gives its root and a scratch folder. A temporary one stands in for one that must not be written."""
    if not _is_within(store.root, unpacked):
        with suppress(OSError):
            return store.root, os.path.realpath(stack.enter_context(store.lease()).store)
    store = Store(tempfile.mkdtemp(prefix="evidence-replay-"), remember=False)
    return store.root, os.path.realpath(stack.enter_context(store.lease()).store)


def _is_within(path: str, folder: str | None) -> bool:
    return folder is not None and f"{os.path.realpath(path)}/".startswith(f"{folder}/")
