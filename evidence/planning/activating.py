"""The variables and the toolchain that each step's `modules=` and `conda=` lead to."""

from collections.abc import Callable
from typing import NamedTuple

from evidence.errors import UsageError
from evidence.loading.messages import Loaded
from evidence.loading.variables import host_variables, with_search_path
from evidence.records.canonical import digest_of
from evidence.records.plan import Definition
from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain

Announce = Callable[[str], None]


class Setting(NamedTuple):
    variables: dict[str, str]
    keyed: dict[str, str]
    """Those of the variables that belong in the key."""
    toolchain: Toolchain
    is_whole: bool = True
    """False if its modules or its environment are not in place, so that a missing tool is no news."""


class Settings:
    """Steps that ask for the same modules and environment share a setting."""

    def __init__(self, loaded: Loaded, project: str, memo: Memo, installing: Announce | None) -> None:
        """Without `installing`, which hears of each, no conda environment is installed."""
        self.problems: list[str] = []
        self._loaded, self._project, self._memo, self._installing = loaded, project, memo, installing
        self.plain = self._setting(host_variables(), {})
        self._known: dict[tuple[str | None, ...], Setting] = {(None,): self.plain}

    def of(self, definition: Definition) -> Setting:
        wish = (definition.conda, *definition.modules)
        if wish not in self._known:
            self._known[wish] = self.plain._replace(is_whole=False)
            try:
                self._known[wish] = self._activated(definition)
            except UsageError as error:
                self.problems.append(f"step {definition.name}: {error.problem}\n    ({error.fix})")
        return self._known[wish]

    def _activated(self, definition: Definition) -> Setting:
        from evidence.toolchain import activation, conda  # not on the path of a pipeline that uses neither

        prefix = None
        if file := definition.conda:
            folder, digest = (
                conda.environments_folder(self.plain.variables),
                digest_of(self._loaded.code[file]),
            )
            prefix = conda.installed(folder, digest)
            if prefix is None:
                if self._installing is None:
                    return self.plain._replace(is_whole=False)
                self._installing(f"installing the conda environment {file}")
                prefix = conda.install(folder, digest, f"{self._project}/{file}")
        return self._setting(*activation.activate(self.plain.variables, definition.modules, prefix))

    def _setting(self, variables: dict[str, str], keyed: dict[str, str]) -> Setting:
        visible = with_search_path(variables, self._loaded.search_path)
        return Setting(variables, keyed, Toolchain(visible, self._memo, cwd=self._project))
