"""What `evidence record` was asked, as the fields of a step in `evidence.toml`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evidence.errors import UsageError
from evidence.kinds import PathText
from evidence.recording.command_line import named_paths, template_of
from evidence.recording.document import FILE_NAME, Document
from evidence.recording.links import (
    Cycle,
    Outputs,
    Paths,
    consumers_in,
    folders_above,
    link,
    made_in_folders,
    named_feeds,
)
from evidence.recording.parameters import BUILT_IN
from evidence.recording.paths import outside_error, project_path, project_paths
from evidence.records.names import IGNORED, split_extension


class Recording(NamedTuple):
    """A step to record. Its paths, and its command's, start at the current folder."""

    command: str | Sequence[str]
    """A line for the shell, or a program and its arguments."""
    inputs: Sequence[PathText] = ()
    outputs: Sequence[PathText] = ()
    name: str | None = None
    stochastic: bool = False
    seed: str | None = None
    options: Mapping[str, object] = {}
    """Further settings of the step, such as `threads` or `env`."""


class Resolved(NamedTuple):
    name: str
    fields: dict[str, object]
    """None removes a field."""
    template: str
    named: list[str]
    """The inputs that its command names."""
    found: list[str]
    """Those of them that nobody declared."""
    orphaned: list[str]
    """What the step that is replaced made for others, and this one does not."""


def resolve(asked: Recording, document: Document, root: str, parameters: Sequence[str]) -> Resolved:
    if not asked.command:
        raise UsageError("there is no command to record", "put it last, after --")
    if not asked.outputs:
        raise UsageError("a step needs an output", "name each file or folder that it writes, with -o")
    declared, outputs = (
        [_from_root(path, root) for path in paths] for paths in (asked.inputs, asked.outputs)
    )
    steps = {}
    for name, step in document.steps.items():
        with document.about(name):
            steps[name] = Paths(project_paths("inputs", step.inputs), project_paths("outputs", step.outputs))
    name = asked.name or _default_name(outputs, steps)
    template = template_of(asked.command, [*parameters, *BUILT_IN])

    _check_no_secret(template, asked.options.get("secrets"))
    formerly = steps[name].outputs if name in steps else ()

    steps[name] = Paths(declared, list(dict.fromkeys(outputs)))
    made = Outputs(steps)
    named = _named_inputs(template, name, made, root)
    _check_no_environment(named, root)
    found = [path for path in named if not _covers(declared, path, made)]
    steps[name] = Paths([*declared, *found], steps[name].outputs)
    made = Outputs(steps)
    inputs = dict.fromkeys([*steps[name].inputs, *_to_settle_order(name, steps, made)])

    folder = os.path.relpath(os.getcwd(), root)
    fields: dict[str, object] = {
        "command": template,
        "folder": None if folder == "." else folder,
        "inputs": [_as_written(path, root) for path in inputs],
        "outputs": [_as_written(path, root) for path in steps[name].outputs],
    }
    old_seed = document.steps[name].seed if name in document.steps else None
    if asked.stochastic or asked.seed or f"{{{old_seed}}}" not in template:
        fields |= {"stochastic": asked.stochastic or None, "seed": asked.seed}
    read = {path for paths in steps.values() for path in paths.inputs}
    orphaned = [path for path in formerly if not made.holding(path) and read & {path, *folders_above(path)}]
    return Resolved(name, {**fields, **asked.options}, template, named, found, orphaned)


def _check_no_secret(template: str, secrets: object) -> None:
    for name in secrets if isinstance(secrets, list | tuple) else [secrets]:
        if (value := os.environ.get(str(name))) and value in template:
            raise UsageError(
                f"the command holds the value of {name}, which would be recorded",
                f"put the whole command in single quotes, so that your shell leaves ${name} for the step's",
            )


def _check_no_environment(named: Sequence[str], root: str) -> None:
    """A copy of `.venv/bin/python` in the step's folder would find none of its packages."""
    for path in named:
        prefix, _, program = path.rpartition("/bin/")
        if prefix and any(os.path.exists(f"{root}/{prefix}/{mark}") for mark in ("pyvenv.cfg", "conda-meta")):
            raise UsageError(
                f"{path} belongs to an environment", f"activate {prefix}, and call it as {program}"
            )


def _from_root(path: PathText, root: str) -> str:
    if not (text := os.fspath(path)):
        raise UsageError("an input or output is empty text", "give its path")
    absolute = os.path.abspath(text)
    # The project may be reached through a link, and may hold links that lead out of it.
    for folder in reversed([absolute, *folders_above(absolute)]):
        if os.path.realpath(folder) == root:
            return project_path(os.path.relpath(absolute, folder))
    raise outside_error(text)


def _as_written(path: str, root: str) -> str:
    return f"{path}/" if os.path.isdir(f"{root}/{path}") else path


def _default_name(outputs: Sequence[str], steps: Mapping[str, Paths]) -> str:
    """The step that already makes these outputs, or else a new name after the first of them."""
    for name, paths in steps.items():
        if set(paths.outputs) <= set(outputs):
            return name
    taken = {name.casefold() for name in steps}
    file = os.path.basename(outputs[0])
    for text in (split_extension(file)[0], file, outputs[0]):
        if (name := re.sub(r"[^\w-]+", "_", text).strip("_-")[:100]) and name.casefold() not in taken:
            return name
    raise UsageError(f"the step cannot be named after {outputs[0]}", "name it with --name")


def _named_inputs(template: str, step: str, made: Outputs, root: str) -> list[str]:
    """What the command names that exists or that another step makes. Never where this step writes."""

    def is_input(path: str) -> bool:
        if path in (".", FILE_NAME) or IGNORED.intersection(path.split("/")):
            return False
        if (output := made.holding(path)) and made.makers[output] != step:
            return True
        if output and f"{path}/".startswith(f"{output}/"):
            return False
        holds_own = any(made.makers[output] == step for output in made.below.get(path, ()))
        return not holds_own and os.path.exists(f"{root}/{path}")

    def candidates(words: Sequence[str]) -> Iterator[str]:
        for word in words:
            if word.isprintable() and "\\" not in word and not word.startswith("/"):
                path = os.path.relpath(word, root)
                if not f"{path}/".startswith("../"):
                    yield path
                elif os.path.isfile(word):
                    raise outside_error(word)

    found = (next(filter(is_input, candidates(words)), None) for words in named_paths(template))
    return list(dict.fromkeys(filter(None, found)))


def _covers(inputs: Sequence[str], path: str, made: Outputs) -> bool:
    return path in inputs or (not made.holding(path) and not set(inputs).isdisjoint(folders_above(path)))


def _to_settle_order(name: str, steps: Mapping[str, Paths], made: Outputs) -> list[str]:
    """When two steps read the folder that both write into, the newer one comes after: say so by name."""
    try:
        link(steps, made)
    except Cycle:
        feeds = named_feeds(steps, made)
        return sorted(made_in_folders(name, feeds[name], made, consumers_in(feeds)))
    return []
