"""Finds what a step wrote, hashes it, and moves it into the store."""

import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from evidence.execution.arguments import output_path
from evidence.execution.job import Feed, Job, StepFailure
from evidence.records.canonical import Digest, Record
from evidence.records.names import (
    FOLDER_MEDIA_TYPE,
    is_recordable,
    is_relative_path,
    mate_names,
    media_type_of,
)
from evidence.records.node import Entry, Role
from evidence.records.plan import Port
from evidence.store.hashing import hash_file
from evidence.store.objects import Objects
from evidence.store.trees import companions_of, is_executable, walk_tree
from evidence.wording import listing, size

LARGEST_VALUE = 64 << 20


class _Found(NamedTuple):
    name: str
    """In the index."""
    path: str
    role: Role


class _Stored(Record, frozen=True):
    digest: Digest | None = None
    size: int = 0
    executable: bool = False


def collect(
    job: Job, folder: str, returned: Mapping[str, list[str]], linked: Sequence[Feed], objects: Objects
) -> list[Entry]:
    """`returned` is what a Python step said that it wrote; a command writes where it was told to."""
    ports = job.step.definition.outputs
    heads = {port.name: returned.get(port.name) or _expected(job, port, folder) for port in ports}
    claimed = {path for paths in heads.values() for path in paths}
    shared = {os.path.realpath(feed.location) for feed in linked if feed.location}
    stored: dict[str, _Stored] = {}
    entries: list[Entry] = []
    found: list[tuple[Port, _Found]] = []
    for port in ports:
        names = _names(port, heads[port.name], is_returned=port.name in returned)
        if any(name.casefold() == other.name.casefold() for name in names for _, other in found):
            names = [f"{port.name}.{name}" for name in names]
        found += [(port, item) for item in _files(port, heads[port.name], names, folder, claimed)]
    # Every link is resolved before any file moves from under it.
    real_folder = cache(lambda parent: parent if parent == folder else os.path.realpath(parent))
    real = [_resolved(item, folder, shared, real_folder) for _, item in found]
    for (port, item), path in zip(found, real, strict=True):
        if item.role != "folder" and path not in stored:
            stored[path] = _store(path, objects, is_ours=path.startswith(f"{folder}/"))
        kept = stored.get(path, _Stored())
        is_named = item.role in ("file", "mate") and (port.name in returned or port.shape == "any")
        entries.append(
            Entry(
                path=item.name,
                role=item.role,
                sha256=kept.digest,
                size=kept.size,
                kind=port.kind,
                media_type=_media_type(port, item, is_named),
                port=port.name,
                node_id=job.node_id,
                node_fingerprint=job.node_fingerprint,
                executable=kept.executable,
            )
        )
    return entries


def _expected(job: Job, port: Port, folder: str) -> list[str]:
    path = output_path(job.node_id, job.step.definition, port)
    if port.shape == "reads" and not os.path.lexists(f"{folder}/{path}"):
        mates = mate_names(path)
        if os.path.lexists(f"{folder}/{mates[0]}"):
            return mates if os.path.lexists(f"{folder}/{mates[1]}") or _wants_both(job) else mates[:1]
    return [path]


def _wants_both(job: Job) -> bool:
    """A command that was handed a pair, and wrote only the first mate, has lost half of the reads."""
    return any(feed.entry.role == "mate" for feed in job.feeds)


def _names(port: Port, paths: Sequence[str], *, is_returned: bool) -> list[str]:
    if not is_returned:
        return list(paths)
    names = [os.path.basename(path) for path in paths]
    if port.path or len(set(names)) < len(names):
        name = port.path or names[0]
        return mate_names(name) if len(names) == 2 else [name]
    return names


def _files(
    port: Port, paths: Sequence[str], names: Sequence[str], folder: str, claimed: set[str]
) -> Iterator[_Found]:
    for position, (path, name) in enumerate(zip(paths, names, strict=True)):
        place = f"{folder}/{path}"
        if not is_relative_path(path):
            raise StepFailure(f"its output {path} is not inside its folder; write it under a plain name")
        try:
            is_folder = stat.S_ISDIR(os.stat(place).st_mode)
        except OSError:
            others = [name for name in sorted(os.listdir(folder)) if name != "in"]
            instead = f" (its folder holds {listing(others)})" if others else ""
            raise StepFailure(f"it did not write its output {path}{instead}") from None
        if port.shape != "any" and is_folder != (port.shape == "folder"):
            raise StepFailure(
                f"its output {path} is {'a' if is_folder else 'no'} folder, but is declared {port.kind}"
            )
        if is_folder:
            yield _Found(name, place, "folder")
            try:
                for member, status in walk_tree(place, within=folder):
                    role: Role = "folder" if stat.S_ISDIR(status.st_mode) else "member"
                    yield _Found(f"{name}/{member}", f"{place}/{member}", role)
            except ValueError as error:
                raise StepFailure(f"its output {path} cannot be stored: {error}") from None
            continue
        yield _Found(name, place, "mate" if position else "file")
        if port.shape == "value":
            _check_value(place, path)
        elif port.shape != "any":
            for suffix in companions_of(place):
                if path + suffix not in claimed:
                    yield _Found(name + suffix, place + suffix, "companion")


def _resolved(item: _Found, folder: str, shared: set[str], real_folder: Callable[[str], str]) -> str:
    """A link may lead to a file in the step's folder, or to one of its inputs, and nowhere else."""
    if not is_recordable(item.name):
        raise StepFailure(f"its output {item.name!r} has a name that cannot be recorded")
    parent, _, name = item.path.rpartition("/")
    path = os.path.realpath(item.path) if os.path.islink(item.path) else f"{real_folder(parent)}/{name}"
    if not path.startswith(f"{folder}/") and path not in shared:
        raise StepFailure(
            f"its output {item.name} is a link that leads out of its folder; copy the file instead"
        )
    return path


def _store(path: str, objects: Objects, *, is_ours: bool) -> _Stored:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise StepFailure(f"its output {os.path.basename(path)} is not a regular file")
    if is_ours and status.st_nlink == 1:
        digest = hash_file(path)
        objects.move_in(path, digest)
    else:
        with open(path, "rb", buffering=0) as file:  # someone else may still write to it
            digest = objects.write(file)
    return _Stored(digest, status.st_size, is_executable(status))


def _media_type(port: Port, item: _Found, is_named: bool) -> str:
    if item.role == "folder":
        return FOLDER_MEDIA_TYPE
    if item.role in ("file", "mate"):
        return media_type_of(item.name, port.media_type) if is_named else port.media_type
    return media_type_of(item.name)


def _check_value(place: str, path: str) -> None:
    if not os.path.isfile(place) or os.path.getsize(place) > LARGEST_VALUE:
        raise StepFailure(f"its value is not a file of at most {size(LARGEST_VALUE)}; return a File instead")
    try:
        with open(place, "rb") as file:
            json.load(file)
    except (ValueError, RecursionError):
        raise StepFailure(f"it is declared to give a value, but {path} does not hold JSON") from None
