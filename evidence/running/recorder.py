"""`evidence record`: put a step in `evidence.toml`, and run the file."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from evidence.errors import StepDefinitionError, UsageError
from evidence.loading.loader import DEFAULT_FILES
from evidence.recording.command_line import unfilled
from evidence.recording.document import FILE_NAME, Document
from evidence.recording.editing import with_step
from evidence.recording.parameters import as_written, check_parameter, with_settings
from evidence.recording.request import Recording, Resolved, resolve
from evidence.running.options import RunOptions
from evidence.running.reports import Listener, RunReport
from evidence.running.runner import run
from evidence.store.files import read_if_present, remove, temporary_sibling, write_new
from evidence.wording import listing

_SCRIPTS = (".r", ".rmd", ".py", ".sh", ".ipynb")


def record(step: Recording, options: RunOptions = RunOptions(), listener: Listener = Listener()) -> RunReport:
    """Add or replace a step, and run all steps. The file keeps the step only if it succeeds.

    `options.settings` become the file's parameters.
    """
    root = _project_root()
    path = f"{root}/{FILE_NAME}"
    before = read_if_present(path)
    document = Document(before or b"", FILE_NAME)
    parameters = _parameters(document, options.settings)
    resolved = resolve(step, document, root, [*document.parameters, *parameters])
    try:
        after = with_step(document.text, resolved.name, resolved.fields, parameters).encode()
    except UnicodeEncodeError:
        raise UsageError("an argument is not UTF-8 text", "rename the file, or type the text again") from None

    notices = list(_notices(resolved, root))
    for notice in notices:
        listener.notice(notice)
    succeeded = False
    _write(path, after)
    try:
        # Another step's failure must not keep this one from its turn.
        report = run(path, options._replace(settings={}, keep_going=True), listener)
        node = report.nodes.get(resolved.name)
        succeeded = node is not None and node.status in ("ran", "reused")
    except StepDefinitionError as error:  # its line is about to be taken out again
        problem = re.sub(rf"^{FILE_NAME}:\d+: (?=step {re.escape(resolved.name)}:)", "", error.problem)
        raise StepDefinitionError(problem, error.fix) from None
    finally:
        if not succeeded and read_if_present(path) == after:
            _write(path, before)
    last = [] if succeeded else list(_after_failure(resolved, root))
    for notice in last:
        listener.notice(notice)
    return replace(report, notices=[*notices, *report.notices, *last])


def _project_root() -> str:
    """The nearest folder at or above this one that is a project; failing that, this one."""
    here = folder = os.getcwd()
    while folder != os.path.dirname(folder):
        if any(os.path.exists(f"{folder}/{name}") for name in DEFAULT_FILES):
            return folder
        folder = os.path.dirname(folder)
    return here


def _parameters(document: Document, settings: Mapping[str, object]) -> dict[str, object]:
    known = {name: value for name, value in settings.items() if name in document.parameters}
    converted = with_settings(document.parameters, known)
    parameters = {name: converted[name] if name in known else as_written(settings[name]) for name in settings}
    for name, value in parameters.items():
        check_parameter(name, value)
    return parameters


def _notices(step: Resolved, root: str) -> Iterator[str]:
    if root != os.getcwd():
        yield f"recording in {os.path.relpath(f'{root}/{FILE_NAME}')}, whose paths start at its own folder"
    for path in step.orphaned:
        yield f"no step makes {path} any more, so the steps that read it get the file that is there now"
    if step.found:
        yield f"taken as inputs, because the command names them: {listing(step.found)}"
    for name in unfilled(step.template):
        yield f"{{{name}}} is passed as it stands; to make it a parameter, add --set {name}=VALUE"
    if os.path.exists(f"{root}/pipeline.py"):
        yield f"`evidence run` runs pipeline.py here; for the recorded steps, use `evidence run {FILE_NAME}`"


def _after_failure(step: Resolved, root: str) -> Iterator[str]:
    for path in step.named:
        if path.lower().endswith(_SCRIPTS) and os.fsencode(root) in (
            read_if_present(f"{root}/{path}") or b""
        ):
            yield f"{path} spells out the project's folder, but a step runs in its own: use relative paths"
    yield f"{step.name} did not succeed, so {FILE_NAME} is as it was; record it again"


def _write(path: str, data: bytes | None) -> None:
    """Atomically, through a link, and keeping the file's permissions."""
    path = os.path.realpath(path)
    if data is None:
        remove(path)
        return
    with temporary_sibling(path) as temporary:
        write_new(temporary, data)
        if os.path.exists(path):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
