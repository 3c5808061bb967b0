"""Checks of the options of a step, shared by `@ev.step` and `evidence.toml`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar, cast, get_args

from evidence.errors import StepDefinitionError, did_you_mean
from evidence.records.environment import CONTRACT
from evidence.records.plan import Behaviour, Resources, Trigger

T = TypeVar("T")

Names = str | Sequence[str]

_LARGEST_COUNT = 1_000_000
_MEGABYTES = {"": 1, "K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2}
_MINUTES = {"": 1, "S": 1 / 60, "M": 1, "H": 60, "D": 1440}
_FIXED_VARIABLES = {"HOME", "TMPDIR", *dict(CONTRACT.variables), *CONTRACT.thread_variables}


def names(option: str, value: Names) -> list[str]:
    """One name or several, without repeats."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) and item for item in items):
        raise StepDefinitionError(f"{option}={value!r} is not a name or a list of names", "quote each name")
    return list(dict.fromkeys(items))


def variables(option: str, value: Names) -> list[str]:
    for name in (found := sorted(names(option, value))):
        if not (name.isidentifier() and name.isascii()):
            raise StepDefinitionError(f"{option}={name!r} is not a variable's name", "give the name alone")
        if name in _FIXED_VARIABLES:
            raise StepDefinitionError(
                f"{name} is set by evidence, the same for everyone",
                f"set it in the command: {name}=… program",
            )
    return found


def behaviour(threads: int, retries: int, timeout: float | None, trigger: str, cache: bool) -> Behaviour:
    for option, number, least in (("threads", threads, 1), ("retries", retries, 0)):
        if type(number) is not int or not least <= number <= _LARGEST_COUNT:
            raise StepDefinitionError(
                f"{option}={number!r} is not usable", f"give a whole number from {least}"
            )
    if timeout is not None and (type(timeout) not in (int, float) or not 0 < timeout < 1e9):
        raise StepDefinitionError(f"timeout={timeout!r} is not usable", "give a number of seconds")
    if trigger not in get_args(Trigger):
        raise StepDefinitionError(
            f"there is no trigger {trigger!r}", did_you_mean(str(trigger), get_args(Trigger))
        )
    timeout_ms = None if timeout is None else math.ceil(timeout * 1000)
    return Behaviour(threads, retries, timeout_ms, cast(Trigger, trigger), flag("cache", cache))


def flag(option: str, value: bool) -> bool:
    if not isinstance(value, bool):
        raise StepDefinitionError(f"{option}={value!r} is not usable", "give True or False")
    return value


def text(option: str, value: str | None) -> str | None:
    if value is not None and not (isinstance(value, str) and value):
        raise StepDefinitionError(f"{option}={value!r} is not usable", "give a string")
    return value


def resources(requests: Mapping[str, object] | None) -> Resources:
    """`{"memory": "8G", "time": "2h", "partition": "long"}`. Plain numbers are megabytes and minutes."""
    known = ("memory", "time", "partition")
    if not isinstance(requests, Mapping | None):
        raise StepDefinitionError(f"resources={requests!r} is not usable", 'write resources={"memory": "8G"}')
    requests = requests or {}
    for name in requests.keys() - known:
        raise StepDefinitionError(f"there is no resource {name!r}", did_you_mean(str(name), known))
    memory, time, partition = map(requests.get, known)
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(time)):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        time = (days * 24 + hours) * 60 + minutes + seconds / 60
    return Resources(
        memory_mb=_amount("memory", memory, r"([KMGT]?)(?:I?B)?", _MEGABYTES, '"8G" or "500M"'),
        minutes=_amount("time", time, r"([SMHD]?)(?:IN)?", _MINUTES, '"90m", "2h" or "1-12:00:00"'),
        partition=None if partition is None else str(partition),
    )


def _amount(name: str, value: object, unit: str, scales: Mapping[str, float], example: str) -> int | None:
    if value is None:
        return None
    match = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?{unit}", str(value).strip().upper())
    if not match or not float(match[1]):
        raise StepDefinitionError(f"{name}={value!r} is not an amount", f"write it like {example}")
    return math.ceil(float(match[1]) * scales[match[2]])


def by_port(option: str, value: T | Mapping[str, T] | None, ports: Sequence[str]) -> dict[str, T]:
    """An option that is given once for all outputs, or for each by name."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(ports, value)
    for port in value.keys() - set(ports):
        raise StepDefinitionError(f"{option} names {port!r}, which is no output", did_you_mean(port, ports))
    return dict(value)
