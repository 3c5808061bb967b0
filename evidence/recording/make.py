"""Keeps `make` from certifying stale work: it takes any input for up to date."""

import posixpath
import re

from evidence.errors import StepDefinitionError
from evidence.recording.document import RecordedStep
from evidence.recording.links import Feed, Outputs, folders_above
from evidence.shell.commands import survey
from evidence.store.files import read_if_present

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_RULE = re.compile(r"^([^\s#:=][^\n#:=]*+):++[ \t]*+[^\s=#|;]", re.MULTILINE)


def check_no_stale_target(step: RecordedStep, feed: Feed, outputs: Outputs, root: str) -> None:
    """Refuse a target that an earlier `make` left in one of the step's input folders."""
    if {"make", "gmake"}.isdisjoint(map(posixpath.basename, survey(step.command).programs)):
        return
    given = set(feed.given)
    for makefile in feed.given:
        if posixpath.basename(makefile) not in MAKEFILES:
            continue
        text = (read_if_present(f"{root}/{makefile}") or b"").decode(errors="replace")
        for target in " ".join(_RULE.findall(text)).split():
            path = posixpath.normpath(posixpath.join(posixpath.dirname(makefile), target))
            is_unasked = path not in given and not given.isdisjoint(folders_above(path))
            if is_unasked and not outputs.holding(path) and posixpath.isfile(f"{root}/{path}"):
                raise StepDefinitionError(
                    f"{path} is in an input folder, so make would not build it again, however stale",
                    "name it as an output; or as an input, to use it as it is",
                )
