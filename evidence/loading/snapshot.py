"""Lays out a run's code in a folder of its own, for steps to import in a run and in a replay alike."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from typing import IO

from evidence.records.names import FOLDER_MARK, OUTSIDE
from evidence.records.node import Entry


def lay_out_code(
    root: str, code: Iterable[Entry], listed: Sequence[str], open_bytes: Callable[[Entry], IO[bytes]]
) -> None:
    """A name that was only listed becomes a link to nothing: it shows in a listing, but cannot be read."""
    os.makedirs(root)
    for entry in code:
        if not entry.path.startswith(OUTSIDE):
            os.makedirs(os.path.dirname(f"{root}/{entry.path}"), exist_ok=True)
            with open_bytes(entry) as source, open(f"{root}/{entry.path}", "xb") as copy:
                shutil.copyfileobj(source, copy)
    for name in listed:
        os.makedirs(os.path.dirname(f"{root}/{name}"), exist_ok=True)
    for name in listed:
        if not name.endswith(FOLDER_MARK) and not os.path.lexists(f"{root}/{name}"):
            os.symlink("not-an-input-of-this-step", f"{root}/{name}")
