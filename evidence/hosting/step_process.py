"""The process of one Python step: it imports the pipeline afresh, calls the function, and reports."""

import json
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import takewhile
from types import ModuleType

import msgspec

from evidence.authoring.command import Command
from evidence.authoring.signatures import is_named_tuple, restore
from evidence.authoring.steps import DEFINED, StepFunction
from evidence.definition.data import changed_data
from evidence.definition.location import is_project_file
from evidence.errors import EvidenceError
from evidence.execution.arguments import command_for, open_arguments, output_path
from evidence.hosting.failures import user_traceback
from evidence.hosting.importer import ProjectImporter
from evidence.hosting.watch import Watch
from evidence.hosting.winding_down import wind_down
from evidence.kinds import File
from evidence.loading.messages import StepReport, StepRequest
from evidence.privacy import path_masker
from evidence.records.names import is_recordable
from evidence.records.plan import SINGLE_PORT
from evidence.store.files import write_new

REQUEST = "../request"
REPORT = "../report"
_BOOKMARK = "evidence.hosting.step_begins"
"""Parts what a step imports from the rest of `sys.modules`, which a fork would copy pages by touching."""
_decode_request = msgspec.msgpack.Decoder(StepRequest).decode
"""Made on import, so that a warm parent does it once for all its forks."""


def run_step(importer: ProjectImporter | None = None) -> int:
    """Run the request beside the current folder, and give the exit status. The process must end after it."""
    with open(REQUEST, "rb") as file:
        request = _decode_request(file.read())
    importer = importer or ProjectImporter(request.code.root)
    report_path = os.path.abspath(REPORT)
    try:
        report = _perform(request, importer)
        wind_down(importer.imported[::-1])
        write_new(report_path, msgspec.msgpack.encode(report))
    except EvidenceError as error:
        print(error, file=sys.stderr)
    except BaseException as error:  # whatever the user's code raises, SystemExit too, is the step's failure
        print(user_traceback(error, request.code.root), end="", file=sys.stderr)
    else:
        return 0
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 1


def _perform(request: StepRequest, importer: ProjectImporter) -> StepReport:
    folder, definition = os.getcwd(), request.definition
    step = _find_step(request, importer)
    os.chdir(folder)
    annotations = step.declared.signature.annotations
    arguments = open_arguments(request.parameters, ".", {kind.__name__: kind for kind in _kinds(File)})
    arguments = {name: restore(value, annotations[name]) for name, value in arguments.items()}

    os.environ.update(request.variables)
    watch, sys.modules[_BOOKMARK] = Watch(), ModuleType(_BOOKMARK)
    with watch.watching():
        returned = step.function(**arguments)
    imported = list(takewhile(_BOOKMARK.__ne__, reversed(sys.modules)))  # in one go: threads may still import
    modules = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    report = StepReport(
        modules=sorted(name for name in modules if _is_installed(name, request.code.root)),
        started=sorted(watch.started),
        read=sorted(path for path in watch.read - watch.written if is_recordable(path)),
        listed=sorted(filter(is_recordable, watch.listed)),
    )
    if isinstance(returned, Command):
        values = {**arguments, **returned.values}
        command = command_for(returned.template, request.node_id, definition, request.threads, values)
        return msgspec.structs.replace(report, command=command)
    return msgspec.structs.replace(report, returned=dict(_outputs(step, request, returned, folder)))


def _find_step(request: StepRequest, importer: ProjectImporter) -> StepFunction:
    """Import the pipeline as it was when it was keyed: without the variables that only this step is given."""
    declared = (*request.definition.env, *request.definition.secrets)
    hidden = {name: os.environ.pop(name) for name in declared if name in os.environ}
    sys.path[:0] = request.code.search_path
    importer.import_pipeline(request.code.file)
    if request.function not in DEFINED:
        import_module(request.function.partition(":")[0])
    step = DEFINED[request.function]
    root = request.code.root
    if changed := changed_data(request.definition.parts, root, path_masker(root).text, step.function):
        raise EvidenceError(
            f"{', '.join(changed)} has another value in the step's process than the pipeline gave it",
            "pass the value to the step as a parameter",
        )
    os.environ.update(hidden)
    return step


def _kinds(kind: type[File]) -> Iterator[type[File]]:
    yield kind
    for narrower in kind.__subclasses__():
        yield from _kinds(narrower)


def _is_installed(name: str, root: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return name != "evidence" and isinstance(file, str) and not is_project_file(file, root)


def _outputs(
    step: StepFunction, request: StepRequest, returned: object, folder: str
) -> Iterator[tuple[str, list[str]]]:
    values = {SINGLE_PORT: returned}
    if is_named_tuple(returns := step.declared.signature.returns):
        if not isinstance(returned, tuple) or len(returned) != len(returns._fields):
            raise EvidenceError(
                f"the step returned {returned!r}", f"return {returns.__name__}(…), as annotated"
            )
        values = dict(zip(returns._fields, returned, strict=True))
    for port in request.definition.outputs:
        value, kind = values[port.name], step.declared.kinds[port.name]
        if kind is None:
            path = output_path(request.node_id, request.definition, port)
            with open(f"{folder}/{path}", "w", encoding="utf-8") as file:
                print(_as_json(value), file=file)
            yield port.name, [path]
        elif isinstance(value, File) and (isinstance(value, kind) or issubclass(kind, type(value))):
            yield port.name, [os.path.relpath(path, folder) for path in value.paths]
        else:
            raise EvidenceError(
                f"the step returned {value!r} where its annotation says {kind.__name__}",
                f'return {kind.__name__}("the file that it wrote"), or ev.sh(…)',
            )


def _as_json(value: object) -> str:
    def plain(item: object) -> object:
        if type(item).__module__ == "numpy" and hasattr(item, "tolist"):
            return item.tolist()
        raise EvidenceError(
            f"the step returned a {type(item).__name__}, which is not JSON",
            "return numbers, text, lists and dicts of them; or write a file, and annotate its kind",
        )

    def check_keys(item: object) -> None:
        if isinstance(item, dict) and not all(isinstance(key, str) for key in item):
            raise EvidenceError(
                "the step returned a dict whose keys JSON would turn into text", "use str keys"
            )
        for inner in (
            item.values() if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
        ):
            check_keys(inner)

    text = json.dumps(value, default=plain, ensure_ascii=False)
    check_keys(value)
    return text


def main() -> None:
    os._exit(run_step())
