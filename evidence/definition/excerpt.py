"""The few lines that show how a part of a definition changed. Nothing is executed."""

import ast
from difflib import unified_diff
from importlib.util import decode_source

from evidence.definition.effects import Effect
from evidence.definition.source import EFFECTS, SourceFile, first_line
from evidence.definition.syntax import is_remark
from evidence.errors import StepDefinitionError
from evidence.records.plan import Part

MOST_LINES = 12
LONGEST_LINE = 160


def source_diff(part: Part, old_file: bytes, new_file: bytes) -> str:
    """Empty when there is nothing to show: for data read from elsewhere, or a file that is not Python."""
    name = None if part.kind == "module" else part.name.rpartition(":")[2]
    try:
        old, new = _lines(old_file, name), _lines(new_file, name)
    except StepDefinitionError:
        return ""
    lines = ["…" if line.startswith("@@") else line for line in unified_diff(old, new, n=1, lineterm="")][3:]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"… {len(lines) - MOST_LINES + 1} more lines"]
    return "\n".join(line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…" for line in lines)


def _lines(content: bytes, name: str | None) -> list[str]:
    """The lines of a definition, or of the whole file, less those that hold only a comment or a docstring."""
    source = SourceFile("", content, {})
    text = decode_source(content).split("\n")
    numbers = sorted({number for node in _nodes(source, name) for number in _code_lines(node, text)})
    return [text[number - 1].rstrip() for number in numbers]


def _nodes(source: SourceFile, name: str | None) -> list[ast.stmt | ast.Lambda]:
    if name is None:
        return [unit.node for unit in source.units]
    if name == EFFECTS:
        return [unit.node for unit in source.effects(Effect.POSSIBLE)]
    if name in source.definitions:
        return [unit.node for unit in source.definitions[name]]
    first, last = name.partition(".")[0], name.rpartition(".")[2]
    inside = (node for unit in source.definitions.get(first, source.units) for node in ast.walk(unit.node))
    if last == "<lambda>":
        return [node for node in inside if isinstance(node, ast.Lambda)]
    return [node for node in inside if isinstance(node, ast.FunctionDef) and node.name == last]


def _code_lines(root: ast.stmt | ast.Lambda, text: list[str]) -> set[int]:
    in_strings: set[int] = set()
    in_remarks: set[int] = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            in_strings.update(_span(node))
        elif isinstance(node, ast.Expr) and is_remark(node):
            in_remarks.update(_span(node))
    lines = range(first_line(root), _span(root).stop)
    code = {number for number in lines if text[number - 1].lstrip()[:1] not in ("", "#")}
    return (code | in_strings) - in_remarks | {root.lineno}


def _span(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
