"""The files that earlier runs of a pipeline gave as results, and that this run does not."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from evidence.errors import Refused
from evidence.loading.messages import Loaded
from evidence.reading.run import Run
from evidence.records.node import Entry
from evidence.records.plan import OWN_NAME


class Leftover(NamedTuple):
    path: str
    is_superseded: bool
    """It lies where a result of this plan belongs: an item of a fan-out, an untaken branch, an old index."""


def leftovers(earlier: Iterable[Run], loaded: Loaded, results: Sequence[Entry]) -> list[Leftover]:
    """`earlier` is newest first. The last run that skipped nothing has dealt with those before it."""
    in_use = {entry.path for entry in results}
    in_use.update(path for source in loaded.plan.sources for path in source.paths)
    places = {path.removesuffix(f"/{OWN_NAME}") for path, _ in loaded.plan.results}
    found: dict[str, bool] = {}
    for run in earlier:
        with suppress(Refused):
            extra = [entry for entry in run.results if entry.sha256 and entry.path not in in_use]
            if extra and run.notes.file != loaded.notes.file:
                continue
            found |= {entry.path: _belongs(entry, places) for entry in extra}
            nodes = run.manifest.nodes.values()
            if run.manifest.status == "succeeded" and all(node.status != "skipped" for node in nodes):
                break
    return [Leftover(*item) for item in sorted(found.items())]


def _belongs(entry: Entry, places: set[str]) -> bool:
    path = PurePosixPath(entry.path)
    owners = [path, *path.parents, *([path.with_suffix("")] if entry.role == "companion" else [])]
    return not places.isdisjoint(map(str, owners))
