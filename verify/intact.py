"""Opening a run in order to say something about it, which is allowed only once it has verified."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.store.folder_reader import FolderReader
from evidence.store.store import Store
from verify.opening import open_run
from verify.remembering import RememberingRun
from verify.verification import Verification, examine

NOT_INTACT = "name an intact run or bundle; in your own project, `evidence run` makes a new one"


class Intact(NamedTuple):
    run: RememberingRun
    verification: Verification


class MemoReader(FolderReader):
    """Takes the digest of a payload that is untouched since the runner hashed it, as the cache does."""

    def __init__(self, place: FolderReader, store: Store) -> None:
        super().__init__(place.folder, place.store_root)
        self.store = store

    def payload_digests(self, digests: Collection[Digest]) -> dict[Digest, Digest]:
        return {
            digest: self.store.memo.digest(*found) for digest in digests if (found := self.locate(digest))
        }


@contextmanager
def open_intact(
    ref: str | None,
    store: str | None,
    from_dirs: Sequence[str] = (),
    *,
    recompute: bool = False,
    about: Callable[[Run], Collection[str] | None] = lambda run: None,
) -> Iterator[Intact]:
    """Raises `Refused` unless the run verifies. A bundle is always hashed afresh; a store if `recompute`.

    If the question is `about` some nodes only, what those do not rest on may go unchecked.
    """
    with open_run(ref, store, from_dirs) as opened:
        reader = opened.reader
        if isinstance(reader, FolderReader) and not recompute:
            reader = MemoReader(reader, Store(reader.store_root))
        run = RememberingRun(reader, opened)
        verification = examine(run, behind=about(run))
        if verification.findings:
            raise Refused(verification.findings, NOT_INTACT)
        yield Intact(run, verification)


def require_nodes(run: Run) -> None:
    if not run.has_nodes:
        finding = Finding("missing", f"run {run.id}", "came without artifacts, so no step is on record")
        raise Refused([finding], "use a bundle that was exported with its files, or manifest-only")
