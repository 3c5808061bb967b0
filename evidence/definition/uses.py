"""What a piece of code takes from outside itself."""

import ast
import re
from collections.abc import Iterable, Iterator

from evidence.definition.syntax import is_remark
from evidence.records.canonical import Record

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# pandas and statsmodels look names up for their caller: `query("p < @ALPHA")`, `ols("y ~ scale(x)")`.
_QUERY_NAME = r"(?<![\w@])@(\w+)"
_FORMULA = r"[\w)]\s?~\s?[\w(-]"


class Import(Record, frozen=True):
    module: str
    """With its leading dots, if it is relative."""
    member: str | None
    alias: str | None

    @property
    def name(self) -> str:
        """The name that it binds."""
        return self.alias or self.member or self.module.partition(".")[0]

    @property
    def target(self) -> str:
        """The dotted name of what it binds."""
        if self.member:
            return f"{self.module}.{self.member}"
        return self.module if self.alias else self.name


def imports_of(node: ast.Import | ast.ImportFrom) -> list[Import]:
    if isinstance(node, ast.Import):
        return [Import(alias.name, None, alias.asname) for alias in node.names]
    return [Import("." * node.level + (node.module or ""), alias.name, alias.asname) for alias in node.names]


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a chain of attributes. It starts with a dot when the chain does not start with a name."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(names)])


def parameters(function: Function) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, (given.vararg, given.kwarg))]


def defaults(function: Function) -> list[ast.expr]:
    return [*function.args.defaults, *filter(None, function.args.kw_defaults)]


def header(function: Function) -> list[ast.expr]:
    """What is evaluated where a function is defined, not where it is called."""
    if isinstance(function, ast.Lambda):
        return defaults(function)
    annotations = [*(parameter.annotation for parameter in parameters(function)), function.returns]
    return [*function.decorator_list, *defaults(function), *filter(None, annotations)]


def executed(statement: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a statement, without the bodies of its functions."""
    pending = [statement]
    while pending:
        yield (node := pending.pop())
        pending += header(node) if isinstance(node, Function) else ast.iter_child_nodes(node)


class _Scope:
    def __init__(self, local: Iterable[str] = ()) -> None:
        self.read: set[str] = set()
        self.bound = set(local)
        self.declared_global: set[str] = set()

    def free(self) -> set[str]:
        return self.read - self.bound


class Uses:
    """A survey of one statement or expression that stands at module level."""

    def __init__(self, node: ast.AST) -> None:
        self.attributes: set[str] = set()
        self.imports: list[Import] = []
        self.calls: list[ast.Call] = []
        self.assignments: list[ast.Assign | ast.AugAssign | ast.AnnAssign] = []
        self.paths: set[str] = set()
        self.names: set[str] = set()
        """The module-level and built-in names that it reads: not a function's own variables."""
        scope = self._scan([node], _Scope())
        self.names |= scope.read
        self.bound = scope.bound

    def _scan(self, nodes: Iterable[ast.AST], scope: _Scope) -> _Scope:
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name):
                (scope.read if isinstance(node.ctx, ast.Load) else scope.bound).add(node.id)
            elif isinstance(node, ast.Constant):
                if isinstance(node.value, str):
                    self._note_text(node.value, scope)
            elif isinstance(node, ast.Attribute):
                self.attributes.add(node.attr)
                pending.append(node.value)
            elif isinstance(node, Function | ast.ClassDef | Comprehension):
                pending += self._scan_inner_scope(node, scope)
            elif not is_remark(node):
                self._note(node, scope)
                pending += ast.iter_child_nodes(node)
        self.names |= scope.declared_global
        return scope

    def _scan_inner_scope(
        self, node: Function | ast.ClassDef | Comprehension, outer: _Scope
    ) -> list[ast.AST]:
        """Returns the parts of the node that belong to the outer scope."""
        if isinstance(node, Comprehension):
            first = node.generators[0]
            inside = [child for child in ast.iter_child_nodes(node) if child is not first]
            outer.read |= self._scan([first.target, *first.ifs, *inside], _Scope()).free()
            return [first.iter]
        if not isinstance(node, ast.Lambda):
            outer.bound.add(node.name)
        if isinstance(node, ast.ClassDef):
            outer.read |= self._scan(node.body, _Scope()).read  # its own names hide nothing from its methods
            return [*node.decorator_list, *node.bases, *node.keywords]
        body = node.body if isinstance(node.body, list) else [node.body]
        outer.read |= self._scan(body, _Scope(parameter.arg for parameter in parameters(node))).free()
        return [*header(node)]

    def _note_text(self, text: str, scope: _Scope) -> None:
        if text.startswith(("/", "~/")):
            self.paths.add(text)
        if "@" in text:
            scope.read.update(re.findall(_QUERY_NAME, text))
        if "~" in text and re.search(_FORMULA, text):
            scope.read.update(re.findall(r"\w+", text))

    def _note(self, node: ast.AST, scope: _Scope) -> None:
        if isinstance(node, ast.Call):
            self.calls.append(node)
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            self.assignments.append(node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            found = imports_of(node)
            self.imports += found
            scope.bound.update(entry.name for entry in found)
        elif isinstance(node, ast.Global):
            scope.declared_global.update(node.names)
        elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            scope.bound.add(node.name)
