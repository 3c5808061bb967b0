"""What the authoring API needs to know about the process that it is called in."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.errors import StepDefinitionError

if TYPE_CHECKING:
    from evidence.authoring.builder import Builder

building: Builder | None = None
"""Set while a pipeline function runs."""

read_file: Callable[[str], bytes] = lambda path: Path(path).read_bytes()  # noqa: E731
"""The loader replaces this, so as to keep the very bytes that the pipeline saw."""


class Located(StepDefinitionError):
    """One that already starts with its file and line."""


def builder(caller: str) -> Builder:
    if building is None:
        raise StepDefinitionError(
            f"{caller} is used outside a pipeline", "move it into the @ev.pipeline function"
        )
    return building
