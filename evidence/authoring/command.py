"""`ev.sh`: a command that a step returns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evidence.errors import StepDefinitionError


class Command(NamedTuple):
    template: str
    values: Mapping[str, object]


def sh(template: str, /, **extra_values: object) -> Any:
    """A command for bash, with `{name}` for each parameter, `{out}`, `{threads}`, `{label}` and extra value.

    Values are quoted for the place where they stand. The result is typed `Any` so that it satisfies the
    step's return annotation.
    """
    if not isinstance(template, str):
        raise StepDefinitionError(f"ev.sh was given a {type(template).__name__}", "give it one string")
    return Command(template, extra_values)
