"""Gets a pipeline's plan without loading any of its code into this process."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import NamedTuple, NoReturn

import msgspec

from evidence.errors import StepDefinitionError, UsageError
from evidence.kinds import File
from evidence.loading.messages import Loaded, LoadFailure, LoadRequest
from evidence.loading.reader_process import ReaderProcess, reader_process
from evidence.records.values import Value, tag

DEFAULT_FILES = ("pipeline.py", "evidence.toml")


class Project(NamedTuple):
    root: str
    """The real path of the pipeline file's folder."""
    file: str


def find_project(pipeline: str | None) -> Project:
    """`pipeline` is a file, a folder that holds one, or None for the current folder."""
    path = pipeline or "."
    if os.path.isdir(path):
        path = _default_file(path) or _refuse_folder(os.path.abspath(path))
    elif not os.path.isfile(path):
        fix = "give a pipeline's .py or .toml file; for one node, use --until NODE"
        raise UsageError(f"there is no file {path}", f"write --set {path}" if "=" in path else fix)
    elif not path.endswith((".py", ".toml")):
        raise UsageError(
            f"{path} is not a pipeline's .py or .toml file",
            "for a script, see `evidence record --help`; for a bundle, use `evidence replay`",
        )
    project = Project(os.path.realpath(os.path.dirname(path) or "."), os.path.basename(path))
    if (whole := "/".join(project)) != (shown := os.fsencode(whole).decode(errors="replace")):
        raise UsageError(f"the path {shown} is not UTF-8 text", "rename the folder or file")
    return project


def _default_file(folder: str) -> str | None:
    return next(filter(os.path.isfile, (f"{folder}/{name}" for name in DEFAULT_FILES)), None)


def _refuse_folder(folder: str) -> NoReturn:
    above = folder
    while not _default_file(above) and above != os.path.dirname(above):
        above = os.path.dirname(above)
    raise UsageError(
        f"there is no pipeline.py or evidence.toml in {folder}",
        f"the project is in {above}: change to that folder"
        if _default_file(above)
        else "name the pipeline's file, or start one with `evidence init`",
    )


@contextmanager
def loading(project: Project, settings: Mapping[str, object]) -> Iterator[Callable[[], Loaded]]:
    """Have another process read a Python pipeline, and give the function that waits for the outcome."""
    request = LoadRequest(
        project.root, project.file, {name: _tagged(name, settings[name]) for name in settings}
    )
    with closing(reader_process()) as reader:
        reader.ask(msgspec.msgpack.encode(request))
        yield lambda: _loaded(project, reader)


def _loaded(project: Project, reader: ReaderProcess) -> Loaded:
    decoder = msgspec.msgpack.Decoder(Loaded | LoadFailure)  # slow to make, so before the wait
    try:
        reply: Loaded | LoadFailure = decoder.decode(reader.answer())
    except msgspec.ValidationError as error:
        raise StepDefinitionError(f"{project.file} cannot be recorded: {error}", "mend it there") from None
    except msgspec.DecodeError:
        raise StepDefinitionError(
            f"Python ended (status {reader.status()}) while it read {project.file}", "see its message above"
        ) from None
    if isinstance(reply, LoadFailure):
        raise (StepDefinitionError if reply.is_definition else UsageError)(reply.problem, reply.fix)
    return reply


def _tagged(name: str, value: object) -> Value:
    def other(item: object) -> Value:
        if isinstance(item, File):
            return ["str", os.fspath(item)]
        raise UsageError(f"{name} cannot be set to a {type(item).__name__}", "give text, numbers or lists")

    return tag(value, other)
