"""Rules for names that become paths, so that evidence unpacks on any file system."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

import msgspec

from evidence.records.canonical import digest_of

T = TypeVar("T")

OUTSIDE = "<outside>"
"""Stands for the folder of a source that is not in the project."""
FOLDER_MARK = "/.dir"
"""Ends the name of a folder, in a list that also names files."""

RelativePath = Annotated[
    str, msgspec.Meta(pattern=r"^(?!(?:[^/]*/)*\.{0,2}(?:/|(?![\s\S])))[^\x00]+$", max_length=4096)
]
"""A path with `/` separators that cannot leave the folder it is joined to."""

_RESERVED_ON_WINDOWS = r"(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)"
_PORTABLE = re.compile(rf"(?!{_RESERVED_ON_WINDOWS})\w(?:[\w.+-]{{0,118}}\w)?", re.ASCII)
_EXTENSION = re.compile(r"\.[^./]+(?:\.(?:gz|bgz|bz2|xz|zst))?\Z")


def portable_name(node_id: str) -> str:
    """The name of a node's folder and default outputs: its id, unless some file system would object."""
    if _PORTABLE.fullmatch(node_id):
        return node_id
    slug = re.sub(r"\W+", "_", node_id, flags=re.ASCII)[:80]
    return f"{slug}-{digest_of(node_id.encode())[:12]}"


def is_recordable(name: str) -> bool:
    """One line of real text. Odd spaces are fine: macOS puts one in the name of every screenshot."""
    return name.isprintable() or not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name)


def is_relative_path(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))


_MEDIA_TYPES = {
    "bcf": "application/x-bcf",
    "cram": "application/x-cram",
    "csv": "text/csv",
    "gz": "application/gzip",
    "html": "text/html",
    "ipynb": "application/x-ipynb+json",
    "jpeg": "image/jpeg",
    "jpg": "image/jpeg",
    "json": "application/json",
    "md": "text/markdown",
    "pdf": "application/pdf",
    "png": "image/png",
    "py": "text/x-python",
    "sam": "text/x-sam",
    "svg": "image/svg+xml",
    "tsv": "text/tab-separated-values",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}
ANY_MEDIA_TYPE = "application/octet-stream"
FOLDER_MEDIA_TYPE = "inode/directory"


def media_type_of(path: str, otherwise: str = ANY_MEDIA_TYPE) -> str:
    """By extension, from a table of our own: the system's differs from host to host."""
    return _MEDIA_TYPES.get(path.rpartition(".")[2].lower(), otherwise)


def split_extension(name: str) -> tuple[str, str]:
    """`("a.1", ".fq.gz")` for `a.1.fq.gz`: one extension, and any compression after it."""
    match = _EXTENSION.search(name, 1)
    return (name[: match.start()], match[0]) if match else (name, "")


def mate_names(name: str) -> list[str]:
    """The names of a pair of read files, from the name that a single file would have."""
    stem, extension = split_extension(name)
    return [f"{stem}_R1{extension}", f"{stem}_R2{extension}"]


IGNORED = frozenset({"__pycache__", ".DS_Store", ".ipynb_checkpoints", "Thumbs.db", ".git", ".evidence"})
"""Left out of source folders: other programs put them there, and no analysis should depend on them."""

LONGEST_LABEL = 200


def is_label(text: str) -> bool:
    return 0 < len(text) <= LONGEST_LABEL and is_recordable(text)


def item_labels(items: Mapping[Any, T] | Sequence[T]) -> dict[Any, T]:
    """What a fan-out calls each item: its key in a dict, itself if it is text or a number, else its position.

    Raises ValueError if these cannot all label nodes.
    """
    if isinstance(items, Mapping):
        keys, values = list(items), list(items.values())
    else:
        values = list(items)
        plain = all(isinstance(item, str | int | float) for item in values)
        keys = list(values) if plain else list(range(len(values)))
    seen = set()
    for key in keys:
        if not is_label(str(key)) or str(key).casefold() in seen:
            raise ValueError(f"item {key!r} {'comes twice' if is_label(str(key)) else 'cannot label a node'}")
        seen.add(str(key).casefold())
    if len(set(keys)) < len(keys):
        raise ValueError("two items are equal")
    return dict(zip(keys, values, strict=True))
