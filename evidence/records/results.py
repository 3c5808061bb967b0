"""Where in the project each file of a plan's results belongs."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from evidence.records.inputs import Artifact, Resolution, pieces, renamed
from evidence.records.names import mate_names, portable_name, split_extension
from evidence.records.node import Entry
from evidence.records.plan import OWN_NAME
from evidence.records.values import REFERENCES, Value, leaves


def result_entries(
    wanted: Sequence[tuple[str, Value]], resolve: Callable[[Value], Resolution]
) -> list[Entry]:
    """Each file of each result that exists, under its path in the project."""
    found = [item for path, value in wanted for item in _artifacts(path, value, resolve)]
    own_names = Counter(_under_own_name(path, artifact).casefold() for path, artifact in found)
    entries = {}
    for path, artifact in found:
        parts = pieces(artifact.entries)
        if path.endswith(f"/{OWN_NAME}"):
            is_unique = own_names[_under_own_name(path, artifact).casefold()] == 1
            producer = portable_name(artifact.entries[0].node_id or artifact.entries[0].port)
            folder = path.removesuffix(OWN_NAME) + ("" if is_unique else f"{producer}/")
            names = [folder + posixpath.basename(part[0].path) for part in parts]
        else:
            names = mate_names(path) if len(parts) == 2 else [path]
        for name, part in zip(names, parts, strict=True):
            for entry in part:
                is_within = entry.path.startswith(part[0].path)  # else a companion like `x.dict` of `x.fa`
                old, new = (head if is_within else split_extension(head)[0] for head in (part[0].path, name))
                place = new + entry.path[len(old) :]
                entries[place] = renamed(entry, place)
    return list(entries.values())


def _artifacts(
    path: str, value: Value, resolve: Callable[[Value], Resolution]
) -> Iterator[tuple[str, Artifact]]:
    """A fan-out, or a collection that a branch chose, fills a folder."""
    resolved = resolve(value) if value[0] in REFERENCES else None
    if isinstance(resolved, Artifact):
        yield path, resolved
    elif resolved:
        for leaf in leaves(resolved):
            yield from _artifacts(f"{path.removesuffix('/' + OWN_NAME)}/{OWN_NAME}", leaf, resolve)


def _under_own_name(path: str, artifact: Artifact) -> str:
    if not path.endswith(OWN_NAME):
        return path
    return path.removesuffix(OWN_NAME) + posixpath.basename(artifact.entries[0].path)
