"""Whether the last run still checks out, so that it can stand for this one."""

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.run import RUN_FILES
from evidence.store.store import Store
from evidence.version import VERSION

_AGREE = "agree"


def is_intact(last: Run, store: Store) -> bool:
    """Of the run that leads to the nodes' folders. Those are checked by the cache, as each is reused."""
    traces = {name: node.trace for name, node in last.manifest.nodes.items() if node.trace}
    try:
        for name in RUN_FILES:
            last.read(name, last.manifest.files.get(name))
        last.audits()
        last.replays()
    except Refused:
        return False
    return store.runs.is_linked(last.id, traces) and not store.runs.has_strays(last.id, traces)


def is_consistent(last: Run, store: Store) -> bool:
    """The answer is remembered, so ask only once the run and its nodes' folders are known to be intact."""
    return store.memo.fact(_agreement(last.digest), lambda: _verdict(last)) == _AGREE


def note_written(digest: Digest, store: Store) -> None:
    """Records that were just derived from each other agree."""
    store.memo.fact(_agreement(digest), lambda: _AGREE)


def _agreement(digest: Digest) -> str:
    """Whether intact records agree with each other follows from their digest, so it is asked only once."""
    return f"records/{VERSION} {digest}"


def _verdict(run: Run) -> str:
    from evidence.reading.checks import check_records  # only for a manifest that this host has not met

    return "disagree" if any(check_records(run)) else _AGREE
