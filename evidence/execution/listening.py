"""Has the Python and R that a step starts keep a journal of what they open, list and start.

Each loads a file from `hosting/startup`, and appends entries of a sort, a space, a text and a zero byte.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping

from evidence.records.environment import Tool
from evidence.store.files import read_if_present

JOURNAL = "journal"
"""Lies beside the step's folder."""

_STARTUP = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "hosting", "startup")
_INTERPRETERS = ("python", "pypy", "Rscript", "jupyter", "papermill", "quarto")


def has_interpreter(tools: Iterable[Tool]) -> bool:
    names = (tool.name.rpartition("/")[2] for tool in tools)
    return any(name == "R" or name.startswith(_INTERPRETERS) for name in names)


def listening_variables(bench: str, variables: Mapping[str, str]) -> dict[str, str]:
    """To be added to the step's `variables`. Unlike a profile, `R_TESTS` hides nothing of the user's."""
    return {
        "EVIDENCE_JOURNAL": f"{bench}/{JOURNAL}",
        "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, variables.get("PYTHONPATH")])),
        "R_TESTS": f"{_STARTUP}/listen.R",
        # These containers inherit variables but not files, and R stops at a file that is not there.
        "APPTAINERENV_R_TESTS": "",
        "SINGULARITYENV_R_TESTS": "",
    }


def read_journal(bench: str) -> Mapping[str, set[str]]:
    return notes_in(read_if_present(f"{bench}/{JOURNAL}") or b"")


def notes_in(journal: bytes) -> Mapping[str, set[str]]:
    """The texts of each sort."""
    notes = defaultdict(set)
    for entry in os.fsdecode(journal).split("\0")[:-1]:
        sort, _, text = entry.partition(" ")
        notes[sort].add(text if sort == "started" else os.path.normpath(text))
    return notes
