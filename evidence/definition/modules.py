"""Which project files an import would load, found without importing anything."""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import resolve_name
from typing import NamedTuple

from evidence.definition.location import is_product, is_project_file, namespace_of, project_path
from evidence.definition.uses import Import

_SUFFIXES = (*EXTENSION_SUFFIXES, ".py")


class Module(NamedTuple):
    """A module of the project."""

    name: str
    file: str | None
    """Relative to the project. A namespace package has none."""
    folders: tuple[str, ...]
    """Where its submodules are, if it is a package."""

    @property
    def package(self) -> str:
        return self.name if self.folders else self.name.rpartition(".")[0]


class Imported(NamedTuple):
    modules: list[Module]
    """The project modules that an import loads, each package before its members."""
    library: str | None
    """Or the library that it loads, unless that is part of Python or of this product."""


class ModuleFinder:
    def __init__(self, root: str) -> None:
        self._root = root
        self._found: dict[str, Module | None] = {}

    def follow(self, entry: Import, package: str) -> Imported:
        try:
            name = resolve_name(entry.module, package)
        except ImportError:  # a relative import outside any package loads nothing
            return Imported([], None)
        member = f"{name}.{entry.member}"
        is_submodule = entry.member and (member in sys.modules or self.find(member))
        names = (member if is_submodule else name).split(".")
        chain = [self.find(".".join(names[: length + 1])) for length in range(len(names))]
        modules = [module for module in chain if module]
        if entry.member == "*" and chain[-1]:
            modules += self.members(chain[-1])  # its `__all__` may name any of them
        # A project folder without code, such as `yaml/`, gives way to a library of the same name.
        ours = any(module.file for module in modules)
        is_library = not (ours or is_product(name) or names[0] in sys.stdlib_module_names)
        return Imported(modules, ".".join(names) if is_library and not self._is_loaded(chain[-1]) else None)

    def members(self, package: Module) -> list[Module]:
        """The modules and packages directly inside a package."""
        names = {entry.partition(".")[0] for folder in package.folders for entry in os.listdir(folder)}
        found = (self.find(f"{package.name}.{name}") for name in sorted(names - {"", "__init__"}))
        return [module for module in found if module and module.file]

    def find(self, name: str) -> Module | None:
        if name not in self._found:
            self._found[name] = self._loaded(name) if name in sys.modules else self._search(name)
        return self._found[name]

    @staticmethod
    def _is_loaded(module: Module | None) -> bool:
        return module is not None and module.name in sys.modules

    def _loaded(self, name: str) -> Module | None:
        namespace = namespace_of(sys.modules[name])
        path = namespace.get("__file__")
        if path and not is_project_file(path, self._root):
            return None
        folders = self._project_folders(list(namespace.get("__path__", ())))
        return Module(name, path and project_path(path, self._root), folders) if path or folders else None

    def _search(self, name: str) -> Module | None:
        parent_name, _, last = name.rpartition(".")
        if parent_name:
            folders = parent.folders if (parent := self.find(parent_name)) else ()
        else:
            folders = self._project_folders([self._root, *sys.path])
        stems = [os.path.join(folder, last) for folder in folders]
        for stem in stems:
            for start, inside in ((os.path.join(stem, "__init__"), (stem,)), (stem, ())):
                for suffix in _SUFFIXES:
                    if os.path.isfile(start + suffix):
                        return Module(name, project_path(start + suffix, self._root), inside)
        portions = self._project_folders(stems)
        return Module(name, None, portions) if portions else None

    def _project_folders(self, paths: list[str]) -> tuple[str, ...]:
        folders = dict.fromkeys(map(os.path.abspath, paths))
        return tuple(path for path in folders if is_project_file(path, self._root) and os.path.isdir(path))
