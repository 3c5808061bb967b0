"""A step's definition: the code and data that it reaches, and what else can be read off that code."""

import ast
import os
from collections.abc import Callable
from copy import copy
from types import FunctionType

from evidence.definition.data import Mask, unwrap
from evidence.definition.project import INSTALLED, Project
from evidence.definition.reach import Reach
from evidence.definition.source import SourceFile
from evidence.definition.templates import Lowered, Template, lower, templates_in
from evidence.definition.uses import Function
from evidence.errors import StepDefinitionError
from evidence.records.canonical import Record
from evidence.records.plan import Part

__all__ = ["Analysis", "Lowered", "ProjectCode", "Template"]


class Analysis(Record, frozen=True):
    parts: list[Part]
    """Sorted by kind and name."""
    files: list[str]
    """The project files that the parts come from."""
    imports: list[str]
    """The modules that it uses from outside the project, bar Python's own and this product."""
    templates: list[Template]
    own_templates: list[Template]
    """Those in its own body. The rest may be meant for other steps, with other parameters."""
    lowered: Lowered | None
    paths: list[str]
    """The strings in its code and data that look like absolute paths, unmasked."""


class ProjectCode:
    """Analyses the steps of a project that this process has imported.

    `read` gives the bytes that were imported for a project path, and `mask` takes the project's own
    location out of a string. Live data is hashed when a step first reaches it.
    """

    def __init__(self, root: str, read: Callable[[str], bytes], mask: Mask) -> None:
        self._project = Project(root, read, mask)

    def analyse(self, function: Callable[..., object]) -> Analysis:
        """`function` is what stands under `@ev.step`."""
        inner = unwrap(function)
        source, node = self._locate(inner)
        assert isinstance(inner, FunctionType)
        step = source.unit(_without_defaults(node))
        lowered = lower(step, source) if inner is function else None
        reach = Reach(self._project, source, step, node)
        if lowered:
            reach.cover_command(inner.__code__.co_qualname)
        else:
            reach.cover_function(inner, function)
            if source.path.startswith(INSTALLED):
                reach.imports.add(source.namespace["__name__"])
        return Analysis(
            parts=reach.parts(),
            files=sorted(path for path in reach.files if not path.startswith(INSTALLED)),
            imports=sorted(reach.imports),
            templates=sorted(reach.templates, key=lambda found: (found.file, found.line, found.text)),
            own_templates=list(templates_in(step, source, {})),
            lowered=lowered,
            paths=sorted(reach.paths),
        )

    def _locate(self, function: object) -> tuple[SourceFile, Function]:
        if isinstance(function, FunctionType):
            filename, namespace = function.__code__.co_filename, function.__globals__
            source = self._project.source_at(filename, namespace)
            if source is None and filename.endswith(".py") and os.path.isfile(filename):
                source = self._project.installed_source(filename, namespace)
            if source and len(nodes := source.find_function(function.__code__)) == 1:
                return source, nodes[0]
        raise StepDefinitionError(
            f"the source of step {getattr(function, '__name__', function)} cannot be found, "
            "so a change to it would go unnoticed",
            "define it with `def` in a .py file",
        )


def _without_defaults(function: Function) -> Function:
    """The values that a step is really given are keyed apart from its code."""
    function = copy(function)
    arguments: ast.arguments = copy(function.args)
    arguments.defaults, arguments.kw_defaults = [], []
    function.args = arguments
    return function
