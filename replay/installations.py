"""The parts of a hidden folder that steps still need: where this host's tools and packages are installed.

Only this host's own settings are consulted. Nothing that a bundle says can add to them.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import evidence
from evidence.loading.variables import LOCATING
from evidence.store.files import names_in

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg", "versions", "version", "installs")
_UNLESS_PERSONAL = ("share", "etc")
"""In the home folder and in `~/.local`, these hold a person's own files."""


def installations(variables: Mapping[str, str], is_hidden: Callable[[str], bool]) -> set[str]:
    """`variables` are those that steps get. Some of the paths may not exist."""
    named = {name: variables.get(name, "").split(os.pathsep) for name in LOCATING}
    paths = {
        path.partition("/%")[0]  # R fills in its platform and version
        for name in named.keys() - {"PATH", "VIRTUAL_ENV"}
        for path in named[name]
    }
    paths.update(sys.path[not sys.flags.safe_path :], evidence.__path__)
    paths.update((f"{variables['PYTHONUSERBASE']}/lib", f"{variables['JUPYTER_DATA_DIR']}/kernels"))
    programs = [sys.executable, f"{sys.base_prefix}/bin/python"]
    for folder in named["PATH"]:
        paths.update(_around(folder))
        if is_hidden(os.path.realpath(folder)) and not _is_conda(os.path.dirname(folder)):
            programs += filter(shutil.which, (f"{folder}/{name}" for name in names_in(folder)))
    return {path for path in paths | installation_of(*programs) if os.path.isabs(path)}


def installation_of(*programs: str) -> set[str]:
    reached = {path for program in programs for path in _behind(program)}
    folders = {
        folder for folder in map(os.path.dirname, reached) if os.path.basename(folder) in _PROGRAM_FOLDERS
    }
    return reached | {path for folder in folders for path in _around(folder)}


def _is_conda(prefix: str) -> bool:
    return os.path.isdir(f"{prefix}/conda-meta")


def _around(folder: str) -> list[str]:
    """A folder of programs, with the folders beside it that they are installed with."""
    prefix, name = os.path.split(folder)
    if name not in _PROGRAM_FOLDERS:
        return [folder]
    home = os.path.expanduser("~")
    is_personal = os.path.realpath(prefix) in map(os.path.realpath, (home, f"{home}/.local"))
    parts = (name, *_BESIDE_PROGRAMS, *(() if is_personal else _UNLESS_PERSONAL))
    return [f"{prefix}/{part}" for part in parts] + [prefix] * _is_conda(prefix)


def _behind(program: str) -> Iterator[str]:
    """A program, the file that it links to, and the interpreter that its `#!` line names."""
    yield from (program, os.path.realpath(program))
    if os.path.isfile(program):
        with suppress(OSError), open(program, "rb") as file:
            if (line := file.readline(1024)).startswith(b"#!") and line[2:].split() and b"\0" not in line:
                interpreter = os.fsdecode(line[2:].split()[0])
                yield from (interpreter, os.path.realpath(interpreter))
