"""From a pipeline's path to its plan and its store."""

import os
from collections.abc import Iterator
from itertools import islice

from evidence.kinds import PathText
from evidence.loading.conda_files import with_conda_files
from evidence.loading.loader import Project, find_project, load
from evidence.planning.activating import Announce
from evidence.planning.preparation import Prepared, prepare
from evidence.running.options import RunOptions
from evidence.store.store import STORE_NAME, Store

_MOST_CHECKED_AHEAD = 10_000


def locate(pipeline: PathText | None, options: RunOptions) -> tuple[Project, Store]:
    project = find_project(None if pipeline is None else os.fspath(pipeline))
    root = os.fspath(options.store or f"{project.root}/{STORE_NAME}")
    return project, Store(root, os.fspath(options.cache_dir or ""))


def open_pipeline(
    project: Project, store: Store, options: RunOptions, installing: Announce | None = None
) -> Prepared:
    """Conda environments are installed only if there is `installing` to tell of it."""
    if project.file.endswith(".toml"):
        from evidence.recording.lowering import load_recorded  # not on a Python pipeline's start-up path

        loaded = load_recorded(project, options.settings)
    else:
        loaded = load(project, options.settings, _checking_ahead(store) if options.use_cache else ())
    return prepare(project, store, with_conda_files(loaded, project.root), installing)


def _checking_ahead(store: Store) -> Iterator[None]:
    """Most keys will be the last run's, so their entries are checked while another process reads the plan."""
    last = store.runs.latest
    for node in islice(last.manifest.nodes.values(), _MOST_CHECKED_AHEAD) if last else ():
        if node.key:
            store.cache.check_ahead(node.key)
            yield
