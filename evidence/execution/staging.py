"""Puts a step's inputs in its folder, in a way that leaves the originals out of its reach."""

import fcntl
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from evidence.execution.both_ends import make_each
from evidence.execution.job import Feed, StepFailure
from evidence.store.files import ABSENT, remove, write_all
from evidence.store.hashing import CHUNK
from evidence.store.memo import Memo
from evidence.store.spreading import for_each

LARGE_INPUT = 256 << 20
"""Bytes. Below this an input is always copied, so a tool may do as it likes with it."""
_TINY = 1 << 15
"""Bytes. A larger input is mostly hashing and writing, which threads can share."""
_MOST_BINDS = 200
_FICLONE = 0x40049409


class Staged(NamedTuple):
    binds: list[tuple[str, str]]
    """Files to mount read-only: (original, place)."""
    shared: list[Feed]
    """Those that were bound or linked, not copied; `confirm` them after the step."""


def stage(feeds: Sequence[Feed], folder: str, memo: Memo, can_bind: Callable[[], bool], link: bool) -> Staged:
    staged, now = Staged([], []), os.stat(folder).st_ctime_ns
    parents = {feed.entry.path.rpartition("/")[0] if feed.location else feed.entry.path for feed in feeds}
    for parent in parents - {""}:
        if not os.path.isdir(f"{folder}/{parent}"):
            os.makedirs(f"{folder}/{parent}")
    files = [feed for feed in feeds if feed.location]

    def copy(feed: Feed) -> None:
        _copy(feed, folder, memo, now)

    def copy_anew(feed: Feed) -> None:
        remove(f"{folder}/{feed.entry.path}")
        copy(feed)

    copied = [feed for feed in files if not _is_large(feed)]
    make_each([feed for feed in copied if feed.entry.size < _TINY], copy, copy_anew)
    for_each(copy, [feed for feed in copied if feed.entry.size >= _TINY])
    for feed in filter(_is_large, files):
        entry, location, place = feed.entry, feed.location or "", f"{folder}/{feed.entry.path}"
        with suppress(*ABSENT):
            if entry.node_id and memo.look(location).remembered:
                memo.forget(location)  # a stored payload is hashed again before it feeds a step
        confirm(feed, memo)
        if _clone(location, place):
            confirm(feed, memo)
            os.utime(place, ns=(now, now))
        elif len(staged.binds) < _MOST_BINDS and can_bind():
            staged.binds.append((os.path.realpath(location), place))
            staged.shared.append(feed)
        elif link or not os.access(location, os.W_OK):
            os.unlink(place)
            os.symlink(os.path.realpath(location), place)
            staged.shared.append(feed)
        else:
            copy_anew(feed)
    return staged


def _is_large(feed: Feed) -> bool:
    return feed.entry.size >= LARGE_INPUT and not feed.entry.executable


def confirm(feed: Feed, memo: Memo) -> None:
    """Raise unless the original still has the bytes that are in the key."""
    with suppress(*ABSENT):
        if memo.digest(feed.location or "") == feed.entry.sha256:
            return
    raise _changed(feed, memo)


def _copy(feed: Feed, folder: str, memo: Memo, mtime_ns: int) -> None:
    """What is hashed is what is written, so the step gets the very bytes that are in its key."""
    digest = sha256()
    try:
        source = os.open(feed.location or "", os.O_RDONLY)
    except ABSENT:
        raise _changed(feed, memo) from None
    try:
        mode = 0o777 if feed.entry.executable else 0o666
        copy = os.open(f"{folder}/{feed.entry.path}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            left = feed.entry.size + 1  # one more, or a file that has grown would pass
            while chunk := os.read(source, wanted := min(CHUNK, left)):
                digest.update(chunk)
                write_all(copy, chunk)
                if (left := left - len(chunk)) == 1 and len(chunk) < wanted:
                    break
            os.utime(copy, ns=(mtime_ns, mtime_ns))  # or `make` would go by the order of copying
        finally:
            os.close(copy)
    finally:
        os.close(source)
    if digest.hexdigest() != feed.entry.sha256:
        raise _changed(feed, memo)


def _clone(location: str, place: str) -> bool:
    """A copy that takes no space, where the file system can make one. Leaves an empty file otherwise."""
    with open(location, "rb") as source, open(place, "xb") as copy, suppress(OSError):
        if sys.platform == "linux":
            fcntl.ioctl(copy, _FICLONE, source.fileno())
            return True
    return False


def _changed(feed: Feed, memo: Memo) -> StepFailure:
    memo.forget(feed.location or "")
    entry = feed.entry
    if entry.node_id:
        return StepFailure(
            f"the stored output {entry.origin} of {entry.node_id} is corrupt or gone; run again"
        )
    return StepFailure(f"the source {entry.origin} changed while the run was going; run again")
