"""The process that reads a pipeline: a `LoadRequest` on stdin, the plan or the refusal on stdout."""

import gc
import inspect
import os
import sys
from collections.abc import Mapping
from enum import Enum
from types import ModuleType
from typing import Any, get_type_hints

import msgspec

from evidence.authoring import context
from evidence.authoring.builder import Builder
from evidence.authoring.lowering import lower
from evidence.authoring.pipelines import PipelineFunction
from evidence.authoring.sources import public_names
from evidence.definition.analysis import ProjectCode
from evidence.definition.location import is_project_file
from evidence.errors import EvidenceError, StepDefinitionError, UsageError, did_you_mean
from evidence.hosting.importer import ProjectImporter
from evidence.hosting.watch import Watch
from evidence.kinds import File
from evidence.loading.messages import Loaded, LoadFailure, LoadRequest
from evidence.privacy import mask_location, path_masker
from evidence.records.names import FOLDER_MARK, IGNORED, is_recordable
from evidence.records.plan import Part, PipelineNotes
from evidence.records.values import Value, map_leaves, tag, untag
from evidence.store.files import names_in
from evidence.store.hashing import hash_file

_LARGEST_SETTINGS = 1 << 20


def load(request: LoadRequest) -> Loaded:
    root = request.project
    importer, watch, builder = ProjectImporter(root), Watch(), Builder(root)
    context.read_file = importer.read
    path_before = set(sys.path)
    with watch.watching():
        module = importer.import_pipeline(request.file)
    listed = [name for folder in sorted(watch.listed) for name in _listing(folder, root)]
    on_import = [
        _as_part(path, root) for path in sorted(watch.read - importer.seen.keys()) if _is_kept(path, root)
    ]
    pipeline = _pipeline_in(module, request.file)
    arguments = _arguments(pipeline, request.settings)
    context.building = builder
    with watch.watching():
        returned = pipeline.function(**arguments)
    context.building = None

    mask = path_masker(root).text
    lowered = lower(builder, returned, ProjectCode(root, importer.read, mask).analyse, on_import, mask)
    for file in lowered.code_files:
        importer.read(file)
    sheets = public_names({path for path in importer.seen if not path.startswith(f"{root}/")})
    locks = [builder.sources.normalise(path) for path in pipeline.environment]
    for path in locks:
        if path.startswith("/") or not os.path.isfile(f"{root}/{path}"):
            raise StepDefinitionError(
                f"environment= names {path}, which is no file of the project", "mend it"
            )
    # What the pipeline function read is kept if it may be a setting. Data it only peeked at is not code.
    peeked = {path for path in watch.read - importer.seen.keys() if _is_kept(path, root)}
    settings = {os.path.relpath(path, root) for path in peeked if os.path.getsize(path) <= _LARGEST_SETTINGS}
    if settings:
        settings -= {path for source in lowered.plan.sources for path in source.paths}
    notes = PipelineNotes(
        name=_name(pipeline, request),
        description=inspect.getdoc(pipeline.function) or inspect.getdoc(module) or "",
        file=request.file,
        parameters=[(name, _public(value, root)) for name, value in arguments.items()],
        environment=locks,
        listed=listed,
        steps=lowered.notes,
    )
    added = [os.path.abspath(folder) for folder in sys.path if folder not in path_before]
    return Loaded(
        plan=lowered.plan,
        notes=notes,
        code={sheets.get(path) or os.path.relpath(path, root): data for path, data in importer.seen.items()},
        opened=sorted({*settings, *locks, *(part.name for part in on_import)}),
        outside=lowered.outside,
        search_path=[folder for folder in added if not is_project_file(folder, root)],
    )


def _pipeline_in(module: ModuleType, file: str) -> PipelineFunction:
    found = {name: value for name, value in vars(module).items() if isinstance(value, PipelineFunction)}
    own = [value for value in found.values() if value.function.__module__ == module.__name__]
    if "main" in found:
        return found["main"]
    if len(own or found) == 1:
        return (own or list(found.values()))[0]
    if found:
        raise StepDefinitionError(
            f"{file} has several pipelines: {', '.join(found)}", "name the one to run main"
        )
    raise StepDefinitionError(
        f"{file} has no pipeline", "put @ev.pipeline above the function that calls the steps"
    )


def _name(pipeline: PipelineFunction, request: LoadRequest) -> str:
    """The first that says something. Not the folder's: that may be private, and must not matter."""
    stem = os.path.splitext(request.file)[0]
    return stem if pipeline.function.__name__ == "main" else pipeline.function.__name__


def _arguments(pipeline: PipelineFunction, settings: Mapping[str, Value]) -> dict[str, object]:
    parameters = inspect.signature(pipeline.function).parameters
    for name in settings.keys() - parameters.keys():
        raise UsageError(f"the pipeline has no parameter {name!r}", did_you_mean(name, parameters))
    arguments = {}
    for name, parameter in parameters.items():
        if name in settings:
            from evidence.authoring.settings import convert  # most runs set nothing

            has_example = parameter.default not in (None, parameter.empty)
            annotation = get_type_hints(pipeline.function).get(
                name, type(parameter.default) if has_example else str
            )
            arguments[name] = convert(name, untag(settings[name], repr), annotation)
        elif parameter.default is not parameter.empty:
            arguments[name] = parameter.default
        else:
            raise UsageError(f"the pipeline needs a value for {name}", f"add --set {name}=VALUE")
    return arguments


def _public(value: object, root: str) -> Value:
    """A pipeline's parameter, as it may be published."""

    def other(item: Any) -> Value:
        if isinstance(item, File):
            return tag(item.paths[0] if len(item.paths) == 1 else item.paths, other)
        return tag(item.value, other) if isinstance(item, Enum) else ["str", f"<{type(item).__name__}>"]

    def masked(leaf: Value) -> Value:
        is_text = leaf[0] in ("str", "path")
        return [leaf[0], path_masker(root).text(mask_location(leaf[1], root))] if is_text else leaf

    return map_leaves(tag(value, other), masked)


def _is_kept(path: str, root: str) -> bool:
    """Hidden files are where credentials live (`.env`), so they are never copied into a run."""
    return is_project_file(path, root) and "/." not in path[len(root) :] and os.path.isfile(path)


def _as_part(path: str, root: str) -> Part:
    """A file read on import, such as a plot style, may have gone where no value of the module shows it."""
    return Part("data", os.path.relpath(path, root), hash_file(path))


def _listing(folder: str, root: str) -> list[str]:
    if not is_project_file(folder, root):
        return []
    paths = (f"{folder}/{name}" for name in names_in(folder) if name not in IGNORED and is_recordable(name))
    return [os.path.relpath(path, root) + (FOLDER_MARK if os.path.isdir(path) else "") for path in paths]


def _failure(error: BaseException, request: LoadRequest) -> LoadFailure:
    from evidence.hosting.failures import user_line, user_traceback  # not needed by a sound pipeline

    line = user_line(error, request.project)
    if not isinstance(error, EvidenceError):
        if line is None and not isinstance(error, SystemExit):
            raise error
        last = user_traceback(error, request.project).rstrip().splitlines()[-1]
        fix = "mend the pipeline there"
        if isinstance(error, ModuleNotFoundError):
            fix = f"check the name, or install its package with `{sys.executable} -m pip install`"
        return LoadFailure(f"{line}: {last}", fix, is_definition=True)
    where = f"{line}: " if line and not isinstance(error, context.Located) else ""
    return LoadFailure(where + error.problem, error.fix, isinstance(error, StepDefinitionError))


def main() -> None:
    gc.disable()  # this process is short-lived, and builds many small objects
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the pipeline prints must not mix with the reply
    if not (asked := sys.stdin.buffer.read()):
        os._exit(0)
    request = msgspec.msgpack.decode(asked, type=LoadRequest)
    reply: Loaded | LoadFailure
    try:
        reply = load(request)
    except (Exception, SystemExit) as error:
        reply = _failure(error, request)
    sys.stdout.flush()
    channel.write(msgspec.msgpack.encode(reply))
    channel.close()
    os._exit(0)
