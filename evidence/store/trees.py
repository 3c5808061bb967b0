"""What belongs to an artifact on disk: a folder's contents, or a file's companions."""

import os
import stat
from collections.abc import Iterator

from evidence.records.names import IGNORED, is_recordable

DEEPEST_FOLDER = 100


def is_executable(status: os.stat_result) -> bool:
    return bool(status.st_mode & stat.S_IXUSR)


def walk_tree(root: str, within: str | None = None) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and folder under `root`, parents first, with links followed, but not out of `within`.

    Raises ValueError for what cannot be kept: a broken link, a loop, a device, or a name that is not text.
    """

    def walk(prefix: str, parents: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, os.stat_result]]:
        for entry in sorted(os.scandir(f"{root}/{prefix}"), key=lambda entry: entry.name):
            if entry.name in IGNORED:
                continue
            member = prefix + entry.name
            if not is_recordable(entry.name):
                raise ValueError(f"{member!r} has a name that cannot be recorded")
            if not (entry.is_file() or entry.is_dir()):
                raise ValueError(f"{member} is a broken link, or neither file nor folder")
            status = os.stat(entry)  # `entry.stat()` would keep each until the folder is done
            yield member, status
            if entry.is_dir():
                if (status.st_dev, status.st_ino) in parents or len(parents) >= DEEPEST_FOLDER:
                    raise ValueError(
                        f"{member} loops back on itself, or is over {DEEPEST_FOLDER} folders deep"
                    )
                if within and not os.path.realpath(entry).startswith(f"{within}/"):
                    raise ValueError(f"{member} is a link that leads out of the step's folder")
                yield from walk(f"{member}/", (*parents, (status.st_dev, status.st_ino)))

    return walk("", ())


def companions_of(path: str) -> list[str]:
    """The suffixes of the files named `path.*`."""
    folder, name = os.path.split(path)
    found = [other[len(name) :] for other in os.listdir(folder) if other.startswith(f"{name}.")]
    return sorted(suffix for suffix in found if os.path.isfile(path + suffix))
