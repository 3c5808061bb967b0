"""The paths that a recorded step may name: plain ones, inside the project."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable

from evidence.authoring import options
from evidence.errors import StepDefinitionError
from evidence.records.names import IGNORED

_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/")


def project_paths(option: str, written: options.Names) -> list[str]:
    return sorted(set(map(project_path, options.names(option, written))))


def project_path(written: str) -> str:
    if "\\" in written or not written.isprintable():
        raise StepDefinitionError(
            f"the path {written!r} holds a backslash or a control character", "separate folders with /"
        )
    path = posixpath.normpath(written)
    if re.match(r"/|~/|\.\.(?:/|$)|[A-Za-z]:/", path):
        raise StepDefinitionError(
            f"{written} is not a path from the project's folder",
            "write it so; bring outside data in with a link, as in `ln -s /data/raw raw`",
        )
    if path == ".":
        raise StepDefinitionError(
            "the whole project cannot be an input or an output", "name the files and folders in it"
        )
    if reserved := IGNORED.intersection(path.split("/")):
        raise StepDefinitionError(
            f"{written} is in {min(reserved)}, which no step may use", "name another path"
        )
    return path


def check_not_absolute(words: Iterable[str], root: str) -> None:
    """A file that is reached by its absolute path would be read around the step's inputs.

    Programs, devices and the system's own files are part of the environment, and pass.
    """
    for word in words:
        path = os.path.expanduser(word)
        if not path.startswith("/") or "\0" in path:
            continue
        if f"{(real := os.path.realpath(path))}/".startswith(f"{root}/"):
            if not _is_program(path):
                raise StepDefinitionError(
                    f"{word} would reach past the step's own folder, into the project",
                    f"write it as {os.path.relpath(real, root)}",
                )
        elif os.path.isfile(path) and not _is_program(path) and not path.startswith(_SYSTEM):
            raise outside_error(path)


def outside_error(path: str) -> StepDefinitionError:
    name = os.path.basename(os.path.abspath(path))
    higher = "record from a folder that holds it, or " if path.startswith("..") else ""
    return StepDefinitionError(
        f"{path} is outside the project, so its bytes would not be in the evidence",
        f"{higher}link it in with `{shlex.join(['ln', '-s', path, name])}`, and name {name}",
    )


def _is_program(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == "bin" and os.access(path, os.X_OK)
