"""Rules for names that become paths, so that evidence unpacks on any file system."""

import re
from typing import Annotated

import msgspec

from evidence.records.canonical import digest_of

OUTSIDE = "<outside>"
"""Stands for the folder of a source that is not in the project."""

RelativePath = Annotated[
    str, msgspec.Meta(pattern=r"^(?!(?:[^/]*/)*\.{0,2}(?:/|$))[^\x00]+$", max_length=4096)
]
"""A path with `/` separators that cannot leave the folder it is joined to."""

_PLAIN = re.compile(r"\w(?:[\w.+-]{0,118}\w)?", re.ASCII)
_RESERVED_ON_WINDOWS = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def portable_name(node_id: str) -> str:
    """The name of a node's folder and default outputs: its id, unless some file system would object."""
    if _PLAIN.fullmatch(node_id) and not _RESERVED_ON_WINDOWS.match(node_id):
        return node_id
    slug = re.sub(r"\W+", "_", node_id, flags=re.ASCII)[:80]
    return f"{slug}-{digest_of(node_id.encode())[:12]}"


def is_relative_path(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))
