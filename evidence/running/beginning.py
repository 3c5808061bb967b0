"""Sets the reading of a pipeline going."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import NamedTuple

from evidence.kinds import PathText
from evidence.loading.loader import Project, find_project, loading
from evidence.loading.messages import Loaded


class Reading(NamedTuple):
    project: Project
    finish: Callable[[], Loaded]


def begin_reading(pipeline: PathText | None, settings: Mapping[str, object], stack: ExitStack) -> Reading:
    """One that is not finished is given up when `stack` is closed."""
    project = find_project(None if pipeline is None else os.fspath(pipeline))
    if not project.file.endswith(".toml"):
        return Reading(project, stack.enter_context(loading(project, settings)))
    from evidence.recording.lowering import load_recorded  # not on a Python pipeline's start-up path

    return Reading(project, lambda: load_recorded(project, settings))
