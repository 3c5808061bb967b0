"""Which project files an import would load, found without importing anything."""

import ast
import os
import sys
from functools import cache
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


def computed_import(call: ast.Call) -> Import | None:
    """What a call of `import_module` may load, or None if that might be anything."""
    match (
        call.args[0],
        [*call.args[1:2], *(given.value for given in call.keywords if given.arg == "package")],
    ):
        case ast.Constant(str(name)), [ast.Constant(str(package))] if name.startswith("."):
            return Import(package + name, None, None)
        case ast.Constant(str(name)), _:
            return Import(name, None, None)
        case ast.JoinedStr([ast.Constant(str(start)), *_]) | ast.BinOp(ast.Constant(str(start))), _:
            return Import(start.rpartition(".")[0] or ".", "*", None) if "." in start else None
    return None


class ModuleFinder:
    def __init__(self, root: str) -> None:
        self._root = root
        self._found: dict[str, Module | None] = {}
        self.follow = cache(self._follow)
        self.loaded_inside = cache(self._loaded_inside)

    def _follow(self, entry: Import, package: str) -> Imported:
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
            modules += self._members(chain[-1])  # its `__all__` may name any of them
        # A project folder without code, such as `yaml/`, gives way to a library of the same name.
        ours = any(module.file for module in modules)
        is_library = not (ours or is_product(name) or names[0] in sys.stdlib_module_names)
        return Imported(modules, ".".join(names) if is_library and not self._is_loaded(chain[-1]) else None)

    def _loaded_inside(self, package: Module) -> list[Module]:
        """The modules anywhere inside a package that have been imported."""
        names = sorted(name for name in sys.modules if name.startswith(f"{package.name}."))
        return [module for name in names if (module := self.find(name))]

    def _members(self, package: Module) -> list[Module]:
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
