"""The last time that each node succeeded, looked up in the stored runs."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from evidence.errors import Refused
from evidence.planning.differences import Ingredients, ingredients_of
from evidence.reading.outline import outline_of
from evidence.reading.run import Run
from evidence.store.runs import Runs


class Precedent(NamedTuple):
    run: Run
    ingredients: Ingredients


class History:
    """Reads this store's own runs newest first, and only as far back as a question needs."""

    def __init__(self, runs: Runs) -> None:
        self._unread: Iterator[Run] = (run for run in runs.finished() if not runs.is_imported(run.id))
        self._latest: dict[str, Run] = {}
        self._outline = cache(outline_of)

    def precedent(self, node_id: str) -> Precedent | Run | None:
        """None if no run holds the node; the run alone if its records of the node cannot be read."""
        while node_id not in self._latest and (run := next(self._unread, None)):
            for name, node in run.manifest.nodes.items():
                if node.status in ("ran", "reused"):
                    self._latest.setdefault(name, run)
        run = self._latest.get(node_id)
        with suppress(Refused):
            return Precedent(run, ingredients_of(run, node_id, self._outline(run).steps)) if run else None
        return run
