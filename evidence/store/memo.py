"""Digests and other slow facts, remembered for as long as the files behind them are untouched."""

import errno
import marshal
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from evidence.records.canonical import Digest, Record, digest_of
from evidence.store.files import descriptor_of, read_if_present, remove, write_atomically
from evidence.store.hashing import hash_file
from evidence.store.mounts import network_devices

Stamp = tuple[int, int, int, int, int]

_CLOCK_TICK_NS = 20_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000
_CLOCK_SKEW_NS = 10_000_000_000
_SPARE_ENTRIES = 20_000
_RECENT = ".recent"
"""Ends the name of a second file, so that a few new entries do not cost the writing of all."""
_MOST_RECENT_SHARE = 0.05


def stamp_of(status: os.stat_result) -> Stamp:
    """Changes whenever the file does: unlike size and mtime, ctime cannot be set back."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(status: os.stat_result, now_ns: int) -> bool:
    """A file written within this clock tick could be written again without its stamp moving."""
    tick = _CLOCK_TICK_NS if status.st_ctime_ns % 1_000_000_000 else _COARSE_CLOCK_TICK_NS
    if status.st_dev in network_devices():
        tick = _CLOCK_SKEW_NS  # the stamp is by another machine's clock
    return now_ns - status.st_ctime_ns > tick


class Found(Record, frozen=True):
    digest: Digest
    remembered: bool
    """The digest comes from an earlier process, not from reading the bytes in this one."""


News = tuple[dict[bytes, str], list[bytes]]
"""What a memo has learned, and what it has forgotten."""


class Memo:
    """Holds no paths. Without a file it remembers only within this process, so everything is recomputed."""

    def __init__(self, file: str | None = None) -> None:
        self._file = file
        self._unused, self._recent = (_load(file), _load(file + _RECENT)) if file else ({}, {})
        self._unused.update(self._recent)
        self._recalled: dict[bytes, str] = {}
        self._learned: dict[bytes, str] = {}
        self._forgotten: list[bytes] = []

    def digest(self, path: str, status: os.stat_result | None = None) -> Digest:
        """The file's SHA-256. Raises OSError if it cannot be read."""
        return self.look(path, status).digest

    def look(self, path: str, status: os.stat_result | None = None) -> Found:
        """The same, with where it came from."""
        status = status or os.stat(path)
        if status.st_dev in network_devices():
            status = _revalidated(path)
        key = _key(status)
        if known := self._learned.get(key):
            return Found(known, remembered=False)
        if known := self._recall(key):
            return Found(known, remembered=True)
        if stat.S_ISFIFO(status.st_mode):  # to read it would wait for a writer
            raise FileNotFoundError(errno.ENOENT, "A named pipe is in the file's place", path)
        settled = is_settled(status, time.time_ns())
        digest = hash_file(path)
        if settled and stamp_of(os.stat(path)) == stamp_of(status):
            self._learned[key] = digest
        return Found(digest, remembered=False)

    def remembered(self, status: os.stat_result) -> Digest | None:
        """The digest that an earlier process left, if this status is enough to go by."""
        return None if status.st_dev in network_devices() else self._recall(_key(status))

    def fact(self, key: str, compute: Callable[[], str]) -> str:
        """Remember `compute()`. The key must hold the digests or stamps of all that the answer depends on."""
        name = digest_of(os.fsencode(key)).encode()
        known = self._learned.get(name, self._recall(name))
        return self._learned.setdefault(name, compute()) if known is None else known

    def _recall(self, key: bytes) -> str | None:
        """What an earlier process learned."""
        known = self._unused.pop(key, None)
        return self._recalled.get(key) if known is None else self._recalled.setdefault(key, known)

    def learn(self, status: os.stat_result, digest: Digest) -> None:
        self._learned[_key(status)] = digest

    def forget(self, path: str) -> None:
        with suppress(OSError):
            self._drop(_key(os.stat(path)))

    def _drop(self, key: bytes) -> None:
        for known in (self._unused, self._recalled, self._learned):
            known.pop(key, None)
        self._forgotten.append(key)

    def tell(self) -> News:
        """Hand over all that is new, for the memo of another process of this run to `hear`."""
        news = self._learned, self._forgotten
        self._learned, self._forgotten = {}, []
        return news

    def hear(self, news: News) -> None:
        learned, forgotten = news
        for key in forgotten:
            self._drop(key)
        self._learned.update(learned)

    def save(self) -> None:
        """Losing this file costs only time, so a failure to write it is not an error."""
        if not self._file or not (self._learned or self._forgotten):
            return
        recent, older = self._recent | self._learned, len(self._unused) + len(self._recalled)
        with suppress(OSError):
            if not self._forgotten and len(recent) < older * _MOST_RECENT_SHARE:
                _write(self._file + _RECENT, recent)
                return
            remove(self._file + _RECENT)  # first, since it may hold what is to be forgotten
            used = self._recalled | self._learned
            spare = list(self._unused.items())[-max(_SPARE_ENTRIES, len(used)) :]
            _write(self._file, dict(spare) | used)


def _key(status: os.stat_result) -> bytes:
    """A third of the stamp's size in memory, where a large run holds hundreds of thousands."""
    return marshal.dumps(stamp_of(status), 2)  # in this version, equal numbers give equal bytes


def _revalidated(path: str) -> os.stat_result:
    """`stat` may answer from a cache that is a minute old. Opening a file makes the client ask anew."""
    with descriptor_of(path, os.O_RDONLY | os.O_NONBLOCK) as descriptor:
        return os.fstat(descriptor)


def _write(file: str, entries: dict[bytes, str]) -> None:
    body = msgspec.msgpack.encode(entries)
    os.makedirs(os.path.dirname(file), exist_ok=True)
    write_atomically(file, digest_of(body).encode() + body)


def _load(file: str) -> dict[bytes, str]:
    try:
        data = read_if_present(file) or b""
    except OSError:
        return {}
    checksum, body = data[:64], memoryview(data)[64:]
    with suppress(msgspec.DecodeError):
        return (
            msgspec.msgpack.decode(body, type=dict[bytes, str])
            if digest_of(body).encode() == checksum
            else {}
        )
    return {}
