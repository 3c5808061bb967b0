"""The name under which each payload is stored: its own where every file system and tool can take it."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from evidence.records.canonical import Digest
from evidence.records.node import Entry
from verify.bundles import layout

LONGEST_OWN_NAME = 150
"""Bytes. With the folders above it, a longer one may not unpack on Windows."""

_UNPORTABLE = re.compile(r'[<>:"\\|?*%]|[ .](?:/|$)')
_RESERVED = re.compile(r"/(?: |(?:con|prn|aux|nul|com\d|lpt\d|\.git|\.evidence|\.ds_store)(?:[./]|$)|\._)")


def is_portable(path: str) -> bool:
    return (
        path.isprintable()
        and not _UNPORTABLE.search(path)
        and not _RESERVED.search(f"/{path.lower()}")
        and len(path.encode()) <= LONGEST_OWN_NAME
        and unicodedata.is_normalized("NFC", path)
    )


def place_payloads(named: Iterable[Entry], carried: Collection[Digest]) -> dict[Digest, str]:
    """`named` are the entries that have a project path, the most deserving first."""
    places: dict[Digest, str] = {}
    spellings: dict[str, str] = {}
    for entry in named:
        digest = entry.sha256
        is_unplaced = digest in carried and digest not in places
        if is_unplaced and is_portable(entry.path) and _claim(entry.path, spellings):
            places[digest or ""] = layout.PROJECT + entry.path
    return {digest: places.get(digest) or layout.OBJECTS + digest for digest in carried}


def _claim(path: str, spellings: dict[str, str], suffix: str = "") -> bool:
    """Take a name, unless it or a folder above it is already taken by a file, or in another letter case."""
    folded = path.upper().casefold()
    if folded in spellings:
        return bool(suffix) and spellings[folded] == path + suffix
    folder = path.rpartition("/")[0]
    if folder and not _claim(folder, spellings, "/"):
        return False
    spellings[folded] = path + suffix
    return True
