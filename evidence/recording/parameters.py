"""The `[parameters]` table. A value's own type does the work that an annotation does in Python."""

import re
from collections.abc import Mapping

from evidence.errors import StepDefinitionError, UsageError, did_you_mean

BUILT_IN = ("threads", "label")
"""The placeholders that every command may use."""

_RESERVED = (*BUILT_IN, "out")
_SCALARS = (str, int, float, bool)


def check_parameter(name: str, value: object) -> None:
    if not name.isidentifier() or name in _RESERVED:
        raise StepDefinitionError(
            f"{name!r} cannot name a parameter",
            f"use letters, digits and underscores, and none of {', '.join(_RESERVED)}",
        )
    if not all(type(item) in _SCALARS for item in (value if isinstance(value, list) else [value])):
        raise StepDefinitionError(
            f"parameter {name} is not text, a number, true, false or a list of those", "put it in quotes"
        )


def with_settings(declared: Mapping[str, object], settings: Mapping[str, object]) -> dict[str, object]:
    values = dict(declared)
    for name, given in settings.items():
        from evidence.authoring.settings import convert  # most runs set nothing

        if name not in declared:
            raise UsageError(f"the pipeline has no parameter {name!r}", did_you_mean(name, declared))
        values[name] = convert(name, given, _annotation(declared[name], given))
    return values


def _annotation(example: object, given: object) -> object:
    if isinstance(example, list):
        return list[_annotation(example[0], given) if example else str]  # type: ignore[misc]
    # `alpha = 1` does not rule out 0.5, and a seed has a check of its own.
    if type(example) is int and re.search("[.eE]", str(given)):
        return float
    return type(example)


def as_written(given: object) -> object:
    """A new parameter's value: a number only if the command would be given the very same text."""
    if isinstance(given, str) and re.fullmatch(r"-?[\d.]{1,18}", given):
        for number in (int, float):
            try:
                if repr(number(given)) == given:
                    return number(given)
            except ValueError:
                continue
    return given
