"""Whose code this is, and how far this host can be shielded from it."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evidence.reading.run import Run
from evidence.records.attachments import Isolation
from evidence.records.findings import Finding
from evidence.records.run import IMPORTED
from evidence.store.folder_reader import FolderReader
from evidence.toolchain.probe import Confine
from evidence.toolchain.toolchain import unchanged
from replay.options import ReplayOptions
from replay.sandbox import Sandbox, find_sandbox
from replay.view import view_of_host
from verify.opening import place_of


class Protection(NamedTuple):
    level: Isolation
    sandbox: Sandbox | None = None
    shortfall: str = ""
    """Why the level is not `isolated`."""

    def showing(self, paths: Iterable[str]) -> "Protection":
        if self.sandbox is None:
            return self
        return self._replace(sandbox=self.sandbox._replace(view=self.sandbox.view.showing(paths)))

    @property
    def asking(self) -> Confine:
        """For questions to tools."""
        return self.sandbox.asking if self.sandbox else unchanged

    def hides(self, path: str) -> bool:
        return self.sandbox is not None and self.sandbox.view.hides(os.path.realpath(path))


def is_strangers(run: Run) -> bool:
    place = place_of(run)
    return not isinstance(place, FolderReader) or place.read(IMPORTED) is not None


def wants_sandbox(is_stranger: bool, options: ReplayOptions) -> bool:
    return (is_stranger or options.rebuild_env) if options.sandbox is None else options.sandbox


def protection_for(
    is_stranger: bool, options: ReplayOptions, variables: Mapping[str, str], private: Iterable[str]
) -> Protection:
    if not wants_sandbox(is_stranger, options):
        return Protection("none", None, "--no-sandbox was given")
    found = find_sandbox(view_of_host(variables, private), variables)
    return (
        Protection("isolated", found)
        if isinstance(found, Sandbox)
        else Protection("source-protected", None, found)
    )


def distrust(protection: Protection) -> Finding:
    mend = "leave that out" if protection.level == "none" else "use a Linux host where bubblewrap works"
    message = (
        f"is a stranger's, and would run with all your rights, as {protection.shortfall}; "
        f"{mend} or, if you have read the code, give --trust"
    )
    return Finding("untrusted", "the code", message)
