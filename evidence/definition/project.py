"""The project's files and live data, each read once however many steps reach it."""

import os
from collections.abc import Callable
from functools import cached_property

from evidence.definition.data import Mask, Survey, survey
from evidence.definition.location import Namespace, is_project_file, loaded_modules, project_path
from evidence.definition.modules import ModuleFinder
from evidence.definition.source import SourceFile, Unit
from evidence.definition.templates import Template, templates_in

INSTALLED = "<installed>/"
"""Starts the name of a file outside the project, in which a step is defined."""


class Project:
    def __init__(self, root: str, read: Callable[[str], bytes], mask: Mask) -> None:
        self.root = os.path.abspath(root)
        self.read = read
        self.modules = ModuleFinder(self.root)
        self._mask = mask
        self._sources: dict[str, SourceFile] = {}
        self._templates: dict[Unit, list[Template]] = {}
        self._surveys: dict[int, tuple[Survey, object]] = {}

    @cached_property
    def loaded(self) -> dict[str, Namespace]:
        """By project path, the modules that were imported when the first step was analysed."""
        return dict(sorted(loaded_modules(self.root), key=lambda item: item[0]))

    def source(self, path: str, package: str = "", namespace: Namespace | None = None) -> SourceFile:
        if path not in self._sources:
            namespace = self.loaded.get(path, {}) if namespace is None else namespace
            package = namespace.get("__package__") or package
            self._sources[path] = SourceFile(path, self.read(path), namespace, package)
        return self._sources[path]

    def source_at(self, filename: str, namespace: Namespace) -> SourceFile | None:
        """The project file with this absolute name, if it is one."""
        if filename.endswith(".py") and is_project_file(filename, self.root):
            return self.source(project_path(filename, self.root), namespace=namespace)
        return None

    def installed_source(self, filename: str, namespace: Namespace) -> SourceFile:
        path = f"{INSTALLED}{namespace.get('__name__', '').replace('.', '/')}.py"
        if path not in self._sources:
            with open(filename, "rb") as file:
                content = file.read()
            self._sources[path] = SourceFile(path, content, namespace, namespace.get("__package__") or "")
        return self._sources[path]

    def templates(self, source: SourceFile, unit: Unit) -> list[Template]:
        if unit not in self._templates:
            self._templates[unit] = list(templates_in(unit, source, {}))
        return self._templates[unit]

    def survey(self, value: object) -> Survey:
        if id(value) not in self._surveys:
            self._surveys[id(value)] = (survey(value, self._mask), value)
        return self._surveys[id(value)][0]
