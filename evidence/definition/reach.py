"""Follows names, imports and live values from a step to everything that can affect its result."""

import ast
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import FunctionType, ModuleType

from evidence.definition.data import Code, kept_values
from evidence.definition.effects import Effect
from evidence.definition.location import is_product, namespace_of
from evidence.definition.modules import Module, computed_import
from evidence.definition.project import Project
from evidence.definition.source import EFFECTS, SourceFile, Unit
from evidence.definition.state import cells
from evidence.definition.templates import Template, templates_in
from evidence.definition.uses import Import, defaults
from evidence.kinds import File
from evidence.records.canonical import Digest, digest_of
from evidence.records.plan import Part

_ANY_NAME = frozenset({"eval", "exec", "globals"})
_ANY_NAME_ATTRIBUTES = frozenset({"__globals__", "__subclasses__", "f_globals", "getmodule"})
_DESCRIBE_A_KIND = frozenset(
    {"media_type", "extension", "compare", "__annotations__", *vars(type("Empty", (), {}))}
    | {"__firstlineno__", "__static_attributes__"}
)
_IMPORTERS = ("importlib.import_module", "importlib.__import__", "__import__")


class Reach:
    """What one step covers. Each method notes something, and queues whatever that leads to."""

    def __init__(self, project: Project, home: SourceFile, step: Unit, original: ast.AST) -> None:
        self._project = project
        self._home = home
        self._step = step
        self._original = original
        self._queue: deque[Callable[[], None]] = deque()
        self._seen: set[object] = set()
        self._with_data = True
        self._code: dict[str, list[Digest]] = {}
        self._parts: list[Part] = []
        self.files = {home.path}
        self.imports: set[str] = set()
        self.templates: set[Template] = set()
        self.paths: set[str] = set()

    def parts(self) -> list[Part]:
        code = [Part("code", name, _combined(digests)) for name, digests in self._code.items()]
        return sorted({*code, *self._parts}, key=lambda part: (part.kind, part.name))

    def cover_command(self, name: str) -> None:
        """Cover a step that runs no Python."""
        self._note_code(self._home, name, self._step)
        self._note_text(self._home, self._step)

    def cover_function(self, function: FunctionType, decorated: Callable[..., object]) -> None:
        """Cover a Python step. `decorated` is what any decorators under `@ev.step` made of `function`."""
        home = self._home
        self._function(home, function, [self._step])
        for variable, value in kept_values(decorated).items():
            self._value(home, variable, value)
        # An input keeps its own kind, whatever the annotation says.
        self._queue.extend(partial(self._live_code, kind) for kind in _kinds_with_behaviour(File))
        for entry in home.unnamed_imports:
            self._import(home, entry)
        # The step runs in a process that has imported all of these, whether or not it uses them.
        others = [self._project.source(path) for path in self._project.loaded if path.endswith(".py")]
        for source in (other for other in others if other is not home):
            self._effects(source, source.effects(Effect.INTENDED))
            for entry in source.unnamed_imports:
                self._library(source, entry)
        for unit in home.effects(Effect.INTENDED):
            self._follow(home, unit)
        self._drain()
        # `samples = load()` might do anything, so its code is covered; but a new sample is no change of code.
        self._with_data = False
        self._effects(home, home.effects(Effect.POSSIBLE))
        self._drain()

    def _drain(self) -> None:
        while self._queue:
            self._queue.popleft()()

    def _is_new(self, *key: object) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _effects(self, source: SourceFile, units: list[Unit]) -> None:
        """Their order matters, also among the assignments to a name that they see with several values."""
        if units:
            versions = (source.definitions.get(name, []) for unit in units for name in unit.uses.names)
            chosen = {*units, *(u for group in versions if len(group) > 1 for u in group if not u.is_import)}
            self._definition(source, EFFECTS, [unit for unit in source.units if unit in chosen])

    def _definition(self, source: SourceFile, name: str, units: list[Unit]) -> None:
        for unit in units:
            if not _goes_without_saying(unit):
                self._note_code(source, name, unit)
            self._follow(source, unit)

    def _function(self, source: SourceFile, function: FunctionType, units: list[Unit]) -> None:
        """Cover a function apart from the statement that it stands in."""
        for unit in units:
            self._note_code(source, function.__code__.co_qualname, unit)
            self._follow(source, unit, cells(function))

    def _follow(self, source: SourceFile, unit: Unit, closure: Mapping[str, object] | None = None) -> None:
        if not self._is_new(unit):
            return
        self._note_text(source, unit, closure)
        self._imports_of(source, unit)
        if _can_reach_any_name(unit):
            self._queue.append(partial(self._whole, source))
        names = unit.uses.names.difference(closure or ())
        self._queue.extend(partial(self._name, source, name) for name in sorted(names))

    def _note_code(self, source: SourceFile, name: str, unit: Unit) -> None:
        self.files.add(source.path)
        self._code.setdefault(f"{source.path}:{name}", []).append(unit.digest)

    def _note_text(self, source: SourceFile, unit: Unit, closure: Mapping[str, object] | None = None) -> None:
        found = templates_in(unit, source, closure) if closure else self._project.templates(source, unit)
        self.templates.update(found)
        self.paths |= unit.uses.paths

    def _name(self, source: SourceFile, name: str) -> None:
        if self._is_new(source, name):
            self._definition(source, name, source.definitions.get(name, []))
            self._variable(source, name)

    def _variable(self, source: SourceFile, name: str) -> None:
        if self._with_data and name in source.namespace and _is_data(source, name):
            self._value(source, name, source.namespace[name])

    def _value(self, source: SourceFile, name: str, value: object) -> None:
        found = self._project.survey(value)
        self._parts.append(Part("data", f"{source.path}:{name}", found.digest))
        self.files.add(source.path)
        self.paths |= found.paths
        self._queue.extend(partial(self._live_code, code) for code in found.code)

    def _live_code(self, code: Code) -> None:
        """Cover the source of a function, class or module that data refers to."""
        if isinstance(code, FunctionType):
            namespace, filename = code.__globals__, code.__code__.co_filename
        else:
            namespace = namespace_of(code if isinstance(code, ModuleType) else sys.modules[code.__module__])
            filename = namespace.get("__file__") or ""
        at_home = namespace is self._home.namespace and not filename.startswith("<")
        source = self._home if at_home else self._project.source_at(filename, namespace)
        if source is None:
            if not filename.startswith("<") and (name := namespace.get("__name__")):
                self._import(self._home, Import(name, None, None))
        elif source is not self._home or isinstance(code, ModuleType):
            self._whole(source)
        elif isinstance(code, FunctionType):
            self._live_function(source, code)
        else:
            self._name(source, code.__qualname__.partition(".")[0])

    def _live_function(self, source: SourceFile, function: FunctionType) -> None:
        name = function.__code__.co_qualname
        nodes = source.find_function(function.__code__)
        if "<" not in name:
            if self._original not in nodes:
                self._name(source, name.partition(".")[0])
        else:
            self._function(source, function, [source.unit(n) for n in nodes if n is not self._original])

    def _whole(self, source: SourceFile) -> None:
        if not self._is_new(source):
            return
        self._parts.append(Part("module", source.path, source.digest))
        self.files.add(source.path)
        for unit in source.units:
            self._note_text(source, unit)
            self._imports_of(source, unit)
        for name in sorted(source.namespace):
            if name in source.definitions or not name.startswith("__"):
                self._variable(source, name)
        if any("__doc__" in unit.uses.names for unit in source.units):
            self._variable(source, "__doc__")

    def _imports_of(self, source: SourceFile, unit: Unit) -> None:
        for entry in unit.uses.imports:
            self._import(source, entry)
        for call in unit.uses.calls:
            if not call.args or source.resolve(call.func) not in _IMPORTERS:
                continue
            if computed := computed_import(call):
                self._import(source, computed)
            else:
                self._queue.extend(partial(self._file, path, "") for path in self._project.loaded)

    def _import(self, source: SourceFile, entry: Import) -> None:
        modules = self._library(source, entry)
        for module in modules:
            self._queue.append(partial(self._module, module))
        # `import lib` also gives `lib.stats` to a file once any other file has imported that.
        bound = modules[:1] if entry.name == entry.target else modules[-1:]
        for package in (module for module in bound if module.folders):
            for inner in self._project.modules.loaded_inside(package):
                if source.may_read_attributes(inner.name.removeprefix(f"{package.name}.").split(".")):
                    self._queue.append(partial(self._module, inner))

    def _library(self, source: SourceFile, entry: Import) -> list[Module]:
        """Note the library that an import loads, and return the project modules that it loads."""
        modules, library = self._project.modules.follow(entry, source.package)
        if library:
            self.imports.add(library)
        return modules

    def _module(self, module: Module) -> None:
        if module.file:
            self._file(module.file, module.package)

    def _file(self, path: str, package: str) -> None:
        if path.endswith(".py"):
            self._whole(self._project.source(path, package))
        elif self._is_new(path):  # a compiled extension
            self._parts.append(Part("module", path, digest_of(self._project.read(path))))
            self.files.add(path)


def _kinds_with_behaviour(parent: type[File]) -> Iterator[type[File]]:
    """Users' kinds that do more than name a format."""
    for kind in parent.__subclasses__():
        added = [name for name in vars(kind) if name not in _DESCRIBE_A_KIND]
        if not is_product(kind.__module__) and (added or len(kind.__bases__) > 1):
            yield kind
        yield from _kinds_with_behaviour(kind)


def _combined(digests: list[Digest]) -> Digest:
    return digests[0] if len(digests) == 1 else digest_of(" ".join(digests).encode())


def _goes_without_saying(unit: Unit) -> bool:
    """Whether a statement is an import like `import json`, whose name says all that there is to say."""
    return unit.is_import and all(
        entry.name == entry.target or is_product(entry.module) for entry in unit.uses.imports
    )


def _can_reach_any_name(unit: Unit) -> bool:
    uses = unit.uses
    return bool(
        uses.names & _ANY_NAME
        or uses.attributes & _ANY_NAME_ATTRIBUTES
        or (uses.names & {"__name__", "sys"} and "modules" in uses.attributes | uses.names)
    )


def _is_data(source: SourceFile, name: str) -> bool:
    """Whether a variable may hold anything that the code which defines it does not show."""
    value, units = source.namespace[name], source.definitions.get(name, [])
    if name == "__builtins__" or (units and all(unit.is_import for unit in units)):
        return False
    match units:
        case [Unit(node=ast.FunctionDef(decorator_list=[]) as node)]:
            has_attributes = type(value) is FunctionType and bool(vars(value))
            return has_attributes or not all(isinstance(item, ast.Constant) for item in defaults(node))
    return True
