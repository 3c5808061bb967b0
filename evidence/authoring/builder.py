"""Collects the calls that a pipeline function makes, checking each as it is made."""

import os
import sys
from collections.abc import Iterable, Mapping
from inspect import formatannotation
from typing import Any

import msgspec

from evidence.authoring.fitting import describe, fits
from evidence.authoring.pending import Pending
from evidence.authoring.signatures import flatten, is_named_tuple, mentions_kind
from evidence.authoring.sources import Sources
from evidence.authoring.steps import StepFunction
from evidence.errors import StepDefinitionError
from evidence.kinds import File
from evidence.privacy import path_masker
from evidence.records.names import split_extension
from evidence.records.plan import FanOut
from evidence.records.values import Arguments, Value, leaves, tag

_FLOWING = (File, Pending)
_HARMLESS_PATHS = ("/", "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/tmp", "/var/tmp")


class Call(msgspec.Struct, frozen=True):
    step: StepFunction
    labels: tuple[str, ...]
    arguments: Arguments
    fan_out: FanOut | None
    build: str
    stem: str
    site: tuple[str, int]
    """The file and line of the call."""
    outputs: list[Pending]
    """Their references hold the call's number until every call is known and ids can be given."""


class Builder:
    def __init__(self, project: str) -> None:
        self.sources = Sources(project)
        self.labels: tuple[str, ...] = ()
        self.calls: list[Call] = []
        self.choices: list[Value] = []
        self._mask = path_masker(project).text
        self._known: dict[tuple[StepFunction, bytes], Call] = {}

    def call(
        self,
        step: StepFunction,
        positional: tuple[object, ...],
        named: dict[str, object],
        fan_out: tuple[str, Pending] | None = None,
    ) -> Any:
        """Add a node. With `fan_out`, that parameter takes each item of that pending list in turn."""
        declared = step.declared
        each, over = fan_out or (None, None)
        try:
            given = declared.signature.bind(positional, {**named, each: over} if each else named)
        except TypeError as error:
            raise StepDefinitionError(
                f"{step.name} cannot be called so: {error}", "match its `def`"
            ) from None
        inputs: list[File | Pending] = []
        arguments = []
        for name, annotation in declared.signature.annotations.items():
            if name == each:
                self.tag(over, inputs)
                continue
            value = self._checked(step, name, given[name], annotation)
            arguments.append((name, self.tag(value, inputs, f"parameter {name} of {step.name}")))

        spread = FanOut(over.reference, each) if each and over is not None else None
        key = (step, msgspec.msgpack.encode((self.labels, arguments, spread)))
        call = self._known.get(key)
        if call is None:
            build = declared.notes.converts_to or common_build(step.name, inputs)
            stem = next(filter(None, map(stem_of, inputs)), "")
            form, number, outputs = "gather" if spread else "output", len(self.calls), []
            for port, kind in declared.kinds.items():
                outputs.append(Pending(step.name, [form, number, port], [kind], build, stem))
            call = self._known[key] = Call(
                step, self.labels, arguments, spread, build, stem, _site(), outputs
            )
            self.calls.append(call)
        if is_named_tuple(declared.signature.returns):
            return declared.signature.returns(*call.outputs)
        return call.outputs[0] if call.outputs else None

    def _checked(self, step: StepFunction, name: str, value: object, annotation: object) -> object:
        if type(value) is annotation and isinstance(value, File):
            return value
        value = _from_numpy(value)
        if name == step.declared.definition.seed and type(value) is not int:
            raise StepDefinitionError(
                f"the seed of {step.name} ({name}) is {describe(value)}, not an int", "pass a whole number"
            )
        if not fits(value, annotation):
            wanted = formatannotation(annotation).replace("evidence.kinds.", "")
            is_path = isinstance(value, str | os.PathLike) and not isinstance(value, _FLOWING)
            raise StepDefinitionError(
                f"parameter {name} of {step.name} takes {wanted}, but is given {describe(value)}",
                f"wrap the path in its kind, as in File({value!r})"
                if is_path and mentions_kind(annotation)
                else "pass what it takes, or change the annotation (File takes any kind)",
            )
        return value if isinstance(value, _FLOWING) else flatten(value, annotation)

    def tag(self, value: object, inputs: list[File | Pending], subject: str = "this") -> Value:
        """Turn a value into its record, adding each file or pending result in it to `inputs`."""
        if isinstance(value, _FLOWING):
            inputs.append(value)
            return value.reference if isinstance(value, Pending) else self.sources.of_kind(value)
        return self._tag_data(value, inputs, subject)

    def _tag_data(self, value: object, inputs: list[File | Pending], subject: str) -> Value:
        def other(item: object) -> Value:
            if isinstance(item, _FLOWING):
                return self.tag(item, inputs)
            return tag(item) if (plain := _from_numpy(item)) is item else tag(plain, other)

        try:
            tagged = tag(value, other)
            for leaf in leaves(tagged):
                if leaf[0] in ("str", "path"):
                    self._check_text(leaf[1], subject)
        except ValueError as error:
            raise StepDefinitionError(
                f"{subject}: {error}", "pass numbers, text, lists and dicts of them, or a file in its kind"
            ) from None
        return tagged

    def _check_text(self, text: str, subject: str) -> None:
        text.encode()
        if "/" not in text or text in _HARMLESS_PATHS:
            return
        exists = text.startswith(("/", "~/")) and os.path.exists(os.path.expanduser(text))
        if exists or self._mask(text) != text:
            raise StepDefinitionError(
                f"{subject} is given the path {text} as plain text, so its bytes would go unrecorded",
                "wrap it in a kind, such as File(path) or Directory(path), and annotate it to match",
            )


def _from_numpy(value: Any) -> object:
    """A NumPy scalar as the plain number that it is."""
    return value.item() if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0 else value


def stem_of(item: File | Pending) -> str:
    if isinstance(item, Pending):
        return item.stem
    return split_extension(item.paths[0].rstrip("/").rpartition("/")[2])[0]


def common_build(user: str, inputs: Iterable[File | Pending]) -> str:
    """The one genome build that these are on, as far as they say."""
    builds: Mapping[str, File | Pending] = {item.build: item for item in inputs if item.build}
    if not builds:
        return ""
    if len({build.casefold() for build in builds}) > 1:
        clash = " with ".join(f"{build} ({describe(item)})" for build, item in builds.items())
        raise StepDefinitionError(
            f"{user} would mix genome builds: {clash}",
            'give it inputs on one build or, if it really converts, declare @ev.step(converts_to="…")',
        )
    return min(builds)


def _site() -> tuple[str, int]:
    frame = sys._getframe(3)
    while frame.f_globals.get("__package__") == __package__ and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
