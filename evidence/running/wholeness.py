"""Whether the last run still checks out, so that it can stand for this one."""

import mmap

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.run import RUN_FILES
from evidence.store.store import Store
from evidence.version import VERSION

_AGREE = "agree"
_UNKNOWN, _INTACT, _NOT_WANTED = range(3)


class Wholeness:
    """Of the store's last run. Its nodes' folders are checked by the cache, as each is reused."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._state = mmap.mmap(-1, 1)
        """Shared with forks."""

    def check_ahead(self) -> None:
        """For a fork, so that this process need not."""
        last = self._store.runs.latest
        if self._state[0] == _UNKNOWN and last and _is_intact(last, self._store):
            self._state[0] = _INTACT

    def call_off(self) -> None:
        """This run is known to differ from the last."""
        self._state[0] = _NOT_WANTED

    def holds(self) -> bool:
        """Ask only once every node has been reused, since part of the answer is remembered."""
        last, store = self._store.runs.latest, self._store
        if not (last and (self._state[0] == _INTACT or _is_intact(last, store))):
            return False
        return store.memo.fact(_agreement(last.digest), lambda: _verdict(last)) == _AGREE


def _is_intact(last: Run, store: Store) -> bool:
    traces = {name: node.trace for name, node in last.manifest.nodes.items() if node.trace}
    try:
        for name in RUN_FILES:
            last.read(name, last.manifest.files.get(name))
        last.audits()
        last.replays()
    except Refused:
        return False
    return store.runs.holds_only(last.id, traces)


def note_written(digest: Digest, store: Store) -> None:
    """Records that were just derived from each other agree."""
    store.memo.fact(_agreement(digest), lambda: _AGREE)


def _agreement(digest: Digest) -> str:
    """Whether intact records agree with each other follows from their digest, so it is asked only once."""
    return f"records/{VERSION} {digest}"


def _verdict(run: Run) -> str:
    from evidence.reading.checks import check_records  # only for a manifest that this host has not met

    return "disagree" if any(check_records(run)) else _AGREE
