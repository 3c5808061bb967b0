"""A step's logs, as they go into the evidence."""

import os
import stat

from evidence.privacy import Masker
from evidence.records.node import LOGS
from evidence.wording import size

LARGEST_LOG = 16 << 20
"""Bytes kept of each log: its start and its end."""
_MARGIN = 1 << 14
"""Masked, then let go, on each side of a cut, so that the cut cannot leave half of a secret."""


def take_logs(folder: str, masker: Masker) -> dict[str, bytes]:
    """Read and remove those that are not empty."""
    logs = {}
    for name in LOGS:
        path = f"{folder}/{name}"
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            continue
        if status.st_size:
            if stat.S_ISREG(status.st_mode):
                logs[name] = _read(path, status.st_size, masker)
            os.unlink(path)
    return logs


def _read(path: str, length: int, masker: Masker) -> bytes:
    with open(path, "rb") as file:
        if length <= LARGEST_LOG:
            return masker.data(file.read(LARGEST_LOG))
        start = masker.data(file.read(LARGEST_LOG // 2))[:-_MARGIN]
        file.seek(-LARGEST_LOG // 2, os.SEEK_END)
        end = masker.data(file.read(LARGEST_LOG // 2))[_MARGIN:]
    return start + f"\n[about {size(length - LARGEST_LOG)} of this log left out]\n".encode() + end


def tail(log: bytes, lines: int = 15) -> str:
    return "\n".join(log[-4000:].decode(errors="replace").splitlines()[-lines:])
