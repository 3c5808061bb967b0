"""Makes evidence: write steps and a pipeline with these names, and `run` it.

Each name loads on first use, so that a command pays only for the parts that it needs.
"""

from importlib import import_module

from evidence.errors import EvidenceError as EvidenceError
from evidence.errors import Refused as Refused
from evidence.errors import StepDefinitionError as StepDefinitionError
from evidence.errors import UsageError as UsageError
from evidence.version import VERSION

TYPE_CHECKING = False  # `typing` is slow to import, and the command has a process to start first
if TYPE_CHECKING:
    from evidence.authoring.command import sh as sh
    from evidence.authoring.comparisons import ignore_lines as ignore_lines
    from evidence.authoring.comparisons import not_compared as not_compared
    from evidence.authoring.comparisons import tolerance as tolerance
    from evidence.authoring.flow import branch as branch
    from evidence.authoring.flow import label as label
    from evidence.authoring.flow import map as map
    from evidence.authoring.pipelines import pipeline as pipeline
    from evidence.authoring.pipelines import sheet as sheet
    from evidence.authoring.steps import step as step
    from evidence.recording.request import Recording as Recording
    from evidence.recording.starter import init as init
    from evidence.running.options import RunOptions as RunOptions
    from evidence.running.previewing import preview as preview
    from evidence.running.recorder import record as record
    from evidence.running.runner import run as run

__version__ = VERSION

_HOMES = {
    "authoring.command": ["sh"],
    "authoring.comparisons": ["ignore_lines", "not_compared", "tolerance"],
    "authoring.flow": ["branch", "label", "map"],
    "authoring.pipelines": ["pipeline", "sheet"],
    "authoring.steps": ["step"],
    "running.recorder": ["record"],
    "recording.request": ["Recording"],
    "recording.starter": ["init"],
    "running.options": ["RunOptions"],
    "running.previewing": ["preview"],
    "running.runner": ["run"],
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"evidence.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'evidence' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *(name for names in _HOMES.values() for name in names)})
