"""What a step's `modules=` and `conda=` do to its variables. Only variables pass from them to the step."""

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evidence.errors import UsageError
from evidence.loading.variables import LOCATING
from evidence.records.environment import CONTRACT
from evidence.store.memo import Memo
from evidence.toolchain.conda import prefix_variables
from evidence.toolchain.probe import Confine, Machine, Probe
from evidence.toolchain.processes import ask
from evidence.toolchain.toolchain import unchanged

CONDA = "<conda>"

# Names are arguments, so none is ever read as shell code. An empty entry parts the two listings.
_SCRIPT = r"""
evidence_command=$1 evidence_prefix=$2
shift 2
/usr/bin/env -0 && printf '\0'
{
    for evidence_name; do
        evidence_code=$("$evidence_command" bash load "$evidence_name") && eval "$evidence_code" || exit
    done
    if [[ $evidence_prefix ]]; then
        export CONDA_PREFIX=$evidence_prefix PATH=$evidence_prefix/bin:$PATH
        shopt -s nullglob
        for evidence_script in "$evidence_prefix"/etc/conda/activate.d/*.sh; do . "$evidence_script"; done
    fi
} >&2
/usr/bin/env -0
"""
_MODULE_SETTINGS = ("LMOD_", "MODULE")
_BOOKKEEPING = (*_MODULE_SETTINGS, "__LMOD", "__MODULES_", "_LMFILES_", "_ModuleTable", "BASH_FUNC_")
_NOT_PASSED = frozenset(
    {"_", "INFOPATH", "LOADEDMODULES", "MANPATH", "OLDPWD", "PWD", "SHLVL", "HOME", "TMPDIR"}
    | {*dict(CONTRACT.variables), *CONTRACT.thread_variables}
)


class Activated(NamedTuple):
    variables: dict[str, str]
    """All of them."""
    keyed: dict[str, str]
    """Those that were set, and do more than locate programs, with `<conda>` for the environment's folder."""


def activate(
    variables: Mapping[str, str], modules: Sequence[str], prefix: str | None, confine: Confine = unchanged
) -> Activated:
    """Load the modules in order, then the conda environment. What this shell has loaded plays no part."""
    for name in modules:
        if name.startswith("-") or not name.isprintable():
            raise UsageError(f"{name!r} is not a module's name", "give it as `module avail` lists it")
    settings = {name: value for name, value in os.environ.items() if name.startswith(_MODULE_SETTINGS)}
    probe = Probe(Machine({**variables, **settings}, Memo(), confine, "."))
    command = _module_command() if modules else ""
    reply = ask(probe, ["bash", "--norc", "-c", _SCRIPT, "activate", command, prefix or "", *modules])
    if not reply.succeeded:
        said = " ".join(reply.errors.split())[:400] or "no reason was given"
        raise UsageError(
            f"{'its modules' if modules else 'its conda environment'} cannot be loaded: {said}",
            "check the names with `module avail`" if modules else f"remove {prefix} to have it made again",
        )
    before, after = map(_parsed, reply.output.split("\0\0", 1))
    changed = {name: value for name, value in after.items() if before.get(name) != value}
    changed |= prefix_variables(prefix) if prefix else {}
    changed = {n: v for n, v in changed.items() if n not in _NOT_PASSED and not n.startswith(_BOOKKEEPING)}
    changed |= {name: _direct(changed[name]) for name in LOCATING if name in changed}
    unset = (before.keys() - after.keys()) & set(LOCATING)
    keyed = {name: value for name, value in changed.items() if name not in LOCATING}
    return Activated(
        {name: value for name, value in variables.items() if name not in unset} | changed,
        {name: value.replace(prefix, CONDA) for name, value in keyed.items()} if prefix else keyed,
    )


def _module_command() -> str:
    """Lmod and Environment Modules each name their program in a variable, when a login shell starts."""
    command = os.environ.get("LMOD_CMD") or os.environ.get("MODULES_CMD") or shutil.which("modulecmd")
    if command is None:
        raise UsageError(
            "there is no module system to load its modules", "start evidence in a shell where `module` works"
        )
    return command


def _direct(folders: str) -> str:
    """`a/../b` leads nowhere in a sandbox that shows only `b`."""
    return os.pathsep.join(os.path.realpath(it) if "/../" in it else it for it in folders.split(os.pathsep))


def _parsed(listing: str) -> dict[str, str]:
    return {name: value for name, _, value in (entry.partition("=") for entry in listing.split("\0")) if name}
