"""What a sandbox sees of the host: all of it read-only, bar the private folders, which are empty."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from evidence.privacy import home_folders
from replay.installations import installations

_ALWAYS_HIDDEN = ("/home", "/root", "/run", "/tmp", "/var/run", "/var/tmp", "/var/mail", "/var/spool")
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/opt", "/proc", "/sbin", "/sys", "/usr", "/usr/local")
"""Some accounts have one of these for a home, and nothing would run without them."""
_MOST_LINKS = 40


class View(NamedTuple):
    """All the paths are real ones. The deepest rule that covers a path decides."""

    hidden: frozenset[str]
    shown: frozenset[str] = frozenset()
    waypoints: Mapping[str, str | None] = {}
    """On the way to what is shown: links with their targets, and folders that a `..` leaves again."""

    def hides(self, path: str) -> bool:
        ruled = (str(place) for place in (PurePath(path), *PurePath(path).parents))
        return next((p in self.hidden for p in ruled if p in self.hidden or p in self.shown), False)

    def showing(self, paths: Iterable[str]) -> "View":
        """A hidden folder itself stays hidden, even if it is on PATH."""
        view = self
        present = [path for path in paths if os.path.isfile(path) or os.path.isdir(path)]
        for real in sorted(set(map(os.path.realpath, present)) - self.hidden):
            if view.hides(real):
                view = view._replace(shown=view.shown | {real})
        passed = dict(waypoint for path in present for waypoint in _waypoints(path))
        return view._replace(waypoints={**self.waypoints, **passed})

    def mounts(self) -> list[str]:
        """Bubblewrap's options for this view."""
        options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        scratch = self.scratch()
        for path in sorted(self.hidden | self.shown):
            if path in self.shown:
                options += ["--ro-bind", path, path]
            elif path in scratch:
                options += ["--tmpfs", path]
        for path, target in self.waypoints.items():
            if self.hides(path):
                options += ["--symlink", target, path] if target else ["--dir", path]
        for socket in _sockets():  # a read-only mount does not stop a connection
            options += [] if self.hides(socket) else ["--ro-bind", os.devnull, socket]
        return options

    def scratch(self) -> list[str]:
        """Where an empty file system in memory stands for a hidden folder."""
        return [path for path in sorted(self.hidden) if not self.hides(os.path.dirname(path))]


def view_of_host(variables: Mapping[str, str], private: Iterable[str]) -> View:
    """`private` are further folders to hide, such as the store."""
    folders = [*_ALWAYS_HIDDEN, *home_folders(), *private]
    needed = {"/", *map(os.path.realpath, _SYSTEM)}
    view = View(frozenset({os.path.realpath(f) for f in folders if os.path.isdir(f)} - needed))
    return view.showing(installations(variables, view.hides))


def _waypoints(path: str, depth: int = 0) -> Iterator[tuple[str, str | None]]:
    for place in (PurePath(path), *PurePath(path).parents) if depth < _MOST_LINKS else ():
        if place.name == "..":
            yield os.path.realpath(place.parent), None
        elif os.path.islink(place):
            folder, target = os.path.realpath(place.parent), os.readlink(place)
            yield os.path.join(folder, place.name), target
            yield from _waypoints(os.path.join(folder, target), depth + 1)


def _sockets() -> list[str]:
    """Those in the file system that something on this host has bound."""
    with suppress(OSError), open("/proc/net/unix", "rb") as table:
        names = {os.fsdecode(line.rstrip(b"\n").split(None, 7)[-1]) for line in table}
        paths = {os.path.realpath(name) for name in names if name.startswith("/")}
        return sorted(path for path in paths if os.path.exists(path) and not path.startswith("/dev/"))
    return []
