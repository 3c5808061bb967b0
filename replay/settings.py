"""What each step is given on this host in place of what it had when it was recorded."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evidence.loading.variables import LOCATING
from evidence.planning.environments import PYTHON
from evidence.privacy import unmask
from evidence.records.canonical import digest_of
from evidence.records.environment import Variable
from evidence.toolchain.toolchain import Toolchain


class Interpreter(NamedTuple):
    """The one that runs Python steps."""

    path: str = sys.executable
    version: str = PYTHON


class Setting(NamedTuple):
    variables: dict[str, str]
    """Its whole environment, bar secrets."""
    declared: dict[str, Variable]
    """Its declared variables, as they now stand."""
    toolchain: Toolchain
    interpreter: Interpreter


def restore_variables(
    recorded: Iterable[Variable], given: Mapping[str, str], project: str
) -> tuple[dict[str, str], dict[str, Variable]]:
    """A step's variables, and the declared ones as records. `given` is what any step gets on this host."""
    variables, declared = dict(given), {}
    for was in recorded:
        declared[was.name] = was
        if was.value is None:
            continue
        value = _value(was, given, project)
        if value is not None:
            variables[was.name] = value
        if not _is_as_recorded(was, value):
            declared[was.name] = Variable(was.name, value)
    return variables, declared


def _value(was: Variable, given: Mapping[str, str], project: str) -> str | None:
    if was.name in LOCATING:  # another host's would lead to no program here
        return given.get(was.name)
    if was.sha256 is None:
        return was.value
    # This host's own value is handed over only if it is the very one that the records have the digest of.
    own = os.environ.get(was.name)
    return own if _is_as_recorded(was, own) else unmask(was.value or "", project)


def _is_as_recorded(was: Variable, value: str | None) -> bool:
    return value is not None and (
        digest_of(os.fsencode(value)) == was.sha256 if was.sha256 else value == was.value
    )
