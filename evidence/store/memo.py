"""Digests and other slow facts, remembered for as long as the files behind them are untouched."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from evidence.records.canonical import Digest, digest_of
from evidence.store.files import read_if_present, write_atomically
from evidence.store.hashing import hash_file
from evidence.store.mounts import network_devices

Stamp = tuple[int, int, int, int, int]

_CLOCK_TICK_NS = 20_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000
_CLOCK_SKEW_NS = 10_000_000_000
_SPARE_ENTRIES = 20_000


def stamp_of(status: os.stat_result) -> Stamp:
    """Changes whenever the file does: unlike size and mtime, ctime cannot be set back."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(status: os.stat_result, now_ns: int) -> bool:
    """A file written within this clock tick could be written again without its stamp moving."""
    tick = _CLOCK_TICK_NS if status.st_ctime_ns % 1_000_000_000 else _COARSE_CLOCK_TICK_NS
    if status.st_dev in network_devices():
        tick = _CLOCK_SKEW_NS  # the stamp is by another machine's clock
    return now_ns - status.st_ctime_ns > tick


class Memo:
    """Holds no paths. Without a file it remembers only within this process, so everything is recomputed."""

    def __init__(self, file: str | None = None) -> None:
        self._file = file
        self._known: dict[Stamp | str, str] = _load(file) if file else {}
        self._used: dict[Stamp | str, str] = {}
        self._learned: set[Stamp | str] = set()

    def digest(self, path: str, status: os.stat_result | None = None) -> Digest:
        """The file's SHA-256. Raises OSError if it cannot be read."""
        status = status or os.stat(path)
        if status.st_dev in network_devices():
            status = _revalidated(path)
        stamp = stamp_of(status)
        if known := self._known.get(stamp):
            self._used[stamp] = known
            return known
        settled = is_settled(status, time.time_ns())
        digest = hash_file(path)
        if settled and stamp_of(os.stat(path)) == stamp:
            self.learn(stamp, digest)
        return digest

    def fact(self, key: str, compute: Callable[[], str]) -> str:
        """Remember `compute()`. The key must hold the digests or stamps of all that the answer depends on."""
        key = digest_of(os.fsencode(key))
        if key in self._known:
            self._used[key] = self._known[key]
        else:
            self.learn(key, compute())
        return self._used[key]

    def is_remembered(self, status: os.stat_result) -> bool:
        """Whether this file's digest comes from an earlier process."""
        stamp = stamp_of(status)
        return stamp in self._known and stamp not in self._learned

    def learn(self, key: Stamp | str, value: str) -> None:
        self._known[key] = self._used[key] = value
        self._learned.add(key)

    def forget(self, path: str) -> None:
        with suppress(OSError):
            stamp = stamp_of(os.stat(path))
            self._known.pop(stamp, None)
            self._used.pop(stamp, None)
            self._learned.add(stamp)

    def save(self) -> None:
        """Losing this file costs only time, so a failure to write it is not an error."""
        if not self._file or not self._learned:
            return
        spare = [item for item in self._known.items() if item[0] not in self._used]
        body = msgspec.msgpack.encode(dict(spare[-max(_SPARE_ENTRIES, len(self._used)) :]) | self._used)
        with suppress(OSError):
            os.makedirs(os.path.dirname(self._file), exist_ok=True)
            write_atomically(self._file, digest_of(body).encode() + body)


def _revalidated(path: str) -> os.stat_result:
    """`stat` may answer from a cache that is a minute old. Opening a file makes the client ask anew."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.fstat(descriptor)
    finally:
        os.close(descriptor)


def _load(file: str) -> dict[Stamp | str, str]:
    try:
        data = read_if_present(file) or b""
    except OSError:
        return {}
    checksum, body = data[:64], data[64:]
    if digest_of(body).encode() != checksum:
        return {}
    return msgspec.msgpack.decode(body, type=dict[Stamp | str, str])
