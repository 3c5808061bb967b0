"""The `ev.sh` calls in a piece of code."""

import ast
from collections.abc import Iterator, Mapping

from evidence.definition.source import SourceFile, Unit
from evidence.definition.syntax import is_remark
from evidence.definition.uses import dotted
from evidence.records.canonical import Record

UNKNOWN = "${_}"
_DEEPEST_TEXT = 100
_KEEP_THEIR_TEXT = ("format", "format_map", "strip", "lstrip", "rstrip", "replace")


class Template(Record, frozen=True):
    text: str
    """Where it is not literal, `${_}` stands for each piece that is known only when the step runs."""
    extra_names: tuple[str, ...] | None
    """The names of the extra values, or None when they are passed with `**`."""
    literal: bool
    file: str
    line: int


class Lowered(Record, frozen=True):
    """A step that is one fixed command, and so needs no Python to run."""

    template: str
    constants: dict[str, object]


def templates_in(unit: Unit, source: SourceFile, closure: Mapping[str, object]) -> Iterator[Template]:
    for call in unit.uses.calls:
        if call.args and source.product_name(call.func) == "sh":
            names = tuple(keyword.arg for keyword in call.keywords if keyword.arg)
            yield Template(
                text=_Text(unit, source, closure).of(call.args[0]),
                extra_names=names if len(names) == len(call.keywords) else None,
                literal=isinstance(call.args[0], ast.Constant) and isinstance(call.args[0].value, str),
                file=source.path,
                line=call.lineno,
            )


def lower(unit: Unit, source: SourceFile) -> Lowered | None:
    if not isinstance(unit.node, ast.FunctionDef) or unit.node.decorator_list:
        return None
    match [statement for statement in unit.node.body if not is_remark(statement)]:
        case [ast.Return(value=ast.Call(func=function, args=[ast.Constant(value=str(text))]) as call)]:
            shadowed = dotted(function).partition(".")[0] not in unit.uses.names
            if shadowed or source.product_name(function) != "sh" or not all(k.arg for k in call.keywords):
                return None
            try:
                return Lowered(text, {str(k.arg): ast.literal_eval(k.value) for k in call.keywords})
            except (ValueError, TypeError):
                return None
    return None


class _Text:
    """As much of a string as can be read off the code: enough to see which programs a command starts."""

    def __init__(self, unit: Unit, source: SourceFile, closure: Mapping[str, object]) -> None:
        self._closure = closure
        self._uses = unit.uses
        self._source = source
        self._followed: set[str] = set()

    def of(self, node: ast.expr, depth: int = 0) -> str:
        if depth > _DEEPEST_TEXT:
            return UNKNOWN
        depth += 1
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.JoinedStr(values=pieces):
                return "".join(self.of(piece, depth) for piece in pieces)
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                return self.of(value, depth)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self.of(left, depth) + self.of(right, depth)
            case ast.BinOp(left=left, op=ast.Mod()):
                return self.of(left, depth).replace("%s", UNKNOWN)
            case ast.IfExp(body=body, orelse=orelse) if depth == 1:
                return f"{self.of(body)}\n{self.of(orelse)}"
            case ast.Call(
                func=ast.Attribute(value=glue, attr="join"), args=[ast.List(elts) | ast.Tuple(elts)]
            ):
                return self.of(glue, depth).join(self.of(item, depth) for item in elts)
            case ast.Call(func=ast.Attribute(value=value, attr=method)) if method in _KEEP_THEIR_TEXT:
                return self.of(value, depth)
            case ast.Call(func=function, args=[value]) if dotted(function).endswith("dedent"):
                return self.of(value, depth)
            case ast.Name() | ast.Attribute() if dotted(node).partition(".")[0] in self._uses.names:
                live = self._closure.get(dotted(node), self._source.live_value(node))
                return live if isinstance(live, str) else UNKNOWN
            case ast.Name(id=name) if name not in self._followed:
                self._followed.add(name)
                return self._variable(name, depth)
        return UNKNOWN

    def _variable(self, name: str, depth: int) -> str:
        """A whole command may have several versions, given here one per line; a piece must have just one."""
        versions: list[str] = []
        for node in sorted(self._uses.assignments, key=lambda node: node.lineno):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if node.value and dotted(target) == name:
                start = versions.pop() if versions and isinstance(node, ast.AugAssign) else ""
                versions.append(start + self.of(node.value, depth))
        return "\n".join(versions) if len(versions) == 1 or (versions and depth == 1) else UNKNOWN
