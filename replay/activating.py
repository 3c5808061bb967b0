"""A recorded step's `modules` and `conda`, as far as this host has them. Nothing is installed here.

Where they are not to be had, the step gets the host's own tools, and the preflight says how those differ.
"""

import os
import re
from collections.abc import Mapping

from evidence.errors import UsageError
from evidence.records.plan import Definition
from evidence.toolchain import conda
from evidence.toolchain.activation import Activated, activate
from replay.installations import installations
from replay.protection import Protection

_PLAIN_NAME = re.compile(r"\w[\w.+@-]*(/\w[\w.+@-]*)*")
"""Only a name on this host's MODULEPATH. Anything else could lead to a file of the stranger's."""


class Activator:
    def __init__(self, given: Mapping[str, str], protection: Protection, *, is_trusted: bool) -> None:
        self.protection = protection
        """Comes to show what has been activated."""
        self.notices: list[str] = []
        self._given, self._is_trusted = given, is_trusted
        self._known: dict[tuple[str | None, ...], Activated | None] = {(None,): None}

    def activated(self, definition: Definition) -> Activated | None:
        wish = (definition.conda, *definition.modules)
        if wish not in self._known:
            self._known[wish] = None
            try:
                self._known[wish] = self._activate(definition)
            except UsageError as error:
                self.notices.append(f"step {definition.name}: {error.problem}; this host's tools stand in")
        return self._known[wish]

    def _activate(self, definition: Definition) -> Activated:
        for name in definition.modules:
            if not (self._is_trusted or _PLAIN_NAME.fullmatch(name)):
                raise UsageError(f"{name!r} is not a plain module name, and is loaded only with --trust")
        prefix = self._prefix(definition)
        self.protection = self.protection.showing([*filter(None, [prefix]), *_module_system(definition)])
        activated = activate(self._given, definition.modules, prefix, self.protection.asking)
        self.protection = self.protection.showing(installations(activated.variables, self.protection.hides))
        return activated

    def _prefix(self, definition: Definition) -> str | None:
        folder = conda.environments_folder(self._given)
        digests = [part.sha256 for part in definition.parts if part.name == definition.conda]
        prefix = conda.installed(folder, digests[-1]) if digests else None
        if definition.conda and not prefix:
            raise UsageError(f"the conda environment {definition.conda} is not installed here")
        return prefix


def _module_system(definition: Definition) -> list[str]:
    """Where this host says that its module files, and the program that reads them, are."""
    named = (os.environ.get(name, "") for name in ("MODULEPATH", "MODULESHOME")) if definition.modules else ()
    return [path for paths in named for path in paths.split(os.pathsep) if os.path.isabs(path)]
