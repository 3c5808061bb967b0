"""Looks packages up in whichever ecosystem they belong to."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evidence.records.environment import Package
from evidence.toolchain import r_packages
from evidence.toolchain.probe import Probe
from evidence.toolchain.programs import Language, interpreter_of, locate

if TYPE_CHECKING:
    from evidence.toolchain.python_packages import Site


def python_site(probe: Probe, interpreter: str, script_folder: str = "") -> "Site":
    from evidence.toolchain.python_packages import Site  # slow to import, and R and shell tools do without

    return Site(probe, interpreter, script_folder)


def loaded(probe: Probe, ecosystem: str, interpreter: str, names: Sequence[str]) -> list[Package]:
    """All that loading these names brings in."""
    if ecosystem == "r":
        return r_packages.installed(probe, interpreter, names)
    return python_site(probe, interpreter).packages(names)


def named(probe: Probe, ecosystem: Language, name: str, programs: Sequence[str]) -> Package | None:
    """The package as the first interpreter among these programs that has it sees it."""
    paths = [path for program in programs if (path := locate(probe, program))]
    interpreters = [found for path in paths if (found := interpreter_of(probe, path, ecosystem))]
    default = sys.executable if ecosystem == "python" else locate(probe, "Rscript")
    for interpreter in interpreters or filter(None, [default]):
        if ecosystem == "python":
            package = python_site(probe, interpreter).named(name)
        else:
            package = next(
                (it for it in loaded(probe, ecosystem, interpreter, [name]) if it.name == name), None
            )
        if package:
            return package
    return None
