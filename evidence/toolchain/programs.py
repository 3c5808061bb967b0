"""Finds the real program behind a name, and tells what sort of program it is."""

import os
import re
from pathlib import PurePath
from typing import Literal, NamedTuple

from evidence.records.canonical import Digest, digest_of
from evidence.shell.launchers import SHELLS, launched, program_name
from evidence.toolchain.probe import Probe
from evidence.toolchain.processes import ask

Language = Literal["python", "r", "shell"]

MAX_SHIMS = 8

_HEAD_BYTES = 4096
_SYSTEM_FOLDERS = ("/bin", "/usr/bin")
_PYTHON = re.compile(r"(?:python|pypy)[0-9.]*t?")
_SHEBANG = re.compile(r"#![ \t]*(\S[^\n]*)\n?")
# Installers write this in place of a `#!` line that would be too long, or would hold a space.
_TRAMPOLINE = re.compile(r"""#!/bin/sh\n'''exec' (.+) "\$0" "\$@".*\n' ?'''.*\n""")
_MANAGED_SHIM = re.compile(r"""^exec "?((?:[^"\n]*/)?(?:(?:py|rb|nod|pl|go|j)env|asdf))"? exec """, re.M)
_FORWARDER = re.compile(r"""#!.*sh\n(?:#.*\n|\n)*(?:exec )?([\w./+@ "'=-]+) "\$@"\s*""")
_CONDA_RUN = re.compile(
    r"(\S*(?:conda|mamba)) run (?:--\S+ )*?(?:-[np]|--name|--prefix)[ =](\S+) (?:--\S+ )*(\S+)"
)
_VERSION_FILES = [".tool-versions", "mise.toml", ".mise.toml"] + [
    f".{language}-version" for language in ("python", "ruby", "node", "perl", "go", "java")
]


class Shebang(NamedTuple):
    words: list[str]
    """The interpreter and its options, without any `env` before them."""
    text: str


def language_of(program: str) -> Language | None:
    name = program_name(program)
    if _PYTHON.fullmatch(name):
        return "python"
    if name in ("R", "Rscript"):
        return "r"
    return "shell" if name in SHELLS else None


def shebang(probe: Probe, path: str) -> Shebang | None:
    head = os.fsdecode(probe.read(path, _HEAD_BYTES))
    if match := _TRAMPOLINE.match(head):
        beside = re.sub(r'^"\$\(dirname .*\)"', lambda _: os.path.dirname(os.path.realpath(path)), match[1])
        return Shebang([re.sub("[\"']", "", beside)], match[0])
    if not (match := _SHEBANG.match(head)):
        return None
    words = match[1].split()
    return Shebang(next(filter(None, launched(words)), words), match[0])


def program_digest(probe: Probe, path: str) -> Digest:
    """Installers write their own folder into `#!` lines, so there the interpreter counts by name alone."""
    line = shebang(probe, path)
    if line is None or os.path.dirname(line.words[0]) in ("", *_SYSTEM_FOLDERS):
        return probe.digest(path)
    name = "python" if language_of(line.words[0]) == "python" else program_name(line.words[0])
    portable = os.fsencode(" ".join([f"#!{name}", *line.words[1:]]) + "\n")
    with open(path, "rb") as file:
        file.seek(len(os.fsencode(line.text)))
        return digest_of(portable + file.read())


def locate(probe: Probe, name: str) -> str | None:
    """The program that runs for this name, behind any shims. Links stay, as a program may go by its path."""
    path = probe.which(name)
    for _ in range(MAX_SHIMS):
        if path is None or (behind := _behind_shim(probe, path)) == path:
            break
        path = behind
    return path


def _behind_shim(probe: Probe, path: str) -> str | None:
    real = os.path.realpath(path)
    if program_name(real) == "mise" != program_name(path):
        return _ask_manager(probe, real, path)
    head = os.fsdecode(probe.read(path, _HEAD_BYTES))
    if not head.startswith("#!") or len(head) == _HEAD_BYTES:
        return path
    if (shim := _MANAGED_SHIM.search(head)) and (manager := probe.which(shim[1])):
        return _ask_manager(probe, manager, path)
    if forwarder := _FORWARDER.fullmatch(head):
        command = re.sub("[\"']", "", forwarder[1])
        if in_conda := _CONDA_RUN.fullmatch(command):
            return _in_conda_environment(probe, *in_conda.groups()) or path
        return (command.startswith("/") and probe.which(command)) or path
    return path


def _in_conda_environment(probe: Probe, conda: str, environment: str, name: str) -> str | None:
    """`environment` is a name or, if absolute, a prefix."""
    roots = [*probe.folders("MAMBA_ROOT_PREFIX"), f"{probe.home}/.conda", f"{probe.home}/micromamba"]
    if manager := probe.which(conda):
        roots.insert(0, str(PurePath(manager).parent.parent))
    return next(
        filter(probe.is_program, (os.path.join(root, "envs", environment, "bin", name) for root in roots)),
        None,
    )


def _ask_manager(probe: Probe, manager: str, shim: str) -> str | None:
    """A version manager picks by files in the project and above it, so it is shown copies of them."""

    def find(probe: Probe) -> str:
        root = PurePath(shim).parent.parent
        for setting in (f"{root}/version", f"{root}/shims", f"{root}/versions", f"{root}/installs", manager):
            probe.status(setting)
        for setting in (".tool-versions", ".config/mise/config.toml"):
            probe.status(f"{probe.home}/{setting}")
        project = PurePath(probe.machine.project)
        files = {
            name: probe.read(f"{folder}/{name}")
            for folder in reversed([project, *project.parents])
            for name in _VERSION_FILES
            if probe.is_file(f"{folder}/{name}")
        }
        name = program_name(shim)
        for folder in probe.folders("PATH"):  # where the "system" version is found
            probe.status(f"{folder}/{name}")
        reply = ask(probe, [manager, "which", name], files=files)
        found = probe.which(reply.output.strip()) if reply.succeeded else None
        return probe.conceal([found] if found else [])

    return next(iter(probe.reveal(probe.recall(("shim", shim), str, find))), None)


def interpreter_of(probe: Probe, path: str, language: Language) -> str | None:
    """This program, if it interprets the language, or else the interpreter that its `#!` line names."""
    if language_of(path) == language:
        return path
    line = shebang(probe, path)
    return locate(probe, line.words[0]) if line and language_of(line.words[0]) == language else None
