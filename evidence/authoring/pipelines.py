"""`@ev.pipeline`, and the sample sheet that one reads."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from evidence.authoring import context, options
from evidence.errors import UsageError
from evidence.kinds import PathText

if TYPE_CHECKING:
    from evidence.sheets.sheet import Key, Row


class PipelineFunction:
    """Calling it from another pipeline adds its nodes to that one."""

    def __init__(self, function: Callable[..., object], environment: list[str]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.environment = environment

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        return self.function(*positional, **named)


def pipeline(function: Callable[..., object] | None = None, /, *, environment: options.Names = ()) -> Any:
    """Mark the function that wires steps together. `environment` names lock files to keep with each run."""
    decorate = functools.partial(PipelineFunction, environment=options.names("environment", environment))
    return decorate if function is None else decorate(function)


def sheet(
    path: PathText, columns: Sequence[str] | None = None, *, key: "Key" = ..., worksheet: str | None = None
) -> "list[Row]":
    """The rows of a CSV, TSV or xlsx file, each a dict of text. The file is kept with the run."""
    from evidence.sheets.sheet import read_sheet  # most pipelines have no sheet, and start faster without

    name = os.fspath(path)
    try:
        data = context.read_file(name)
    except OSError as error:
        raise UsageError(
            f"{name}: {error.strerror}", "give its path from the pipeline file's folder"
        ) from None
    return read_sheet(data, name, columns, key, worksheet)
