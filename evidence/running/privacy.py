"""What is private to one run, beyond the project and home folders."""

import os

from evidence.planning.preparation import Prepared
from evidence.records.names import OUTSIDE
from evidence.running.options import RunOptions


def private_folders(prepared: Prepared, options: RunOptions) -> list[tuple[str, str]]:
    """Each with the token that replaces it."""
    work = [(os.path.abspath(options.work_dir), "<work>")] if options.work_dir else []
    sources = {(os.path.dirname(path), OUTSIDE) for path in prepared.loaded.outside.values()}
    return [(prepared.store.root, "<store>"), (prepared.store.cache_root, "<cache>"), *work, *sorted(sources)]
