"""Whose a file is: the project's, or a library's."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import Any

Namespace = dict[str, Any]

PRODUCT = "evidence"
_PRODUCT_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def is_project_file(path: str, root: str) -> bool:
    """Whether a file or folder lies under `root`, outside any environment there and outside this product."""
    path, root = os.path.join(os.path.abspath(path), ""), os.path.join(os.path.abspath(root), "")
    if not path.startswith(root) or path.startswith((_PRODUCT_FOLDER, _STANDARD_FOLDER)):
        return False
    folder = root
    for name in path[len(root) :].split(os.sep)[:-1]:
        folder = os.path.join(folder, name)
        if name in _PACKAGE_FOLDERS or _is_environment(folder):
            return False
    return True


@cache
def _is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)


def is_library_file(path: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to this product."""
    return path.startswith((_PRODUCT_FOLDER, _STANDARD_FOLDER, "<frozen ")) or not (
        _PACKAGE_FOLDERS.isdisjoint(path.split(os.sep))
    )


def is_product(dotted_name: str) -> bool:
    return dotted_name.partition(".")[0] == PRODUCT


def is_step(value: object) -> bool:
    """Whether a value is one of this product's wrappers around a user's function."""
    return is_product(type(value).__module__) and callable(value) and hasattr(value, "__wrapped__")


def project_path(path: str, root: str) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")


def namespace_of(module: object) -> Namespace:
    """A module's variables, read without waking a module that loads on first use."""
    if not issubclass(type(module), ModuleType):
        return {}
    namespace: Namespace = object.__getattribute__(module, "__dict__")
    return namespace


def loaded_modules(root: str) -> Iterator[tuple[str, Namespace]]:
    """The project path and the variables of each project module that has been imported."""
    root = os.path.abspath(root)
    for module in list(sys.modules.values()):
        namespace = namespace_of(module)
        path = namespace.get("__file__")
        if not (isinstance(path, str) and os.path.normpath(path).startswith(root)):
            continue
        if namespace.get("__name__") != "__main__" and is_project_file(path, root):
            yield project_path(path, root), namespace
