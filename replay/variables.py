"""A step's declared variables, given the values that the records hold."""

import os
from collections.abc import Iterable, Mapping

from evidence.loading.variables import LOCATING
from evidence.planning.environments import recorded_variable
from evidence.privacy import unmask
from evidence.records.canonical import digest_of
from evidence.records.environment import Variable


def restored(declared: Iterable[Variable], project: str) -> dict[str, str]:
    """Those that locate programs are left as this host has them: another's would lead to none here."""
    given = (was for was in declared if was.name not in LOCATING)
    return {was.name: value for was in given if (value := _restored(was, project)) is not None}


def _restored(was: Variable, project: str) -> str | None:
    if was.value is None or not was.sha256:
        return was.value
    # It was masked. This host's value is handed over only if it is the very one whose digest is on record.
    own = os.environ.get(was.name)
    return own if own and _is_as_recorded(was, own) else unmask(was.value, project)


def as_now(recorded: Iterable[Variable], values: Mapping[str, str], project: str) -> list[Variable]:
    """The records that these values would have. One that is unchanged keeps its own, however masked."""
    now = {name: recorded_variable(name, value, project, []) for name, value in values.items()}
    for was in recorded:
        if was.name not in values:
            now[was.name] = Variable(was.name, None)
        elif _is_as_recorded(was, values[was.name]):
            now[was.name] = was
    return list(now.values())


def _is_as_recorded(was: Variable, value: str) -> bool:
    return digest_of(os.fsencode(value)) == was.sha256 if was.sha256 else value == was.value
