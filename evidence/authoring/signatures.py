"""What a step's annotations say: which arguments fit it, and which outputs it has."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from evidence.errors import StepDefinitionError
from evidence.kinds import Directory, File, Reads
from evidence.records.canonical import Record
from evidence.records.names import is_relative_path, media_type_of
from evidence.records.plan import SINGLE_PORT, VALUE_KIND, Port, Shape

Kind = type[File]


class Signature(Record, frozen=True):
    annotations: dict[str, Any]
    """Of the parameters, in order."""
    defaults: dict[str, object]
    positional: list[str]
    returns: Any

    def bind(self, positional: tuple[object, ...], named: dict[str, object]) -> dict[str, object]:
        """Every parameter's value. Raises TypeError, as a call would."""
        if len(positional) > len(self.positional):
            raise TypeError(f"it takes {len(self.positional)} arguments by position, not {len(positional)}")
        given = {self.positional[position]: value for position, value in enumerate(positional)}
        for name in named:
            if name in given or name not in self.annotations:
                raise TypeError(f"{name} is given twice" if name in given else f"it has no parameter {name}")
        given = {**self.defaults, **given, **named}
        if len(given) < len(self.annotations):
            raise TypeError(f"it lacks {', '.join(name for name in self.annotations if name not in given)}")
        return given


def read_signature(function: Callable[..., object]) -> Signature:
    try:
        hints = get_type_hints(function)
    except Exception as error:  # annotations are the user's expressions
        raise StepDefinitionError(
            f"its annotations cannot be read ({error})", "define or import each name before the step"
        ) from None
    parameters = inspect.signature(function).parameters.values()
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise StepDefinitionError(
                f"parameter {parameter.name} cannot be passed by name",
                "use plain parameters; for many inputs, take a list or a dict",
            )
        if parameter.name not in hints:
            raise StepDefinitionError(
                f"parameter {parameter.name} has no annotation",
                f"say what it is, as in `{parameter.name}: File` or `{parameter.name}: int`",
            )
        if parameter.name == SINGLE_PORT:
            raise StepDefinitionError("a parameter is named out, which names the output", "rename it")
    if "return" not in hints:
        raise StepDefinitionError("it has no return annotation", "say what it makes, as in `-> Table`")
    return Signature(
        annotations={parameter.name: hints[parameter.name] for parameter in parameters},
        defaults={p.name: p.default for p in parameters if p.default is not p.empty},
        positional=[p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
        returns=hints["return"],
    )


def is_kind(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, File)


def is_named_tuple(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, tuple) and hasattr(annotation, "_fields")


def alternatives(annotation: object) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def mentions_kind(annotation: object) -> bool:
    return is_kind(annotation) or any(map(mentions_kind, get_args(annotation)))


def shape_of(kind: Kind) -> Shape:
    return "folder" if issubclass(kind, Directory) else "reads" if issubclass(kind, Reads) else "file"


def output_kinds(returns: Any) -> dict[str, Kind | None]:
    """By port; None for a JSON value."""
    if returns is NoneType:
        return {}
    fields = get_type_hints(returns) if is_named_tuple(returns) else {SINGLE_PORT: returns}
    for annotation in fields.values():
        if mentions_kind(annotation) and not is_kind(annotation):
            raise StepDefinitionError(
                f"it cannot return {annotation}",
                "return a NamedTuple of kinds for a fixed set of files, or a Directory for any number",
            )
    return {name: annotation if is_kind(annotation) else None for name, annotation in fields.items()}


def port_of(name: str, kind: Kind | None, out: str | None) -> Port:
    """`out` is a file name or, starting with a dot, only an extension."""
    if out is not None and not (isinstance(out, str) and is_relative_path(out) and out.split("/")[0] != "in"):
        raise StepDefinitionError(f"out={out!r} cannot name an output", 'give a file name, such as "fit.csv"')
    extension, path = (
        (out, None) if out and out.startswith(".") else (kind.extension if kind else ".json", out)
    )
    if kind is None:
        return Port(name, VALUE_KIND, "application/json", "value", extension, path)
    shape = shape_of(kind)
    media_type = media_type_of(out, kind.media_type) if out and shape != "folder" else kind.media_type
    return Port(name, kind.__name__, media_type, shape, extension, path)


def flatten(value: object, annotation: object) -> object:
    """An instance of the user's own class travels as plain data; its annotation turns it back."""
    if type(value) not in alternatives(annotation):
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, tuple) and is_named_tuple(type(value)):
        return dict(zip(value._fields, value, strict=True))  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value) and not isinstance(value, os.PathLike):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return value


def restore(value: object, annotation: object) -> object:
    """The inverse of `flatten`."""
    for option in alternatives(annotation):
        if isinstance(option, type) and issubclass(option, Enum) and value is not None:
            return option(value)
        if isinstance(value, Mapping) and (is_named_tuple(option) or dataclasses.is_dataclass(option)):
            return option(**value)
    return value
