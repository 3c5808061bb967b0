"""Turns `evidence.toml` into the same plan that a Python pipeline gives."""

import os
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from evidence.authoring.sources import Sources
from evidence.errors import StepDefinitionError
from evidence.loading.loader import Project
from evidence.loading.messages import Loaded
from evidence.privacy import path_masker
from evidence.recording.document import LARGEST_DOCUMENT, Document
from evidence.recording.links import Feed, Outputs, folders_above, link
from evidence.recording.parameters import check_parameter, with_settings
from evidence.recording.paths import check_not_absolute, project_paths
from evidence.recording.steps import LoweredStep, lower_step
from evidence.records.names import IGNORED
from evidence.records.plan import Node, PipelineNotes, Plan
from evidence.records.values import Value, tag
from evidence.shell.commands import survey

_SET_ASIDE = re.compile(r"\.edited-\d{8}-\d{6}_*")
"""In the name of a result that someone edited, and that a run moved out of the way."""


def load_recorded(project: Project, settings: Mapping[str, object]) -> Loaded:
    with open(f"{project.root}/{project.file}", "rb") as file:
        data = file.read(LARGEST_DOCUMENT + 1)
    return lower(Document(data, project.file), project.root, settings)


def lower(document: Document, root: str, settings: Mapping[str, object]) -> Loaded:
    with document.about():
        if not document.steps:
            raise StepDefinitionError("it has no steps", "add one with `evidence record`")
        for name, value in document.parameters.items():
            check_parameter(name, value)
        locks = project_paths("environment", document.environment)
    parameters = with_settings(document.parameters, settings)
    steps = _lower_steps(document, root, parameters)
    with document.about():
        check_not_absolute(_texts(parameters), root)
        paths = {name: step.paths for name, step in steps.items()}
        outputs = Outputs(paths)
        feeds = link(paths, outputs)

    sources = Sources(root)
    values = {name: tag(value, _never) for name, value in parameters.items()}
    nodes = []
    for name, step in steps.items():
        with document.about(name):
            files = _files(feeds[name], outputs, sources, root)
            if "make" in document.steps[name].command:
                from evidence.recording.make import check_no_stale_target  # slow to import

                check_no_stale_target(document.steps[name], feeds[name], outputs, root)
        arguments = [(parameter, values[parameter]) for parameter in step.parameters]
        nodes.append(Node(name, name, arguments, files, step.notes.converts_to or ""))
    plan = Plan(
        steps=[step.step for step in steps.values()],
        sources=sources.finish()[0],
        nodes=nodes,
        results=[
            (path, ["output", maker, path])
            for path, maker in sorted(outputs.makers.items())
            if steps[maker].notes.keep
        ],
    )
    notes = PipelineNotes(
        name=document.name,
        description=document.description,
        file=document.file,
        parameters=list(values.items()),
        environment=locks,
        steps={name: step.notes for name, step in steps.items()},
    )
    return Loaded(plan, notes, {document.file: document.data}, opened=locks)


def _lower_steps(document: Document, root: str, parameters: Mapping[str, object]) -> dict[str, LoweredStep]:
    steps, taken = {}, dict[str, str]()
    mask = path_masker(root).text
    for name in sorted(document.steps):
        with document.about(name):
            if (other := taken.setdefault(name.casefold(), name)) != name:
                raise StepDefinitionError(f"it differs only by letter case from {other}", "rename one")
            lowered = lower_step(name, document, parameters)
            template = lowered.step.definition.template or ""
            if re.search(r"(?<![\w.}])/", template):
                check_not_absolute(survey(template).paths, root)
        definition = replace(lowered.step.definition, template=mask(template))
        steps[name] = lowered._replace(step=replace(lowered.step, definition=definition))
    return steps


def _texts(parameters: Mapping[str, object]) -> list[str]:
    items = [
        item for value in parameters.values() for item in (value if isinstance(value, list) else [value])
    ]
    return [item for item in items if isinstance(item, str)]


def _never(value: object) -> Value:
    raise TypeError(f"{value!r} is not plain data")


def _files(feed: Feed, outputs: Outputs, sources: Sources, root: str) -> list[tuple[str, Value]]:
    files: dict[str, Value] = {path: ["output", maker, path] for path, maker in feed.made.items()}
    for given in feed.given:
        if files.keys().isdisjoint(folders_above(given)):
            files.update({path: sources.of_path(path) for path in _sources_in(given, outputs, root)})
    return sorted(files.items())


def _sources_in(path: str, outputs: Outputs, root: str) -> Iterator[str]:
    """`path` itself or, for a folder that steps write into, what else it holds.

    So a step's key is the same before and after the results are copied there.
    """
    if path not in outputs.below:
        yield path
    elif os.path.isdir(f"{root}/{path}"):
        for name in sorted(set(os.listdir(f"{root}/{path}")) - IGNORED):
            if not outputs.holding(_SET_ASIDE.sub("", member := f"{path}/{name}")):
                yield from _sources_in(member, outputs, root)
