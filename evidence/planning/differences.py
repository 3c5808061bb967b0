"""Names each ingredient that differs between two executions of a node. Every explanation comes from here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from msgspec.structs import asdict

from evidence.reading.run import Run
from evidence.records.cache import Reason
from evidence.records.environment import ABSENT, Environment, NamedDigest, Package, Tool, Variable
from evidence.records.node import Entry, Proof
from evidence.records.plan import Definition, Part, Port, Step
from evidence.records.values import Arguments, references, show
from evidence.wording import short

T = TypeVar("T")

_LONGEST_VALUE = 200
_TERMS = ("adapter_version", "output_schema", "backend", "contract_fingerprint", "policy_fingerprint")

Excerpt = Callable[[Part], str]
"""Gives a short source diff for a part that changed."""


class Ingredients(NamedTuple):
    step: Step
    parameters: Arguments
    inputs: list[Entry]
    environment: Environment
    proof: Proof | None
    """None while some input is yet to be made."""


def ingredients_of(run: Run, node_id: str, steps: Mapping[str, Step] | None = None) -> Ingredients:
    """Given the run's `steps`, this does not read its plan."""
    trace = run.trace(node_id)
    step = (steps or run.steps)[run.node(node_id).step]
    return Ingredients(
        step, trace.execution.parameters, run.inputs(trace), run.environment(trace), trace.proof
    )


def differences(was: Ingredients, now: Ingredients, excerpt: Excerpt = lambda part: "") -> list[Reason]:
    """A changed input that another node made carries that node's id."""
    inputs = list(input_differences(was.inputs, now.inputs))
    reasons = [
        *parameter_differences(was.parameters, now.parameters, inputs_changed=bool(inputs)),
        *step_differences(was.step, now.step, excerpt),
        *environment_differences(was.environment, now.environment),
        *inputs,
    ]
    if was.proof and now.proof:
        terms = [
            {term: str(getattr(proof, term))[:20] for term in _TERMS} for proof in (was.proof, now.proof)
        ]
        reasons += _changes("", terms[0], terms[1], str)
    return reasons


def _changes(
    prefix: str, was: Mapping[str, T], now: Mapping[str, T], describe: Callable[[T], str]
) -> Iterator[Reason]:
    for name in {**was, **now}:
        if name not in was or name not in now or was[name] != now[name]:
            old, new = (describe(side[name]) if name in side else None for side in (was, now))
            yield Reason(prefix + name, *_clipped(old, new))


def _clipped(was: str | None, now: str | None) -> tuple[str | None, str | None]:
    """Long values are cut down to the place where they part."""
    if max(len(was or ""), len(now or "")) <= _LONGEST_VALUE:
        return was, now
    agreed = next(
        (n for n, pair in enumerate(zip(was or "", now or "", strict=False)) if pair[0] != pair[1]), None
    )
    start = max(0, (min(len(was or ""), len(now or "")) if agreed is None else agreed) - 40)

    def clip(text: str | None) -> str | None:
        end = start + _LONGEST_VALUE
        return text and ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")

    return clip(was), clip(now)


def parameter_differences(
    was: Arguments, now: Arguments, *, inputs_changed: bool = False
) -> Iterator[Reason]:
    """Where the inputs themselves are reported, the parameters that only name them are not."""
    old, new = dict(was), dict(now)
    for reason in _changes("", old, new, show):
        both = reason.field in old and reason.field in new
        if not (inputs_changed and both and any(references(new[reason.field]))):
            yield reason


def step_differences(was: Step, now: Step, excerpt: Excerpt = lambda part: "") -> Iterator[Reason]:
    old, new = ({f"{p.kind} {p.name}": p for p in step.definition.parts} for step in (was, now))
    for reason in _changes("", old, new, lambda part: short(part.sha256)):
        part = new.get(reason.field) or old[reason.field]
        yield Reason(reason.field, reason.was, reason.now, "" if part.kind == "data" else excerpt(part))
    yield from _changes("", _options(was.definition), _options(now.definition), str)
    yield from _changes("", asdict(was.behaviour), asdict(now.behaviour), str)


def _options(definition: Definition) -> dict[str, object]:
    def port(port: Port) -> str:
        return f"{port.kind} ({port.path or '*' + port.extension}, {port.media_type}, {port.shape})"

    return {
        "command": definition.template,
        "adapter": definition.adapter,
        "seed parameter": definition.seed,
        "declared tools": definition.tools,
        "declared variables": definition.env,
        "secrets": definition.secrets,
        "conda": definition.conda,
        "modules": definition.modules,
        "outputs": ", ".join(f"{output.name}: {port(output)}" for output in definition.outputs),
    }


def environment_differences(was: Environment, now: Environment) -> Iterator[Reason]:
    def named(items: Iterable[T]) -> dict[str, T]:
        return {item.name: item for item in items}  # type: ignore[attr-defined]

    old, new = named(was.tools), named(now.tools)
    for reason in _changes("tool ", old, new, _tool):
        name = reason.field.removeprefix("tool ")
        if reason.was != reason.now:
            yield reason
            continue
        for what, parts in (("library", "libraries"), ("helper", "helpers")):
            before, after = (named(getattr(side[name], parts)) for side in (old, new))
            yield from _changes(f"tool {name}, {what} ", before, after, lambda file: short(file.sha256))
    for ecosystem, prefix in (("python", "package "), ("r", "R package ")):
        ours = [named(p for p in side.packages if p.ecosystem == ecosystem) for side in (was, now)]
        yield from _changes(prefix, ours[0], ours[1], _package)
    yield from _changes("variable ", named(was.variables), named(now.variables), _variable)
    yield from _changes("outside file ", named(was.files), named(now.files), _outside_file)
    if was.python != now.python:
        yield Reason("python", was.python, now.python)


def _outside_file(file: NamedDigest) -> str:
    return "absent" if file.sha256 == ABSENT else short(file.sha256)


def _tool(tool: Tool) -> str:
    return f"{tool.version} ({short(tool.sha256)})".lstrip()


def _package(package: Package) -> str:
    return f"{package.version} ({short(package.sha256)})".lstrip() if package.sha256 else package.version


def _variable(variable: Variable) -> str:
    if variable.value is None:
        return "unset"
    return f"{variable.value!r} ({short(variable.sha256)})" if variable.sha256 else repr(variable.value)


def input_differences(was: Iterable[Entry], now: Iterable[Entry]) -> Iterator[Reason]:
    old, new = ({entry.path: entry for entry in side} for side in (was, now))
    for path in {**old, **new}:
        if old.get(path) == new.get(path):
            continue
        states = [_input(side[path]) if path in side else None for side in (old, new)]
        if states[0] != states[1]:
            entry = new.get(path) or old[path]
            yield Reason(f"input {entry.origin or path}", states[0], states[1], node=entry.node_id)


def _input(entry: Entry) -> str:
    return (short(entry.sha256) if entry.sha256 else "folder") + (", executable" if entry.executable else "")
