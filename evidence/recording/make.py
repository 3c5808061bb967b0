"""Keeps `make` from certifying stale work: it takes any input for up to date."""

import posixpath
from collections.abc import Iterator
from glob import escape, iglob

from evidence.errors import StepDefinitionError
from evidence.recording.document import RecordedStep
from evidence.recording.links import Feed, Outputs, folders_above
from evidence.shell.commands import survey
from evidence.store.files import read_if_present
from evidence.toolchain.makefiles import rules

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def check_no_stale_target(step: RecordedStep, feed: Feed, outputs: Outputs, root: str) -> None:
    """Refuse a target that an earlier `make` left in one of the step's input folders."""
    if {"make", "gmake"}.isdisjoint(map(posixpath.basename, survey(step.command).programs)):
        return
    given = set(feed.given)
    for makefile in feed.given:
        if posixpath.basename(makefile) not in MAKEFILES:
            continue
        text = (read_if_present(f"{root}/{makefile}") or b"").decode(errors="replace")
        folder = posixpath.dirname(makefile)
        for target in _targets(
            text, f"{root}/{folder}", [posixpath.relpath(path, folder or ".") for path in given]
        ):
            path = posixpath.normpath(posixpath.join(folder, target))
            is_unasked = path not in given and not given.isdisjoint(folders_above(path))
            if is_unasked and not outputs.holding(path) and posixpath.isfile(f"{root}/{path}"):
                raise StepDefinitionError(
                    f"{path} is in an input folder, so make would not build it again, however stale",
                    "name it as an output; or as an input, to use it as it is",
                )


def _targets(makefile: str, folder: str, inputs: list[str]) -> Iterator[str]:
    """Those that the rules spell out, and the input files that a pattern rule could make from another."""
    files: set[str] = set()
    for targets, prerequisites in rules(makefile):
        for target in targets:
            before, is_pattern, after = posixpath.normpath(target).partition("%")
            if not is_pattern:
                yield target
                continue
            files = files or {
                *inputs,
                *(
                    name
                    for path in inputs
                    for name in iglob(f"{escape(path)}/**", root_dir=folder, recursive=True)
                ),
            }
            for file in files:
                stem = file.removeprefix(before).removesuffix(after)
                needed = [
                    posixpath.normpath(name.replace("%", stem, 1)) for name in prerequisites if "%" in name
                ]
                if file == before + stem + after and files.issuperset(needed):
                    yield file
