"""From a pipeline's path to its plan and its store."""

import os

from evidence.kinds import PathText
from evidence.loading.loader import find_project, load
from evidence.planning.activating import Announce
from evidence.planning.preparation import Prepared, prepare
from evidence.running.options import RunOptions
from evidence.store.store import STORE_NAME, Store


def open_pipeline(
    pipeline: PathText | None, options: RunOptions, installing: Announce | None = None
) -> Prepared:
    """Conda environments are installed only if there is `installing` to tell of it."""
    project = find_project(None if pipeline is None else os.fspath(pipeline))
    root = os.fspath(options.store or f"{project.root}/{STORE_NAME}")
    store = Store(root, os.fspath(options.cache_dir or ""))
    return prepare(project, store, load(project, options.settings), installing)
