"""Type-tagged values, so that `1`, `1.0`, `"1"` and `True` never share a fingerprint.

A value is a JSON list that starts with its tag:

    data         ["none"]  ["bool", true]  ["int", "42"]  ["float", "0.5"]  ["str", "x"]  ["bytes", "00ff"]
                 ["path", "a/b"]  ["date", "2024-01-01"]  ["datetime", "2024-01-01T00:00:00"]
                 ["list", [value…]]  ["tuple", [value…]]  ["set", [value…]]  ["dict", [[key, value]…]]
    in a plan    ["source", source id]  ["output", node id, port]  ["gather", node id, port]
                 ["choice", condition, then, otherwise]
    in a trace   ["input", kind, [staged path…], build]
"""

import datetime
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from operator import itemgetter
from pathlib import Path, PurePath
from typing import Any

Value = list[Any]
Arguments = list[tuple[str, Value]]

DEEPEST_VALUE = 32
SEQUENCES = {"list": list, "tuple": tuple, "set": set}
REFERENCES = frozenset({"source", "output", "gather", "choice", "input"})

_CONTAINERS = frozenset({*SEQUENCES, "dict"})
_FORM = itemgetter(0)

_TAGGERS: dict[type, Callable[[Any], Value]] = {
    type(None): lambda _: ["none"],
    bool: lambda value: ["bool", value],
    int: lambda value: ["int", str(value)],
    float: lambda value: ["float", repr(value)],
    str: lambda value: ["str", value],
    bytes: lambda value: ["bytes", value.hex()],
    datetime.date: lambda value: ["date", value.isoformat()],
    datetime.datetime: lambda value: ["datetime", value.isoformat()],
}
_FORMS = {list: "list", tuple: "tuple", set: "set", frozenset: "set", Mapping: "dict", PurePath: "path"}
_PARSERS: dict[str, Callable[[Any], object]] = {
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
    "bytes": bytes.fromhex,
    "path": Path,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}


def _refuse(value: object) -> Value:
    raise ValueError(f"a value of type {type(value).__name__} cannot be recorded")


def tag(value: Any, other: Callable[[object], Value] = _refuse, depth: int = 0) -> Value:
    """Tag plain data; `other` is asked about everything else. Raises ValueError past the nesting limit."""
    if tagger := _TAGGERS.get(type(value)):
        return tagger(value)
    if depth == DEEPEST_VALUE:
        raise ValueError(f"it is nested more than {DEEPEST_VALUE} levels deep")
    match _form_of(value.__class__):  # as `isinstance` would, which sees through a proxy
        case None:
            return other(value)
        case "path":
            return ["path", value.as_posix()]
        case "dict":
            return ["dict", [[tag(k, other, depth + 1), tag(v, other, depth + 1)] for k, v in value.items()]]
        case "set":
            return ["set", sorted((tag(item, other, depth + 1) for item in value), key=repr)]
        case name:
            return [name, [tag(item, other, depth + 1) for item in value]]


@cache
def _form_of(kind: type) -> str | None:
    return next((form for base, form in _FORMS.items() if issubclass(kind, base)), None)


def untag(value: Value, other: Callable[[Value], object]) -> Any:
    """The inverse of `tag`; `other` is asked about references."""
    name = value[0]
    if parser := _PARSERS.get(name):
        return parser(value[1])
    if name == "none":
        return None
    if name in SEQUENCES:
        return SEQUENCES[name](untag(item, other) for item in value[1])
    if name == "dict":
        return {untag(key, other): untag(item, other) for key, item in value[1]}
    return other(value)


def leaves(value: Value) -> list[Value]:
    """Every value in `value` that is not a container, in order. A choice is a leaf."""
    if value[0] not in _CONTAINERS:
        return [value]
    items: list[Value] = [item for _, item in value[1]] if value[0] == "dict" else value[1]
    if _CONTAINERS.isdisjoint(map(_FORM, items)):
        return items.copy()
    return [leaf for item in items for leaf in leaves(item)]


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    if value[0] in SEQUENCES:
        return [value[0], [map_leaves(item, change) for item in value[1]]]
    if value[0] == "dict":
        return ["dict", [[key, map_leaves(item, change)] for key, item in value[1]]]
    return change(value)


def references(value: Value) -> Iterator[Value]:
    """Every reference in `value`, on both sides of each choice."""
    for leaf in leaves(value):
        if leaf[0] == "choice":
            for part in leaf[1:]:
                yield from references(part)
        elif leaf[0] in REFERENCES:
            yield leaf


def show(value: Value) -> str:
    """A value as a person would write it in Python, with references by name."""
    name = value[0]
    if name in SEQUENCES:
        return {"list": "[%s]", "tuple": "(%s)", "set": "{%s}"}[name] % ", ".join(map(show, value[1]))
    if name == "dict":
        return "{" + ", ".join(f"{show(key)}: {show(item)}" for key, item in value[1]) + "}"
    if name == "choice":
        return f"{show(value[2])} if {show(value[1])} else {show(value[3])}"
    if name == "input":
        return " + ".join(value[2]) + (f" ({value[1]}, {value[3]})" if value[3] else f" ({value[1]})")
    if name == "none":
        return "None"
    return repr(value[1]) if name == "str" else str(value[1])


def is_well_formed(value: object, depth: int = 0) -> bool:
    """Whether untrusted JSON is a value that every function here accepts."""
    if depth > 2 * DEEPEST_VALUE:
        return False
    match value:
        case ["input", str(), [str()] | [str(), str()], str()] | ["output" | "gather", str(), str()]:
            return True
        case ["source", str()] | ["none"] | ["bool", bool()]:
            return True
        case ["choice", condition, then, otherwise]:
            return all(is_well_formed(part, depth + 1) for part in (condition, then, otherwise))
        case ["list" | "tuple" | "set", list(items)]:
            return all(is_well_formed(item, depth + 1) for item in items)
        case ["dict", list(pairs)]:
            return all(
                isinstance(pair, list) and len(pair) == 2 and all(is_well_formed(x, depth + 1) for x in pair)
                for pair in pairs
            )
        case [str(name), str(text)] if name in _PARSERS and name != "bool":
            try:
                _PARSERS[name](text)
            except ValueError:
                return False
            return True
    return False
