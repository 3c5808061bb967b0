"""Naming nodes, and giving a pipeline a shape that is only known as it runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from evidence.authoring import context
from evidence.authoring.builder import common_build, stem_of
from evidence.authoring.fitting import describe, fits
from evidence.authoring.pending import Pending
from evidence.authoring.signatures import Kind, is_named_tuple
from evidence.authoring.steps import StepFunction
from evidence.errors import StepDefinitionError, did_you_mean
from evidence.kinds import File
from evidence.records.names import LONGEST_LABEL, is_label, item_labels


@contextmanager
def label(name: str | int | float) -> Iterator[None]:
    """Steps called inside get ids like `step.name`. Labels nest."""
    builder = context.builder("ev.label")
    if not isinstance(name, str | int | float) or not is_label(str(name)):
        raise StepDefinitionError(
            f"{name!r} cannot be a label", f"give one line of text, of 1 to {LONGEST_LABEL} characters"
        )
    outer = builder.labels
    builder.labels = (*outer, str(name))
    try:
        yield
    finally:
        builder.labels = outer


def branch(condition: object, then: object, otherwise: object = None) -> Any:
    """Choose by a step's boolean. The nodes that only the other side needs are recorded as skipped.

    A side is a step's result, a source, a plain value, or a function without arguments that gives one.
    """
    builder = context.builder("ev.branch")
    if not (isinstance(condition, Pending | bool) and fits(condition, bool)):
        raise StepDefinitionError(
            f"the condition of ev.branch is {describe(condition)}", "give it the result of a step `-> bool`"
        )
    then, otherwise = (side() if callable(side) else side for side in (then, otherwise))
    if isinstance(then, tuple) and isinstance(otherwise, type(then)) and is_named_tuple(type(then)):
        return type(then)(*(branch(condition, *pair) for pair in zip(then, otherwise, strict=True)))
    inputs: list[File | Pending] = []
    sides = [builder.tag(side, inputs, "a side of ev.branch") for side in (then, otherwise)]
    choice = ["choice", builder.tag(condition, []), *sides]
    builder.choices.append(choice)
    kinds = [kind for side in (then, otherwise) for kind in _kinds_of(side)]
    stem = next(filter(None, (stem_of(item) for item in inputs)), "")
    return Pending("ev.branch", choice, kinds, common_build("ev.branch", inputs), stem)


def _kinds_of(side: object) -> list[Kind | None]:
    """Nothing is claimed of a side that is a collection or absent."""
    if isinstance(side, Pending):
        return [] if side.reference[0] == "gather" else side.kinds
    if isinstance(side, File):
        return [type(side)]
    return [] if side is None or isinstance(side, Mapping | list | tuple) else [None]


def map(step: StepFunction, /, *, over: object, as_: str, **rest: object) -> Any:
    """Call `step` once for each item of `over`, passed as parameter `as_`, and give the results as a dict.

    `over` is a list or dict, one that a step will return, or the result of another `ev.map`.
    """
    builder = context.builder("ev.map")
    if not isinstance(step, StepFunction):
        raise StepDefinitionError(
            f"ev.map is given {describe(step)}", "pass the step itself, without calling it"
        )
    parameters = step.declared.signature.annotations
    if as_ not in parameters or as_ in rest:
        problem = f"{as_} is given twice" if as_ in rest else f"{step.name} has no parameter {as_!r}"
        raise StepDefinitionError(problem, did_you_mean(as_, parameters.keys() - rest.keys()))
    if isinstance(over, Pending):
        each_item = Pending(over.name, ["output"], over.kinds, "", "")
        if over.reference[0] != "gather" and any(over.kinds):
            raise StepDefinitionError(
                f"ev.map cannot loop over {describe(over)}", "have that step return a list"
            )
        if not fits(each_item, parameters[as_]):
            raise StepDefinitionError(
                f"parameter {as_} of {step.name} cannot take the items of {describe(over)}",
                "change its annotation",
            )
        return builder.call(step, (), rest, (as_, over))
    if not isinstance(over, Mapping | list | tuple | range):
        raise StepDefinitionError(f"ev.map cannot loop over {describe(over)}", "give it a list or a dict")
    try:
        items = item_labels(over)
    except ValueError as error:
        raise StepDefinitionError(f"ev.map: {error}", "give it distinct items") from None
    results = {}
    for key, item in items.items():
        with label(key):
            results[key] = step(**rest, **{as_: item})
    returns = step.declared.signature.returns
    if is_named_tuple(returns):
        return returns(
            *({key: result[n] for key, result in results.items()} for n in range(len(returns._fields)))
        )
    return results
