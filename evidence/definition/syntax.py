"""The text by which code is hashed: the same for any layout of the code, and on every supported Python.

A node is `Type(field=value,…)`, with its fields in alphabetical order and the empty ones left out, so that
a field which a newer Python adds changes nothing. This module imports the standard library alone.
"""

import ast
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from json import dumps

_COSMETIC_FIELDS = frozenset({"ctx", "kind", "type_comment", "type_ignores"})


def code_digest(nodes: Sequence[ast.AST], docstrings: bool = False) -> str:
    return sha256(b"evidence/code/1\n" + encode(nodes, docstrings).encode("ascii")).hexdigest()


def encode(nodes: Sequence[ast.AST], docstrings: bool = False) -> str:
    """Uses no recursion, since Python accepts chains of `+` or `elif` that are deeper than its stack."""
    pieces: list[str] = []
    pending: list[object] = [_meaningful(nodes, docstrings)]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif isinstance(item, list):
            pieces.append("[")
            pending.append("]")
            for member in reversed(item):
                pending += (",", member if isinstance(member, ast.AST) else _literal(member))
        elif isinstance(item, ast.Constant):
            pieces.append(_literal(item.value))
        elif isinstance(item, ast.JoinedStr):
            pending += reversed(_f_string(item))
        elif isinstance(item, ast.AST):
            pieces.append(f"{type(item).__name__}(")
            pending.append(")")
            for field in _fields_backwards(item._fields):
                value = getattr(item, field, None)
                if isinstance(value, list):
                    value = _meaningful(value, docstrings)
                elif value is not None and not isinstance(value, ast.AST):
                    value = _literal(value)
                if value:
                    pending += (",", value, f"{field}=")
    return "".join(pieces)


def is_remark(node: object) -> bool:
    """Whether a statement is only a constant: a docstring, wherever it stands, or `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _meaningful(nodes: Sequence[object], docstrings: bool) -> list[object]:
    return [node for node in nodes if not isinstance(node, ast.Pass) and (docstrings or not is_remark(node))]


@cache
def _fields_backwards(fields: tuple[str, ...]) -> list[str]:
    return sorted(set(fields) - _COSMETIC_FIELDS, reverse=True)


def _literal(value: object) -> str:
    if isinstance(value, str):
        # Not repr, which follows the interpreter's Unicode tables. UTF-8 tells surrogates from their sum.
        return dumps(value if value.isascii() else value.encode("utf-8", "surrogatepass").decode("latin-1"))
    return hex(value) if type(value) is int else repr(value)


def _f_string(node: ast.JoinedStr) -> list[object]:
    """Pythons differ in how they split the text of an f-string, and in where they leave empty pieces."""
    pieces: list[object] = []
    text = ""
    for value in node.values:
        if isinstance(value, ast.FormattedValue):
            conversion = "" if value.conversion < 0 else f"!{chr(value.conversion)}"
            pieces += (_literal(text), "{", value.value, f"{conversion}:", value.format_spec or '""', "}")
            text = ""
        elif isinstance(value, ast.Constant):
            text += str(value.value)
    return [*pieces, _literal(text)]
