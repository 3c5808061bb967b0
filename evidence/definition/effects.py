"""What a module-level statement may do, beyond giving names their values."""

import ast
from collections.abc import Callable, Container
from enum import IntEnum

from evidence.definition.location import is_product
from evidence.definition.uses import dotted, executed
from evidence.records.canonical import Record

# A callable that is missing here only makes a step cover more than it needs to.
_INERT_MODULES = (
    "abc.", "collections.", "contextlib.contextmanager", "dataclasses.", "datetime.", "enum.", "fractions.",
    "functools.", "glob.", "itertools.", "json.load", "logging.getLogger", "math.", "numpy.arange",
    "numpy.array", "numpy.linspace", "numpy.random.default_rng", "operator.", "os.environ.get", "os.getenv",
    "os.listdir", "os.path.", "pandas.DataFrame", "pandas.read_", "pathlib.", "random.Random", "re.",
    "textwrap.", "time.", "tomllib.", "typing.", "yaml.safe_load",
)  # fmt: skip
_INERT_BUILTINS = frozenset({
    "abs", "all", "any", "bool", "bytes", "classmethod", "dict", "enumerate", "float", "frozenset", "int",
    "isinstance", "len", "list", "max", "min", "object", "open", "print", "property", "range", "repr",
    "reversed", "round", "set", "sorted", "staticmethod", "str", "sum", "tuple", "zip",
})  # fmt: skip
_INERT_METHODS = frozenset({
    "absolute", "endswith", "exists", "format", "get", "glob", "items", "iterdir", "join", "keys", "lower",
    "read", "read_bytes", "read_text", "resolve", "rglob", "split", "splitlines", "startswith",
    "strip", "upper", "values",
})  # fmt: skip
_CONTAINER_TYPES = frozenset({"dict", "list", "set", "defaultdict", "Counter", "OrderedDict"})
_DISPLAYS = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp)


class Effect(IntEnum):
    NONE = 0
    POSSIBLE = 1
    """It calls something unknown for its value: `table = load()`."""
    INTENDED = 2
    """It is there for what it does: `np.random.seed(0)`, `plt.rcParams[key] = 8`, `@register`."""


class Conduct(Record, frozen=True):
    effect: Effect
    fills: set[str]
    """The file's own lists, dicts and sets that it changes."""


def makes_container(statement: ast.AST) -> bool:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return False
    if isinstance(statement.value, ast.Call):
        return dotted(statement.value.func).rpartition(".")[2] in _CONTAINER_TYPES
    return isinstance(statement.value, _DISPLAYS)


def conduct(statement: ast.AST, containers: Container[str], resolve: Callable[[ast.expr], str]) -> Conduct:
    """`resolve` gives the full dotted name of a callable."""
    effect = Effect.NONE
    fills = set()
    for node in executed(statement):
        for subject, level in _actions(node):
            if (owner := _owner(subject)) in containers:
                fills.add(owner)
            elif isinstance(node, ast.Attribute | ast.Subscript) or not _is_inert(resolve(subject), level):
                effect = max(effect, level)
    return Conduct(effect, fills)


def _actions(node: ast.AST) -> list[tuple[ast.expr, Effect]]:
    """What a node calls or changes."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return [(node, Effect.INTENDED)]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return [(node.value.func, Effect.INTENDED)]
    if isinstance(node, ast.Expr):
        return [(call.func, Effect.INTENDED) for call in executed(node) if isinstance(call, ast.Call)]
    if isinstance(node, ast.Call):
        return [(node.func, Effect.POSSIBLE)]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [(callee(decorator), Effect.INTENDED) for decorator in node.decorator_list]
    return []


def callee(node: ast.expr) -> ast.expr:
    """`f` for each of `f`, `f(…)` and `f(…)(…)`."""
    while isinstance(node, ast.Call):
        node = node.func
    return node


def _owner(node: ast.expr) -> str:
    """`TABLE` for `TABLE[key]` and `TABLE.update`; nothing for `TABLE[key].run`, which may do more."""
    inner = node.value if isinstance(node, ast.Attribute | ast.Subscript) else None
    if isinstance(node, ast.Attribute) and node.attr in ("append", "add", "extend"):
        while isinstance(inner, ast.Subscript | ast.Call):
            inner = inner.value if isinstance(inner, ast.Subscript) else getattr(inner.func, "value", None)
    return inner.id if isinstance(inner, ast.Name) else ""


def _is_inert(name: str, level: Effect) -> bool:
    owner, dot, method = name.rpartition(".")
    if not dot:
        return name in _INERT_BUILTINS
    is_query = level is Effect.POSSIBLE and method in _INERT_METHODS
    return is_query or method in ("setter", "deleter") or is_product(owner) or name.startswith(_INERT_MODULES)
