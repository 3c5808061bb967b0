"""Conda environments, made once for each environment file and shared by a user's projects.

They live in the user's cache folder, not in a store: conda writes an environment's path into its programs,
so one that moved with its project would break, and would give the same tool another digest.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from itertools import count

import msgspec

from evidence.errors import UsageError
from evidence.records.canonical import Digest
from evidence.store.files import names_in, read_if_present, remove

_MANAGERS = ("micromamba", "mamba", "conda")


class _State(msgspec.Struct):
    env_vars: dict[str, str] = {}


def environments_folder(variables: Mapping[str, str]) -> str:
    return f"{variables['XDG_CACHE_HOME']}/evidence/conda"


def installed(folder: str, digest: Digest) -> str | None:
    """The environment made from the file with this digest. Its link appears only once it is whole."""
    link = f"{folder}/{digest[:24]}"
    return os.path.realpath(link) if os.path.isdir(f"{link}/conda-meta") else None


def install(folder: str, digest: Digest, file: str) -> str:
    """Of two processes that do so at once, each builds its own, and both use the first to finish."""
    manager, link = _manager(), f"{folder}/{digest[:24]}"
    place = _claim(link)
    try:
        done = subprocess.run(
            [manager, "env", "create", "--yes", "--prefix", f"{place}/env", "--file", file],
            cwd=os.path.dirname(file),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode or not os.path.isdir(f"{place}/env/conda-meta"):
            said = "\n    ".join(done.stdout.strip().splitlines()[-12:])
            raise UsageError(
                f"{os.path.basename(manager)} could not install {os.path.basename(file)}:\n    {said}",
                "mend the environment file, or check that its channels can be reached",
            )
        if os.path.islink(link) and not installed(folder, digest):
            remove(link)  # what it led to was deleted
        with suppress(FileExistsError):
            os.symlink(f"{os.path.basename(place)}/env", link)
    finally:
        if installed(folder, digest) != os.path.realpath(f"{place}/env"):
            remove(place)
    return os.path.realpath(link)


def _manager() -> str:
    named = (os.environ.get(variable, "") for variable in ("MAMBA_EXE", "CONDA_EXE"))
    if found := next(filter(None, map(shutil.which, (*_MANAGERS, *named))), None):
        return found
    raise UsageError("there is no micromamba, mamba or conda to install its environment", "put one on PATH")


def _claim(link: str) -> str:
    """Numbered and not random, so that an environment that is made again has the same path."""
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            os.makedirs(place := f"{link}-{next(numbers)}")
            return place


def prefix_variables(prefix: str) -> dict[str, str]:
    """What its packages set without a script, and then the `variables:` of its file."""
    folder, variables = f"{prefix}/etc/conda/env_vars.d", dict[str, str]()
    try:
        for name in names_in(folder):
            variables |= msgspec.json.decode(
                read_if_present(f"{folder}/{name}") or b"{}", type=dict[str, str]
            )
        state = msgspec.json.decode(read_if_present(f"{prefix}/conda-meta/state") or b"{}", type=_State)
    except msgspec.DecodeError as error:
        raise UsageError(f"its conda environment is damaged: {error}", f"remove {prefix}") from None
    return variables | state.env_vars
