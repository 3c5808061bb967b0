"""What one node was run with, and what fed it, in the terms that a reader of a paper asks about."""

from collections.abc import Iterable
from typing import NamedTuple

from evidence.reading.run import Run
from evidence.records.environment import Environment
from evidence.records.node import Trace
from evidence.records.values import Arguments, references, show


class Settings(NamedTuple):
    seed: str | None
    """The value of the declared seed. No other parameter is ever called one."""
    others: Arguments
    """The parameters that are neither the seed nor inputs."""


def settings_of(run: Run, trace: Trace) -> Settings:
    name = run.steps[trace.step].definition.seed
    plain = [pair for pair in trace.execution.parameters if not any(references(pair[1]))]
    seed = next((show(value) for parameter, value in plain if parameter == name), None)
    return Settings(seed, [pair for pair in plain if pair[0] != name])


def environments_of(run: Run, trace: Trace) -> list[Environment]:
    """The declared one, and what only running the node revealed."""
    return [run.environment(trace), *([trace.observed] if trace.observed else [])]


def versioned(name: str, version: str) -> str:
    return f"{name} {version}".strip()


def programs_in(environments: Iterable[Environment]) -> list[str]:
    names = []
    for environment in environments:
        names += [versioned(tool.name, tool.version) for tool in environment.tools]
        names += [f"Python {environment.python}"] if environment.python else []
    return list(dict.fromkeys(names))


def packages_in(environments: Iterable[Environment]) -> list[str]:
    return list(dict.fromkeys(versioned(p.name, p.version) for each in environments for p in each.packages))


def duration_ms(trace: Trace) -> int:
    return sum(attempt.duration_ms for attempt in trace.attempts)
