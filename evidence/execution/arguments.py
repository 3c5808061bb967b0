"""A node's recorded parameters as Python values, and as the words of its command."""

import json
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from evidence.errors import EvidenceError, StepDefinitionError, did_you_mean
from evidence.kinds import File, Reads
from evidence.records.names import mate_names, portable_name
from evidence.records.plan import SINGLE_PORT, VALUE_KIND, Definition, Port
from evidence.records.values import Arguments, Value, untag
from evidence.shell.template import parse


def output_path(node_id: str, definition: Definition, port: Port) -> str:
    """Where a command writes an output, in the step's folder."""
    infix = "" if len(definition.outputs) == 1 else f".{port.name}"
    return port.path or f"{portable_name(node_id + infix)}{port.extension}"


def open_arguments(parameters: Arguments, folder: str, kinds: Mapping[str, type[File]]) -> dict[str, Any]:
    """`folder` is where the inputs are staged. A kind that is not in `kinds` still offers every attribute."""

    def staged(reference: Value) -> object:
        _, kind, paths, build = reference
        if kind == VALUE_KIND:
            with open(f"{folder}/{paths[0]}", "rb") as file:
                try:
                    return json.load(file)
                except (ValueError, RecursionError):
                    raise EvidenceError(f"its input {paths[0]} does not hold JSON") from None
        # Not through the constructor, which a user's kind may have changed.
        artifact = object.__new__(kinds.get(kind, Reads))
        artifact.paths, artifact.companions, artifact.build = tuple(paths), (), build
        return artifact

    return {name: untag(value, staged) for name, value in parameters}


class _Output(File):
    """`{out}`. Its `r1` and `r2` are the names to use when the output is a pair."""

    r1 = property(lambda self: mate_names(self.paths[0])[0])
    r2 = property(lambda self: mate_names(self.paths[0])[1])


def command_for(
    template: str, node_id: str, definition: Definition, threads: int, values: Mapping[str, object]
) -> str:
    outputs = {port.name: _Output(output_path(node_id, definition, port)) for port in definition.outputs}
    scope = {
        "threads": threads,
        "label": node_id[len(definition.name) + 1 :],
        SINGLE_PORT: outputs.get(SINGLE_PORT) if len(outputs) == 1 and SINGLE_PORT in outputs else outputs,
        **values,
    }

    def look_up(field: tuple[str, ...]) -> str | list[str]:
        value: object = scope
        for name in field:
            value = _member(value, name, field)
        if (
            value is None
            or isinstance(value, list | tuple | set | Mapping)
            or getattr(value, "paired", False)
        ):
            return list(_words(value))
        return str(value.value if isinstance(value, Enum) else value)

    return parse(template).render(look_up)


def _member(value: object, name: str, field: tuple[str, ...]) -> object:
    if isinstance(value, Mapping) and name in value:
        return value[name]
    if not isinstance(value, Mapping) and not name.startswith("_") and hasattr(value, name):
        return getattr(value, name)
    known = map(str, value) if isinstance(value, Mapping) else (a for a in dir(value) if a[0] != "_")
    raise StepDefinitionError(
        f"the command has {{{'.'.join(field)}}}, which is unknown", did_you_mean(name, known)
    )


def _words(value: object) -> Iterator[str]:
    if isinstance(value, File):
        yield from value.paths
    elif isinstance(value, list | tuple | set | Mapping):
        items = value.values() if isinstance(value, Mapping) else value
        for item in sorted(items, key=str) if isinstance(value, set) else items:
            yield from _words(item)
    elif value is not None:
        yield str(value)
