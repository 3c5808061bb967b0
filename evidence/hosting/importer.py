"""Imports a project's modules from their source, never from a `.pyc`, and keeps the bytes it saw."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType

from evidence.definition.location import is_project_file


class ProjectImporter:
    def __init__(self, root: str) -> None:
        self.root = root
        self.seen: dict[str, bytes] = {}
        """By absolute path."""
        self.imported: list[str] = []
        """The names of the modules, in the order in which they were begun."""
        self._compiled: dict[str, CodeType] = {}

    def read(self, path: str) -> bytes:
        """A file as it was when this was first asked for it. A relative path starts at the project."""
        path = os.path.normpath(os.path.join(self.root, os.path.expanduser(path)))
        if path not in self.seen:
            with open(path, "rb") as file:
                self.seen[path] = file.read()
        return self.seen[path]

    def compile(self, path: str) -> CodeType:
        if path not in self._compiled:
            if b"\0" in (source := self.read(path)):  # Python's own complaint names no file
                raise SyntaxError("this is not UTF-8 text; save it as that", (path, 1, 1, None))
            self._compiled[path] = compile(source, path, "exec", dont_inherit=True)
        return self._compiled[path]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            origin = os.path.abspath(spec.origin)
            if is_project_file(origin, self.root):
                spec.loader = _Loader(name, origin, self)
        return spec

    def import_pipeline(self, file: str) -> ModuleType:
        """From here on the project is this process's current folder, and first on its path."""
        os.chdir(self.root)
        sys.path.insert(0, self.root)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        name = os.path.splitext(file)[0]
        if name in sys.stdlib_module_names or name == "evidence" or not name.replace("-", "_").isidentifier():
            name = "_pipeline"
        path = f"{self.root}/{file}"
        spec = spec_from_file_location(name, path, loader=_Loader(name, path, self))
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, importer: ProjectImporter) -> None:
        super().__init__(name, path)
        self._importer = importer

    def get_code(self, fullname: str) -> CodeType:
        self._importer.imported.append(fullname)
        return self._importer.compile(self.path)
