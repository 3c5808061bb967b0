"""What each step is given on this host in place of what it had when it was recorded."""

import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from evidence.loading.variables import host_variables, thread_variables
from evidence.reading.run import Run
from evidence.records.node import Trace
from evidence.store.memo import Memo
from evidence.toolchain.activation import CONDA, Activated, activate
from evidence.toolchain.toolchain import Toolchain
from replay.activating import Activator
from replay.rebuilt import Rebuilt
from replay.sandbox import CACHE
from replay.variables import restored

_FIND_PYTHON_PACKAGES = ("PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV")


class Setting(NamedTuple):
    variables: dict[str, str]
    """Its whole environment, bar secrets."""
    keyed: dict[str, str]
    """Those that a key would hold: the declared ones, and those that its modules and conda set."""
    toolchain: Toolchain
    python: str
    """The interpreter of a Python step."""


class Settings:
    """Steps that ask for the same modules and conda environment share a toolchain."""

    def __init__(self, run: Run, project: str, activator: Activator, rebuilt: Rebuilt) -> None:
        self._run, self._project, self._activator, self._rebuilt = run, project, activator, rebuilt
        self._host, self._memo = host_variables(), Memo()
        self._shared: dict[tuple[str | None, ...], Setting] = {}
        self.host = self._toolchain(self._host)

    def of(self, trace: Trace) -> Setting:
        step = self._run.steps[trace.step]
        definition = step.definition
        if (wish := (definition.conda, *definition.modules)) not in self._shared:
            own = self._activator.activated(definition) or Activated(self._host, {})
            self._shared[wish] = self._with_rebuilt(own)
        shared = self._shared[wish]
        # Where its modules are not to be had, what they set comes from the records too.
        is_activated = self._activator.activated(definition) is not None
        declared = [
            each
            for each in self._run.environment(trace).variables
            if each.name in definition.env or not (is_activated or CONDA in (each.value or ""))
        ]
        its_own = thread_variables(step.behaviour.threads) | restored(declared, self._project)
        variables = shared.variables | its_own
        keyed = {
            each.name: variables[each.name]
            for each in declared
            if each.value is not None and each.name in variables
        }
        return shared._replace(variables=variables, keyed=shared.keyed | keyed)

    def _with_rebuilt(self, own: Activated) -> Setting:
        """What a stranger's conda packages set reaches their steps, but no process outside the sandbox."""
        prefix, theirs, asked = self._rebuilt.conda, own, own.variables
        if prefix:
            theirs = activate(own.variables, [], prefix, self._activator.protection.asking)
            asked = asked | {"PATH": f"{prefix}/bin{os.pathsep}{asked['PATH']}"}
        return Setting(
            self._with_python(theirs.variables),
            own.keyed | theirs.keyed,
            self._toolchain(self._with_python(asked)),
            self._rebuilt.python or sys.executable,
        )

    def _with_python(self, variables: dict[str, str]) -> dict[str, str]:
        if self._rebuilt.python is None:
            return variables
        kept = {name: value for name, value in variables.items() if name not in _FIND_PYTHON_PACKAGES}
        # A sandbox cannot write bytecode beside the packages, and compiling them for each step is slow.
        bytecode = {"PYTHONPYCACHEPREFIX": f"{CACHE}/bytecode"} if self._activator.protection.sandbox else {}
        return (
            kept | bytecode | {"PATH": f"{os.path.dirname(self._rebuilt.python)}{os.pathsep}{kept['PATH']}"}
        )

    def _toolchain(self, variables: Mapping[str, str]) -> Toolchain:
        return Toolchain(variables, self._memo, self._activator.protection.asking, cwd=self._project)
