"""One Python file, parsed once and cut into the units that a step can reach."""

import ast
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property, partial
from types import CodeType, FunctionType

from evidence.definition.effects import Conduct, Effect, callee, conduct, makes_container
from evidence.definition.location import PRODUCT, Namespace, is_product, is_step, namespace_of
from evidence.definition.syntax import code_digest, is_remark
from evidence.definition.uses import Function, Import, Uses, dotted, imports_of
from evidence.errors import StepDefinitionError

EFFECTS = "<module>"
"""The name of the part that holds a file's statements with side effects."""

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Unit:
    """A module-level statement, or one function."""

    def __init__(self, node: ast.stmt | ast.Lambda, docstrings: bool) -> None:
        self.node = node
        self._docstrings = docstrings

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.node)

    @cached_property
    def digest(self) -> str:
        return code_digest([self.node], self._docstrings)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def bound(self) -> set[str]:
        if isinstance(self.node, ast.FunctionDef | ast.ClassDef):
            return {self.node.name}  # spares a survey of each function that no step reaches
        return self.uses.bound


class SourceFile:
    """`namespace` holds the module's live variables, and is empty if the module has not been imported."""

    def __init__(self, path: str, content: bytes, namespace: Namespace, package: str = "") -> None:
        self.path = path
        self.namespace = namespace
        self.package = package
        self._docstrings = b".__doc__" in content or b"getdoc(" in content
        self._tree = _parse(path, content)
        self.units = [self.unit(node) for node in _run_on_import(self._tree.body)]
        self._imports: dict[str, Import] = {}
        self._aliases: dict[str, ast.expr] = {}
        self._functions: dict[tuple[int, str], ast.FunctionDef | ast.AsyncFunctionDef] = {}
        self._entry_points: set[ast.AST] = set()
        self._decorator_names: set[str] = set()
        self._index()

    def unit(self, node: ast.stmt | ast.Lambda) -> Unit:
        return Unit(node, self._docstrings)

    def _index(self) -> None:
        """Also takes `@ev.step(…)` off each step: its options are keyed apart, or not at all."""
        functions = []
        for node in _statements(self._tree.body):
            match node:
                case ast.Import() | ast.ImportFrom():
                    for entry in imports_of(node):
                        self._imports.setdefault(entry.target if entry.name == "*" else entry.name, entry)
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name() | ast.Attribute() as value):
                    self._aliases.setdefault(name, value)
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    functions.append(node)
        for function in functions:
            self._functions[first_line(function), function.name] = function
            ours = [
                d for d in function.decorator_list if self.product_name(callee(d)) in ("step", "pipeline")
            ]
            if ours:
                self._entry_points.add(function)
                self._decorator_names.update(*(Uses(decorator).names for decorator in ours))
                function.decorator_list = [d for d in function.decorator_list if d not in ours]

    def resolve(self, node: ast.expr) -> str:
        """The dotted name of an expression, seen through imports and aliases."""
        first, dot, rest = dotted(callee(node)).partition(".")
        if first in self._aliases and first not in self._imports:
            first, dot, rest = (dotted(self._aliases[first]) + dot + rest).partition(".")
        return (self._imports[first].target if first in self._imports else first) + dot + rest

    def product_name(self, node: ast.expr) -> str | None:
        """`sh` for an expression that means `evidence.sh`, however that was imported; and so on."""
        if isinstance(node, ast.Attribute) and self.live_value(node.value) is sys.modules[PRODUCT]:
            return node.attr  # not through its value: the product loads each name on first use
        value = self.live_value(node)
        if isinstance(value, partial):
            value = value.func
        if isinstance(value, FunctionType):  # perhaps one made by another, as in `large = ev.step(threads=8)`
            return value.__qualname__.partition(".")[0] if is_product(value.__module__ or "") else None
        name = self.resolve(node)
        starred = f"{PRODUCT}.*" in self._imports and "." not in name
        return name.rpartition(".")[2] if starred or is_product(name) else None

    def live_value(self, node: ast.expr) -> object:
        """What `name` or `module.name` holds now, or None."""
        first, *rest = dotted(node).split(".")
        value = self.namespace.get(first)
        for name in rest:
            value = namespace_of(value).get(name)
        return value

    def find_function(self, code: CodeType) -> list[Function]:
        """The source of a live function: several candidates only for lambdas that cannot be told apart."""
        if code.co_name != "<lambda>":
            found = self._functions.get((code.co_firstlineno, code.co_name))
            return [found] if found else []
        on_line = self._lambdas[code.co_firstlineno]
        starts = {(line, column) for line, _, column, _ in code.co_positions()}
        exact = [node for node in on_line if (node.body.lineno, node.body.col_offset) in starts]
        return [*(exact or on_line)]

    @cached_property
    def _lambdas(self) -> dict[int, list[ast.Lambda]]:
        found = defaultdict(list)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Lambda):
                found[node.lineno].append(node)
        return found

    @cached_property
    def digest(self) -> str:
        return code_digest([unit.node for unit in self.units], self._docstrings)

    @cached_property
    def _conduct(self) -> dict[Unit, Conduct]:
        containers = {name for unit in self.units if makes_container(unit.node) for name in unit.bound}
        return {
            unit: conduct(unit.node, containers, self.resolve)
            for unit in self.units
            if unit.node not in self._entry_points and not self._makes_step(unit)
        }

    def _makes_step(self, unit: Unit) -> bool:
        values = [self.namespace.get(name) for name in unit.bound]
        is_definition = isinstance(unit.node, ast.Assign | ast.FunctionDef) and bool(values)
        return is_definition and all(is_step(value) for value in values)

    @cached_property
    def definitions(self) -> dict[str, list[Unit]]:
        """For each name, the statements that bind it or fill it, in the order in which they run."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            fills = self._conduct[unit].fills if unit in self._conduct else set()
            for name in unit.bound | fills:
                found.setdefault(name, []).append(unit)
        return found

    def effects(self, level: Effect) -> list[Unit]:
        """The statements that do at least this much, in the order in which they run."""
        return [unit for unit, found in self._conduct.items() if found.effect >= level]

    @cached_property
    def unnamed_imports(self) -> list[Import]:
        """Module-level imports that the file never names: star imports, and those made for an effect."""
        main_blocks = [node for node in self._tree.body if _is_main_block(node)]
        surveys = [*(unit.uses for unit in self.units), *map(Uses, main_blocks)]
        named = self._decorator_names.union(*(uses.names for uses in surveys))
        at_top = [unit for unit in self.units if not isinstance(unit.node, Function | ast.ClassDef)]
        return [entry for unit in at_top for entry in unit.uses.imports if entry.name not in named]

    def may_read_attributes(self, names: Iterable[str]) -> bool:
        return self._attributes is None or self._attributes.issuperset(names)

    @cached_property
    def _attributes(self) -> set[str] | None:
        """The attributes that the file spells out, or None if it computes the names of some."""
        if any(unit.uses.names & {"getattr", "vars"} for unit in self.units):
            return None
        return set().union(*(unit.uses.attributes for unit in self.units))


def first_line(node: ast.stmt | ast.Lambda) -> int:
    """Where a statement starts, decorators included."""
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return decorators[0].lineno if decorators else node.lineno


def _parse(path: str, content: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # importing the file gives the same warnings
            return ast.parse(content, path)
    except (SyntaxError, ValueError, RecursionError) as error:
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise StepDefinitionError(
            f"{path}:{line}: {problem}", "correct the file: a step imports it"
        ) from None


def _run_on_import(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run when a file is imported, with one statement for each imported name."""
    for node in body:
        if isinstance(node, ast.If) and _is_main_block(node):
            yield from _run_on_import(node.orelse)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy(node)
                single.names = [alias]
                yield single
        elif not is_remark(node):
            yield node


def _is_main_block(node: ast.stmt) -> bool:
    match node:
        case ast.If(ast.Compare(left, [ast.Eq()], [right])):
            sides = {side.value if isinstance(side, ast.Constant) else dotted(side) for side in (left, right)}
            return sides == {"__name__", "__main__"}
    return False


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every statement, the outer ones first."""
    found = list(body)
    for node in found:
        yield node
        for block in _BLOCKS:
            found += getattr(node, block, ())
