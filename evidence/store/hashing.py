"""SHA-256 over files and streams, in bounded memory."""

from collections.abc import Callable
from hashlib import sha256
from typing import IO

from evidence.records.canonical import Digest

CHUNK = 1 << 20


def hash_stream(source: IO[bytes], sink: Callable[[bytes], object] | None = None) -> Digest:
    """Hash what is left of `source`, handing the same bytes to `sink`."""
    digest = sha256()
    while chunk := source.read(CHUNK):
        digest.update(chunk)
        if sink:
            sink(chunk)
    return digest.hexdigest()


def hash_file(path: str) -> Digest:
    with open(path, "rb", buffering=0) as file:
        return hash_stream(file)
