"""From a pipeline that is being read to its plan and its store."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from evidence.loading.conda_files import with_conda_files
from evidence.loading.loader import Project
from evidence.planning.activating import Announce
from evidence.planning.preparation import Prepared, prepare
from evidence.running.beginning import Reading
from evidence.running.options import RunOptions
from evidence.store.store import STORE_NAME, Store


def store_of(project: Project, options: RunOptions) -> Store:
    root = os.fspath(options.store or f"{project.root}/{STORE_NAME}")
    return Store(root, os.fspath(options.cache_dir or ""))


def open_pipeline(
    reading: Reading,
    store: Store,
    options: RunOptions,
    stack: ExitStack,
    installing: Announce | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Prepared:
    """Conda environments are installed only if there is `installing` to tell of it.

    Another process may do `meanwhile`, if it has the time.
    """
    # Most keys will be the last run's, so their checks need not wait for the plan.
    if options.use_cache and not options.until and (last := next(store.runs.finished(), None)):
        keys = [node.key for node in last.manifest.nodes.values() if node.key]
        store.cache.check_ahead(keys, stack, meanwhile)
    project = reading.project
    return prepare(project, store, with_conda_files(reading.finish(), project.root), installing)
