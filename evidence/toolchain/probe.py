"""Looks at the machine, noting every path that it consults, so an answer holds until one of them changes."""

import io
import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import msgspec

from evidence.records.canonical import Digest, digest_of
from evidence.store.memo import Memo, is_settled, stamp_of
from evidence.version import VERSION

T = TypeVar("T")
Confine = Callable[[list[str]], list[str]]

MAX_SCRIPT_BYTES = 1 << 28


class Machine(NamedTuple):
    env: Mapping[str, str]
    memo: Memo
    confine: Confine
    project: str


class _Answer(msgspec.Struct, array_like=True):
    value: msgspec.Raw
    paths: str
    """Those consulted, with private names taken out."""
    stamps: Digest | None
    """Null if a file was changing at the time."""


class Probe:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.env = machine.env
        self.home = machine.env.get("HOME", "")
        self._consulted: set[str] = set()

    def key(self, question: Sequence[object]) -> str:
        env, _, confine, project = self.machine
        is_confined = confine(["program"]) != ["program"]
        return repr((VERSION, sorted(env.items()), project, is_confined, question))

    def recall(self, question: Sequence[object], kind: type[T], find: Callable[["Probe"], T]) -> T:
        """What `find` gives, from the memo if no path it consulted has changed. It must hold no paths."""
        key = self.key(question)
        fresh: list[tuple[T, list[str]]] = []

        def compute() -> str:
            probe, started = Probe(self.machine), time.time_ns()
            value = find(probe)
            paths = sorted(probe._consulted)
            fresh.append((value, paths))
            statuses = [_status(path) for path in paths]
            steady = all(is_settled(status, started) for status in statuses if status)
            encoded = msgspec.Raw(msgspec.json.encode(value))
            answer = _Answer(encoded, self.conceal(paths), _stamps(statuses) if steady else None)
            return msgspec.json.encode(answer).decode()

        while True:
            answer = msgspec.json.decode(self.machine.memo.fact(key, compute), type=_Answer)
            if fresh:
                self._consulted.update(fresh[0][1])
                return fresh[0][0]
            paths = self.reveal(answer.paths)
            stamps = _stamps(map(_status, paths))
            if stamps == answer.stamps:
                self._consulted.update(paths)
                return msgspec.json.decode(answer.value, type=kind)
            key += stamps  # facts are never overwritten: the next answer is filed under what changed

    def conceal(self, paths: Iterable[str]) -> str:
        """Paths as the memo may hold them: without the project, the home folder, the user or the host."""
        text = os.fsencode("\0".join(paths)).decode("latin-1")
        for code, name in self._private_names():
            text = text.replace(name, code) if name else text
        return text

    def reveal(self, text: str) -> list[str]:
        for code, name in self._private_names():
            text = text.replace(code, name)
        return os.fsdecode(text.encode("latin-1")).split("\0") if text else []

    def _private_names(self) -> list[tuple[str, str]]:
        home = os.path.expanduser("~")
        user = os.environ.get("USER") or os.environ.get("LOGNAME") or os.path.basename(home)
        names = [self.machine.project, self.home, home, user, os.uname().nodename]
        return [(chr(0x100 + at), os.fsencode(name).decode("latin-1")) for at, name in enumerate(names)]

    def status(self, path: str) -> os.stat_result | None:
        self._consulted.add(path)
        return _status(path)

    def is_file(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and stat.S_ISREG(status.st_mode)

    def is_program(self, path: str) -> bool:
        return self.is_file(path) and os.access(path, os.X_OK)

    def read(self, path: str, most: int = MAX_SCRIPT_BYTES) -> bytes:
        """Empty unless this is a regular file that can be read."""
        if self.is_file(path):
            with suppress(OSError), open(path, "rb") as file:
                return file.read(min(most, os.fstat(file.fileno()).st_size))
        return b""

    def text(self, path: str) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read(path)), "utf-8-sig", "replace").read()

    def names_in(self, folder: str) -> list[str]:
        if self.status(folder):
            with suppress(OSError):
                return sorted(os.listdir(folder))
        return []

    def digest(self, path: str) -> Digest:
        return self.machine.memo.digest(path, self.status(path))

    def folders(self, variable: str) -> list[str]:
        """Relative entries are left out: a step starts in an empty folder, where they lead nowhere."""
        return [folder for folder in self.env.get(variable, "").split(os.pathsep) if os.path.isabs(folder)]

    def which(self, name: str) -> str | None:
        if name.startswith("~/"):
            name = self.home + name[1:]
        if "/" in name:
            return name if os.path.isabs(name) and self.is_program(name) else None
        return next(filter(self.is_program, (f"{folder}/{name}" for folder in self.folders("PATH"))), None)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _stamps(statuses: Iterable[os.stat_result | None]) -> Digest:
    return digest_of(repr([status and stamp_of(status) for status in statuses]).encode())
