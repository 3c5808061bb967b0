"""`@ev.step`: a function, with what it declares about itself."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from evidence.authoring import context, options
from evidence.authoring.options import Names
from evidence.authoring.signatures import Kind, Signature, output_kinds, port_of, read_signature
from evidence.errors import StepDefinitionError, did_you_mean
from evidence.records.canonical import Record
from evidence.records.plan import Behaviour, Comparison, Definition, StepNotes


class Declaration(Record, frozen=True):
    """A step's checked options. Reading its code later completes the definition and the notes."""

    definition: Definition
    behaviour: Behaviour
    notes: StepNotes
    files: list[str]
    signature: Signature
    kinds: dict[str, Kind | None]
    """By port; None for a JSON value."""


class StepFunction:
    """In a pipeline, calling it adds a node. Anywhere else it is the plain function, which helps in tests."""

    # Not in `__dict__`, which `functools.wraps` copies: a wrapper's fingerprint would hold the step's line.
    __slots__ = ("__dict__", "__weakref__", "declared")

    def __init__(self, function: Callable[..., object], declared: Declaration) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.declared = declared
        self.name = declared.definition.name
        self.address = f"{function.__module__}:{self.name}"
        self.is_local = context.building is not None and "<locals>" in function.__qualname__
        DEFINED[self.address] = self

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        if context.building is None:
            return self.function(*positional, **named)
        return context.building.call(self, positional, named)


DEFINED: dict[str, StepFunction] = {}
"""By address, so that a step's own process can find it after importing the pipeline."""


def step(
    function: Callable[..., object] | None = None,
    /,
    *,
    tool: Names = (),
    stochastic: bool = False,
    seed: str | None = None,
    out: str | Mapping[str, str] | None = None,
    files: Names = (),
    env: Names = (),
    secrets: Names = (),
    threads: int = 1,
    retries: int = 0,
    timeout: float | None = None,
    cache: bool = True,
    trigger: str = "all_success",
    conda: str | None = None,
    modules: Names = (),
    resources: Mapping[str, object] | None = None,
    compare: Comparison | Mapping[str, Comparison] | None = None,
    keep: bool = True,
    converts_to: str | None = None,
    methods: str | None = None,
    citation: str | None = None,
    name: str | None = None,
) -> Any:
    """Declare a function as a step. The manual's "Writing a pipeline" describes each option."""

    def declare(function: Callable[..., object], file: str, line: int) -> Declaration:
        signature = read_signature(function)
        _check_seed(options.flag("stochastic", stochastic), seed, signature)
        kinds = output_kinds(signature.returns)
        if isinstance(out, str) and len(kinds) != 1:
            raise StepDefinitionError("out= is one name, but the outputs are not one", "give a dict by field")
        out_names: dict[str, str] = options.by_port("out", out, list(kinds))
        whole_names = [path.casefold() for path in out_names.values() if path[:1] != "."]
        if len(set(whole_names)) < len(whole_names):
            raise StepDefinitionError("out= gives two outputs the same name", "give each its own")
        definition = Definition(
            name=_checked_name(name or function.__name__),
            adapter="python",
            template=None,
            parts=[],
            outputs=[port_of(port, kind, out_names.get(port)) for port, kind in kinds.items()],
            seed=seed,
            tools=sorted(options.names("tool", tool)),
            env=options.variables("env", env),
            secrets=options.variables("secrets", secrets),
            conda=options.text("conda", conda),
            modules=options.names("modules", modules),
        )
        if both := set(definition.env) & set(definition.secrets):
            raise StepDefinitionError(
                f"{min(both)} is a secret, but env= would record it", "take it out of env="
            )
        notes = StepNotes(
            file=file,
            line=line,
            compare=_comparisons(compare, kinds),
            resources=options.resources(resources),
            keep=options.flag("keep", keep),
            converts_to=options.text("converts_to", converts_to),
            methods=options.text("methods", methods),
            citation=options.text("citation", citation),
        )
        behaviour = options.behaviour(threads, retries, timeout, trigger, cache)
        return Declaration(
            definition, behaviour, notes, sorted(options.names("files", files)), signature, kinds
        )

    def decorate(function: Callable[..., object]) -> StepFunction:
        code = getattr(inspect.unwrap(function), "__code__", None)
        if code is None:
            raise StepDefinitionError(
                f"@ev.step was given {function!r}", 'name options: @ev.step(tool="bwa")'
            )
        file = os.path.relpath(code.co_filename)
        try:
            return StepFunction(function, declare(function, file, code.co_firstlineno))
        except StepDefinitionError as error:
            where = f"{file}:{code.co_firstlineno}: step {function.__name__}"
            raise context.Located(f"{where}: {error.problem}", error.fix) from None

    return decorate if function is None else decorate(function)


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise StepDefinitionError(f"{name!r} cannot name a step", "use letters, digits and underscores")
    return name


def _check_seed(stochastic: bool, seed: str | None, signature: Signature) -> None:
    if seed is None:
        if stochastic:
            raise StepDefinitionError(
                "stochastic=True needs seed=, to say which parameter holds the seed",
                'add a parameter `seed: int`, and seed="seed"',
            )
    elif not stochastic:
        raise StepDefinitionError(
            "seed= is given without stochastic=True", "add stochastic=True, or drop seed="
        )
    elif not isinstance(seed, str):
        raise StepDefinitionError(f"seed={seed!r} is not a parameter's name", 'name one, as in seed="seed"')
    elif seed not in signature.annotations:
        raise StepDefinitionError(
            f"seed={seed!r} names no parameter", did_you_mean(seed, signature.annotations)
        )
    elif signature.annotations[seed] is not int:
        annotation = inspect.formatannotation(signature.annotations[seed])
        raise StepDefinitionError(
            f"seed parameter {seed} is annotated {annotation}", f"make it `{seed}: int`"
        )


def _comparisons(
    compare: Comparison | Mapping[str, Comparison] | None, kinds: Mapping[str, Kind | None]
) -> dict[str, Comparison]:
    of_kinds = {port: kind.compare for port, kind in kinds.items() if kind and kind.compare}
    declared: dict[str, Comparison] = of_kinds | options.by_port("compare", compare, list(kinds))
    if not all(isinstance(rule, Comparison) for rule in declared.values()):
        raise StepDefinitionError(
            "compare= is not a rule", "use ev.ignore_lines(…), ev.tolerance(…) or ev.not_compared(…)"
        )
    return declared
