"""Turns what a pipeline function built into a plan: plain records that run without it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from evidence.authoring.branching import guard_sides, unused_choices
from evidence.authoring.builder import Builder
from evidence.authoring.context import Located
from evidence.authoring.fitting import describe
from evidence.authoring.node_ids import node_ids
from evidence.authoring.pending import Pending
from evidence.authoring.placeholders import check_placeholders
from evidence.authoring.signatures import is_named_tuple
from evidence.authoring.steps import DEFINED, StepFunction
from evidence.definition.analysis import Analysis
from evidence.errors import StepDefinitionError
from evidence.kinds import File
from evidence.records.canonical import Record
from evidence.records.names import is_recordable, is_relative_path
from evidence.records.plan import OWN_NAME, Node, Part, Plan, Step, StepNotes
from evidence.records.values import Arguments, Value

RESULTS_FOLDER = "results"


class Lowered(Record, frozen=True):
    plan: Plan
    notes: dict[str, StepNotes]
    outside: dict[str, str]
    """The real path of each `<outside>/…` name."""
    code_files: set[str]


class _LoweredStep(Record, frozen=True):
    step: Step
    notes: StepNotes
    constants: Arguments
    files: list[tuple[str, Value]]
    code_files: list[str]


def lower(
    builder: Builder,
    returned: object,
    analyse: Callable[[Callable[..., object]], Analysis],
    read_on_import: list[Part],
    mask: Callable[[str], str],
) -> Lowered:
    results = [(path, builder.tag(value, [])) for path, value in _results(RESULTS_FOLDER, returned)]
    _check_distinct([path for path, _ in results if not path.endswith(f"/{OWN_NAME}")])
    ids = node_ids(builder.calls)
    steps = {}
    for step in dict.fromkeys(call.step for call in builder.calls):
        try:
            steps[step] = _lower_step(step, builder, analyse(step.function), read_on_import, mask)
        except StepDefinitionError as error:
            where = f"{step.declared.notes.file}:{step.declared.notes.line}: step {step.name}"
            raise Located(f"{where}: {error.problem}", error.fix) from None
    sources, outside = builder.sources.finish()

    nodes = []
    for node_id, call in zip(ids, builder.calls, strict=True):
        for output in call.outputs:
            output.reference[1] = node_id
        lowered = steps[call.step]
        arguments = call.arguments + lowered.constants
        nodes.append(Node(node_id, call.step.name, arguments, lowered.files, call.build, call.fan_out))
    nodes.sort(key=lambda node: node.id)
    if builder.choices:
        tolerant = {step.name for step in steps if step.declared.behaviour.trigger != "all_success"}
        nodes = guard_sides(nodes, builder.choices, tolerant)
    plan = Plan(
        steps=sorted((lowered.step for lowered in steps.values()), key=lambda step: step.definition.name),
        sources=sources,
        nodes=nodes,
        results=sorted(results, key=lambda result: result[0]),
        branches=unused_choices(builder.choices, nodes, [value for _, value in results]),
    )
    notes = {step.name: lowered.notes for step, lowered in steps.items()}
    return Lowered(plan, notes, outside, {file for lowered in steps.values() for file in lowered.code_files})


def _lower_step(
    step: StepFunction,
    builder: Builder,
    code: Analysis,
    read_on_import: list[Part],
    mask: Callable[[str], str],
) -> _LoweredStep:
    declared = step.declared
    for template in code.own_templates:
        if template.literal and template.extra_names is not None:
            check_placeholders(template.text, declared, template.extra_names, is_certain=bool(code.lowered))
    definition = replace(declared.definition, parts=code.parts)
    notes = replace(declared.notes, file=mask(declared.notes.file), paths=sorted(set(map(mask, code.paths))))
    constants: Arguments = []
    if code.lowered:
        definition = replace(definition, adapter="shell", template=mask(code.lowered.template))
        constants = [
            (name, builder.tag(value, [], name)) for name, value in sorted(code.lowered.constants.items())
        ]
    elif step.is_local or DEFINED[step.address] is not step:
        raise StepDefinitionError(
            "its own process could not find it by importing its module",
            "define it outside the pipeline function, under a name of its own",
        )
    else:
        definition = replace(definition, parts=code.parts + read_on_import)
        templates = [mask(template.text) for template in code.templates]
        notes = replace(notes, function=step.address, imports=code.imports, templates=templates)

    files = []
    for path in map(builder.sources.normalise, declared.files):
        if path.startswith("/"):
            raise StepDefinitionError(
                f"files= names {path}, outside the project", "pass it as an input instead"
            )
        files.append((path, builder.sources.of_path(path)))
    return _LoweredStep(Step(definition, declared.behaviour), notes, constants, files, code.files)


def _results(folder: str, returned: object) -> Iterator[tuple[str, File | Pending]]:
    """A dict names its results, and nests as folders; anything else keeps the names of its outputs."""
    if is_named_tuple(type(returned)) or (isinstance(returned, Sequence) and not isinstance(returned, str)):
        for item in returned:  # type: ignore[attr-defined]
            yield from _results(folder, item)
    elif isinstance(returned, Mapping):
        for name, item in returned.items():
            path = f"{folder}/{name}".rstrip("/")
            if not (is_relative_path(path) and is_recordable(path)) or OWN_NAME in path:
                raise StepDefinitionError(
                    f"{name!r} cannot name a result", "give a file name, or folder/name"
                )
            yield from [(path, item)] if isinstance(item, File | Pending) else _results(path, item)
    elif isinstance(returned, File | Pending):
        yield f"{folder}/{OWN_NAME}", returned
    elif returned is not None:
        raise StepDefinitionError(
            f"the pipeline returns {describe(returned)}, which no step made",
            'return what steps give, as in {"summary.tsv": summarise(…)}',
        )


def _check_distinct(paths: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for path in sorted(paths, key=len):
        parts = path.casefold().split("/")
        for length in range(1, len(parts) + 1):
            if other := seen.get("/".join(parts[:length])):
                raise StepDefinitionError(f"results {other} and {path} would collide", "rename one")
        seen[path.casefold()] = path
