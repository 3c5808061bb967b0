"""Keeps `make` from certifying stale work: it takes any input for up to date."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from glob import escape, iglob
from itertools import pairwise

from evidence.errors import StepDefinitionError
from evidence.loading.variables import host_variables
from evidence.recording.command_line import MAKEFILES
from evidence.recording.document import RecordedStep
from evidence.recording.links import Feed, Outputs, folders_above
from evidence.shell.commands import Script
from evidence.shell.placeholders import mark
from evidence.shell.syntax import is_literal
from evidence.store.files import read_if_present
from evidence.store.memo import Memo
from evidence.toolchain.makefiles import rules, worked_out
from evidence.toolchain.probe import Machine, Probe
from evidence.toolchain.toolchain import unchanged


def check_no_stale_target(step: RecordedStep, feed: Feed, outputs: Outputs, root: str) -> None:
    """Refuse a target that an earlier `make` left in one of the step's input folders."""
    commands = (command.words for command in Script(mark(step.command).text).commands)
    calls = [words for words in commands if posixpath.basename(words[0]) in ("make", "gmake")]
    given = set(feed.given)
    if not calls or not any(os.path.isdir(f"{root}/{path}") for path in given):
        return
    probe = Probe(Machine(host_variables(), Memo(), unchanged, root))
    for words in calls:
        settings = [word for word in words if is_literal(word) and re.match(r"\w+=", word)]
        for folder, file in _makefiles(words, step.folder, feed.given):
            text = (read_if_present(f"{root}/{folder}/{file}") or b"").decode(errors="replace")
            place, inputs = f"{root}/{folder}", [posixpath.relpath(path, folder) for path in given]
            told = worked_out(probe, words[0], place, file, settings, _files_in(inputs, place))
            for target in _targets([*rules(text), *rules(told)], place, inputs):
                path = posixpath.normpath(posixpath.join(folder, target))
                is_unasked = path not in given and not given.isdisjoint(folders_above(path))
                if is_unasked and not outputs.holding(path) and os.path.isfile(f"{root}/{path}"):
                    raise StepDefinitionError(
                        f"{path} is in an input folder, so make would not build it again, however stale",
                        "name it as an output; or as an input, to use it as it is",
                    )


def _makefiles(words: Sequence[str], start: str, inputs: Sequence[str]) -> set[tuple[str, str]]:
    """Each with the folder that make reads it in. A recipe, or a `cd`, may lead to any among the inputs."""
    values = dict(pairwise(filter(is_literal, words)))
    folder = posixpath.normpath(posixpath.join(start, values.get("-C", "")))
    found = {(folder, name) for name in ([values["-f"]] if "-f" in values else MAKEFILES)}
    others = map(posixpath.split, inputs)
    return found | {(folder or ".", name) for folder, name in others if name in MAKEFILES}


def _targets(found: list[tuple[list[str], list[str]]], folder: str, inputs: list[str]) -> Iterator[str]:
    """Those that the rules spell out, and the input files that a pattern rule could make from another."""
    files: set[str] = set()
    for targets, prerequisites in found:
        for target in targets:
            before, is_pattern, after = posixpath.normpath(target).partition("%")
            if not is_pattern:
                yield target
                continue
            files = files or set(_files_in(inputs, folder))
            patterns = [name for name in prerequisites if "%" in name]
            for file in files:
                stem = file.removeprefix(before).removesuffix(after)
                needed = (posixpath.normpath(name.replace("%", stem, 1)) for name in patterns)
                if file == before + stem + after and files.issuperset(needed):
                    yield file


def _files_in(paths: list[str], folder: str) -> Iterator[str]:
    for path in paths:
        yield path
        yield from iglob(f"{escape(path)}/**", root_dir=folder, recursive=True)
