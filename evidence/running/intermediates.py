"""Outputs with `keep=False`. They never enter the store, but wait in scratch space while needed."""

from bisect import bisect_right, insort
from collections import defaultdict

from evidence.planning.traversal import Traversal
from evidence.records.names import portable_name
from evidence.store.files import remove


class Intermediates:
    def __init__(self, root: str) -> None:
        self.may_drop = True
        self._root = root
        self._held: dict[str, int] = {}
        """The place in the depth-first order of each node whose outputs are here, or are being made."""
        self._places: list[int] = []
        self._watchers: dict[str, list[str]] = defaultdict(list)

    def __contains__(self, node_id: str | None) -> bool:
        return node_id in self._held

    def folder(self, node_id: str) -> str:
        return f"{self._root}/{portable_name(node_id)}"

    def reserve(self, node_id: str, place: int) -> None:
        if node_id not in self._held:
            self._held[node_id] = place
            insort(self._places, place)

    def count_after(self, place: int) -> int:
        return len(self._places) - bisect_right(self._places, place)

    def review(self, settled: str, traversal: Traversal) -> None:
        """Drop whatever was waiting only for this node. Each held output watches one consumer at a time."""
        walk = traversal.walk
        for producer in [*self._watchers.pop(settled, ()), settled]:
            if producer not in self._held or producer not in walk.settled or not self.may_drop:
                continue
            waiting = (name for name in reversed(walk.consumers(producer)) if name not in walk.settled)
            if consumer := next(waiting, None):
                self._watchers[consumer].append(producer)
            else:
                remove(self.folder(producer))
                self._places.remove(self._held.pop(producer))
                traversal.dropped.add(producer)
