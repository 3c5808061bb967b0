"""What is said to, and by, the processes that load users' code."""

from typing import Any

from evidence.records.canonical import Record
from evidence.records.plan import Definition, PipelineNotes, Plan
from evidence.records.values import Arguments


class LoadRequest(Record, frozen=True):
    project: str
    file: str
    """Relative to the project."""
    settings: dict[str, Any]
    """Tagged values; text is converted by the parameter's annotation."""


class Loaded(Record, frozen=True, tag=True):
    plan: Plan
    notes: PipelineNotes
    code: dict[str, bytes]
    """The very bytes of the modules and sheets that the plan was made from, by project path."""
    opened: list[str] = []
    """Other project files that were read meanwhile, or that are to be kept with the run."""
    outside: dict[str, str] = {}
    """The real path of each `<outside>/…` name. Never recorded."""
    search_path: list[str] = []
    """Folders outside the project that the pipeline added to `sys.path`. Never recorded."""


class LoadFailure(Record, frozen=True, tag=True):
    problem: str
    fix: str
    is_definition: bool


class Code(Record, frozen=True):
    """Where a step's process finds the pipeline."""

    root: str
    """A copy of the project's code as it was keyed; see `loading.snapshot`."""
    file: str
    search_path: list[str] = []


class StepRequest(Record, frozen=True):
    code: Code
    function: str
    definition: Definition
    node_id: str
    threads: int
    parameters: Arguments
    variables: dict[str, str] = {}
    """For the programs that it starts."""


class StepReport(Record, frozen=True):
    returned: dict[str, list[str]] = {}
    """By port, the paths that the step wrapped in kinds."""
    command: str | None = None
    """What it returned for bash to run."""
    modules: list[str] = []
    """Installed modules that were first imported while it ran."""
    started: list[str] = []
    """The commands that it started."""
    read: list[str] = []
    """Absolute paths that it opened, and never for writing."""
    listed: list[str] = []
    """The folders that it listed."""
