"""From a pipeline's path to its plan and its store."""

import os
from contextlib import ExitStack

from evidence.kinds import PathText
from evidence.loading.conda_files import with_conda_files
from evidence.loading.loader import Project, find_project, load
from evidence.planning.activating import Announce
from evidence.planning.preparation import Prepared, prepare
from evidence.running.options import RunOptions
from evidence.store.store import STORE_NAME, Store


def locate(pipeline: PathText | None, options: RunOptions) -> tuple[Project, Store]:
    project = find_project(None if pipeline is None else os.fspath(pipeline))
    root = os.fspath(options.store or f"{project.root}/{STORE_NAME}")
    return project, Store(root, os.fspath(options.cache_dir or ""))


def open_pipeline(
    project: Project, store: Store, options: RunOptions, stack: ExitStack, installing: Announce | None = None
) -> Prepared:
    """Conda environments are installed only if there is `installing` to tell of it."""

    def check_ahead() -> None:
        """Most keys will be the last run's, so their checks need not wait for the plan."""
        if options.use_cache and not options.until and (last := store.runs.latest):
            store.cache.check_ahead([node.key for node in last.manifest.nodes.values() if node.key], stack)

    if project.file.endswith(".toml"):
        from evidence.recording.lowering import load_recorded  # not on a Python pipeline's start-up path

        check_ahead()
        loaded = load_recorded(project, options.settings)
    else:
        loaded = load(project, options.settings, meanwhile=check_ahead)
    return prepare(project, store, with_conda_files(loaded, project.root), installing)
