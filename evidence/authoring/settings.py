"""`--set NAME=VALUE`: the parameter's annotation says what the text means, and nothing is guessed."""

import datetime
import math
import os
import re
from collections import abc
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from evidence.errors import UsageError
from evidence.kinds import File, Reads

_WHOLE = re.compile(r"[+-]?(?:0|[1-9]\d*(?:_\d+)*)", re.ASCII)
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_NOTHING = ("none", "null", "")
_COLLECTIONS: dict[object, type] = {list: list, abc.Sequence: list, tuple: tuple, set: set}


class _Unfit(ValueError):
    """The value is not what the annotation asks for. The message says what would be."""


def convert(name: str, text: object, annotation: object) -> object:
    """The value that a parameter receives. Text is converted; anything else is checked."""
    try:
        return _convert(text, annotation)
    except _Unfit as error:
        raise UsageError(f"{name} cannot be set to {text!r}", str(error)) from None


def _convert(value: object, annotation: Any) -> object:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _convert(value, arguments[0])
    if origin in (Union, UnionType):
        return _one_of(value, arguments)
    if origin is Literal:
        return _choice(value, [(option, option) for option in arguments])
    if origin in _COLLECTIONS:
        return _collection(value, _COLLECTIONS[origin], arguments)
    if origin in _SCALARS:
        return _scalar(value, origin)
    if isinstance(origin, type) and origin is not Any:
        if issubclass(origin, Enum):
            by_value = [(member.value, member) for member in origin]
            return _choice(value, [*by_value, *origin.__members__.items()])
        if issubclass(origin, File):
            return _source(value, origin)
        if issubclass(origin, PurePath):
            return Path(_path(value))
    return _as_given(value, origin)


def _as_given(value: object, annotation: object) -> object:
    if isinstance(value, str):
        raise _Unfit("annotate the parameter as int, float, bool, str, Path, date, a kind, or a list of one")
    is_class = isinstance(annotation, type) and annotation.__module__ not in ("typing", "inspect")
    if is_class and not isinstance(value, annotation):  # type: ignore[arg-type]
        raise _Unfit(f"give a {annotation.__name__}")  # type: ignore[attr-defined]
    return value


def _one_of(value: object, members: Sequence[object]) -> object:
    if NoneType in members and (value is None or (isinstance(value, str) and value.lower() in _NOTHING)):
        return None
    readings, advice = [], []
    for member in members:
        try:
            if member is not NoneType:
                readings.append(_convert(value, member))
        except _Unfit as error:
            advice.append(str(error))
    if not readings:
        raise _Unfit(", or ".join(advice))
    if not isinstance(value, str):
        return next((reading for reading in readings if type(reading) is type(value)), readings[0])
    if any(reading != readings[0] for reading in readings):
        raise _Unfit(
            f"it could mean {' or '.join(map(repr, readings))}: annotate the parameter with one type"
        )
    return readings[0]


def _choice(value: object, options: Sequence[tuple[object, object]]) -> object:
    """`options` pairs each spelling with what it stands for."""
    for spelling, meaning in options:
        if value is meaning or (type(value) is type(spelling) and value == spelling):
            return meaning
    for spelling, meaning in options:
        if (
            isinstance(value, str)
            and not isinstance(spelling, str)
            and value.lower() == str(spelling).lower()
        ):
            return meaning
    raise _Unfit(f"choose from {', '.join(dict.fromkeys(str(spelling) for spelling, _ in options))}")


def _collection(value: object, kind: type, members: Sequence[object]) -> object:
    if isinstance(value, str):
        if value.lstrip().startswith(("[", "(")):
            raise _Unfit("separate the items with commas, without brackets")
        value = [item.strip() for item in value.split(",")] if value.strip() else []
    if not isinstance(value, list | tuple) and not (kind is set and isinstance(value, set)):
        raise _Unfit("give a list")
    if kind is not tuple or not members or members[-1] is ...:
        members = [members[0] if members else Any] * len(value)
    if len(members) != len(value):
        raise _Unfit(f"give {len(members)} items, separated by commas")
    return kind(_convert(item, member) for item, member in zip(value, members, strict=True))


def _path(value: object) -> str:
    if not isinstance(value, str | PurePath) or value == "":
        raise _Unfit("give a path")
    return os.path.expanduser(value)  # a shell leaves the ~ of `--set ref=~/a.fa` alone


def _source(value: object, kind: type[File]) -> File:
    if isinstance(value, kind):
        return value
    if issubclass(kind, Reads) and isinstance(value, str) and value.count(",") == 1:
        r1, r2 = value.split(",")
        return kind(_path(r1), _path(r2))
    return kind(_path(value))


def _whole(text: str) -> int:
    if not _WHOLE.fullmatch(text):
        raise ValueError
    return int(text)


def _number(text: str) -> float:
    number = float(text)
    mantissa = text.lower().partition("e")[0]
    out_of_range = (math.isinf(number) and "inf" not in mantissa) or (number == 0 and float(mantissa) != 0)
    if out_of_range:
        raise ValueError
    return number


class _Scalar(NamedTuple):
    parse: Callable[[str], object]
    advice: str


_SCALARS: dict[object, _Scalar] = {
    str: _Scalar(str, "give text"),
    int: _Scalar(_whole, "give a whole number such as 10, without leading zeros"),
    float: _Scalar(_number, "give a number such as 0.5 or 1e-5"),
    bool: _Scalar(lambda text: _TRUTH[text.lower()], "give true or false (or yes or no)"),
    datetime.date: _Scalar(datetime.date.fromisoformat, "give a date such as 2024-01-31"),
    datetime.datetime: _Scalar(datetime.datetime.fromisoformat, "give a time such as 2024-01-31T09:30"),
}


def _scalar(value: object, kind: type) -> object:
    if type(value) is kind:
        return value
    parse, advice = _SCALARS[kind]
    try:
        if isinstance(value, str):
            return parse(value.strip())
        if kind is float and isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
    except (ValueError, KeyError, OverflowError):
        pass
    raise _Unfit(advice)
