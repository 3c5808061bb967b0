"""Opening a run in order to say something about it, which is allowed only once it has verified."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.run import Run, refuse
from evidence.records.canonical import Digest
from evidence.store.folder_reader import FolderReader
from evidence.store.memo import Memo
from evidence.store.store import Store
from verify.opening import open_run
from verify.remembering import RememberingRun
from verify.verification import Verification, examine

NOT_INTACT = "name an intact run or bundle; in your own project, `evidence run` makes a new one"


class Intact(NamedTuple):
    run: Run
    verification: Verification


class MemoReader(FolderReader):
    """Takes the digest of a payload that is untouched since the runner hashed it, as the cache does."""

    def __init__(self, place: FolderReader, memo: Memo) -> None:
        super().__init__(place.folder, place.store_root)
        self.memo = memo

    def payload_digests(self, digests: Collection[Digest]) -> dict[Digest, Digest]:
        return {digest: self.memo.digest(*found) for digest in digests if (found := self.locate(digest))}


@contextmanager
def open_intact(
    ref: str | None, store: str | None, from_dirs: Sequence[str] = (), *, recompute: bool = False
) -> Iterator[Intact]:
    """Raises `Refused` unless the run verifies. A bundle is always hashed afresh; a store if `recompute`."""
    with open_run(ref, store, from_dirs) as opened:
        reader = opened.reader
        if isinstance(reader, FolderReader) and not recompute:
            reader = MemoReader(reader, Store(reader.store_root).memo)
        run = RememberingRun(reader, opened)
        verification = examine(run)
        if verification.findings:
            raise Refused(verification.findings, NOT_INTACT)
        yield Intact(run, verification)


def require_nodes(run: Run) -> None:
    if not run.has_nodes:
        refusal = refuse("missing", f"run {run.id}", "came without artifacts, so no step is on record")
        raise Refused(refusal.findings, "use a bundle that was exported with its files, or manifest-only")
