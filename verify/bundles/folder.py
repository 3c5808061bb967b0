"""An unpacked bundle."""

import os
from collections.abc import Iterator

from evidence.reading.run import refuse
from evidence.store.hashing import CHUNK
from verify.bundles.container import Container, not_a_plain_file


class Folder(Container[str]):
    def __init__(self, path: str) -> None:
        super().__init__(path, _files_in(path))

    def chunks(self, name: str) -> Iterator[bytes]:
        left = self.sizes[name]
        with open(self._places[name], "rb", buffering=0) as file:
            while chunk := file.read(min(left + 1, CHUNK)):
                left -= len(chunk)
                if left < 0:
                    raise refuse("altered", name, "grew while it was being read")
                yield chunk


def _files_in(top: str) -> Iterator[tuple[str, int, str]]:
    folders = [(top, "")]
    while folders:
        folder, prefix = folders.pop()
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            name = prefix + os.fsencode(entry.name).decode(errors="replace")
            if entry.is_file(follow_symlinks=False):
                yield name, entry.stat(follow_symlinks=False).st_size, entry.path
            elif entry.is_dir(follow_symlinks=False):
                folders.append((entry.path, f"{name}/"))
            else:
                raise not_a_plain_file(name)
