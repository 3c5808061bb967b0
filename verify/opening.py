"""From what a user types to a run, wherever it is kept."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from evidence.errors import UsageError
from evidence.reading.reader import Reader
from evidence.reading.run import Run, refuse
from evidence.records.run import MANIFEST, RUN_FILES
from evidence.store.folder_reader import FolderReader
from evidence.store.store import STORE_NAME, Store
from verify.bundles import bijux, layout
from verify.supplied import SuppliedReader


@contextmanager
def open_run(ref: str | None, store: str | None = None, from_dirs: Sequence[str] = ()) -> Iterator[Run]:
    """The latest run, the one with this id or in this folder, or the one in this bundle.

    Records are checked as they are read; `verify.verification.examine` checks everything.
    """
    with ExitStack() as cleanup:
        run = Run(open_reader(ref, store, cleanup))
        yield Run(SuppliedReader(run, from_dirs), run) if from_dirs else run


def place_of(run: Run) -> Reader:
    """The reader of the store or bundle itself, without what `--from` adds to it."""
    return run.reader.inner if isinstance(run.reader, SuppliedReader) else run.reader


def open_reader(ref: str | None, store: str | None, cleanup: ExitStack) -> Reader:
    """The same places as `open_run`, for a run that may have no valid manifest."""
    if ref is None or not os.path.exists(ref):
        if ref and ("." in ref or "/" in ref):  # no id or digest has these
            raise UsageError(f"there is no run or bundle {ref!r}", "check the path")
        runs = Store.find(store).runs
        return FolderReader(runs.path(runs.resolve(ref)), runs.store_root)
    if os.path.isfile(ref):
        if bijux.is_bijux(ref):
            bijux.load(ref)
            message = "is a Bijux DAG bundle, which holds no sources or code; only `evidence verify` reads it"
            raise refuse("unsupported", ref, message)
        return _open_bundle(ref, cleanup)
    if _holds(ref, layout.DECLARATION, layout.CONTENTS, layout.TAG_MANIFEST):
        return _open_bundle(ref, cleanup)
    if (
        _holds(ref, MANIFEST, *RUN_FILES)
        or os.path.basename(os.path.dirname(os.path.realpath(ref))) == "runs"
    ):
        folder = os.path.realpath(ref)
        return FolderReader(folder, os.path.dirname(os.path.dirname(folder)))
    names = os.listdir(ref) if os.path.isdir(ref) else []
    inside = [name for name in sorted(names) if _holds(os.path.join(ref, name), layout.CONTENTS)]
    if len(names) == len(inside) == 1:  # the folder that an archive was unpacked into
        return _open_bundle(os.path.join(ref, inside[0]), cleanup)
    fix = "give a run's id or folder, a .tar.zst or .zip bundle, or the folder that holds bagit.txt"
    if inside:
        fix = f"did you mean {os.path.join(ref, inside[0])}?"
    elif STORE_NAME in names:
        fix = f"for that project's latest run, give --store {os.path.join(ref, STORE_NAME)}"
    raise UsageError(f"{ref} is neither a run nor a bundle", fix)


def _holds(folder: str, *any_of: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, name)) for name in any_of)


def _open_bundle(path: str, cleanup: ExitStack) -> Reader:
    from verify.bundles.reader import BundleReader, open_container  # a run in a store needs no archive code

    return BundleReader(open_container(path, cleanup))
