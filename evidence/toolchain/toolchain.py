"""The identities of the tools and packages that steps use.

When nothing has changed, each answer costs a few stats. The code that works answers out is slow to import,
so each question imports it only when the memo has failed.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar, cast

from msgspec.structs import replace

from evidence.records.environment import Origin, Package, Tool
from evidence.store.memo import Memo
from evidence.toolchain.probe import Confine, Machine, Probe

T = TypeVar("T")
Ecosystem = Literal["python", "r"]

_SYSTEM_FOLDERS = ("/usr/", "/bin/", "/opt/")


def unchanged(arguments: list[str]) -> list[str]:
    return arguments


class Toolchain:
    """Sees the machine as a step with the environment `env` would, and as it was when first asked.

    Every process that it starts is wrapped by `confine`. `cwd` is the project's root.
    """

    def __init__(
        self, env: Mapping[str, str], memo: Memo, confine: Confine = unchanged, cwd: str = "."
    ) -> None:
        self.variables = env
        self._probe = Probe(Machine(dict(env), memo, confine, os.path.abspath(cwd)))
        self._answers: dict[tuple[object, ...], Any] = {}
        self._asking_origins = threading.Lock()

    def _recall(self, question: tuple[object, ...], kind: type[T], find: Callable[[Probe], T]) -> T:
        if question not in self._answers:
            self._answers[question] = self._probe.recall(question, kind, find)
        return cast(T, self._answers[question])

    def programs(self, command: str) -> list[str]:
        """Those that a script or a template visibly starts."""

        def find(probe: Probe) -> str:
            from evidence.shell.commands import survey

            return probe.conceal(survey(command).programs)

        return self._probe.reveal(self._recall(("programs", command), str, find))

    def tool(self, name: str) -> Tool | None:
        """The program with this name on PATH, or at this absolute path. None if there is none."""

        def find(probe: Probe) -> list[Tool]:
            from evidence.toolchain.tools import identify

            return [replace(found, name="")] if (found := identify(probe, name)) else []

        found = self._recall(("tool", name), list[Tool], find)
        return replace(found[0], name=name) if found else None

    def version(self, name: str) -> str:
        """A program's version alone, which is quicker to learn than its identity."""

        def find(probe: Probe) -> str:
            from evidence.toolchain.programs import locate
            from evidence.toolchain.versions import version_of

            return version_of(probe, path) if (path := locate(probe, name)) else ""

        return self._recall(("version", name), str, find)

    def python_packages(self, modules: Iterable[str], interpreter: str = sys.executable) -> list[Package]:
        """An interpreter's distributions behind dotted module names, with all that they require."""
        can_shadow = "PYTHONPATH" in self._probe.env
        own = {"evidence", *(() if can_shadow else sys.stdlib_module_names)}
        names = {module for module in modules if module.partition(".")[0] not in own}
        return self._packages("python", interpreter, sorted(names)) if names else []

    def _packages(self, ecosystem: str, interpreter: str, names: Sequence[str]) -> list[Package]:
        def find(probe: Probe) -> list[Package]:
            from evidence.toolchain.packages import loaded

            return loaded(probe, ecosystem, interpreter, names)

        return self._recall(("packages", ecosystem, interpreter, *names), list[Package], find)

    def script_packages(
        self, programs: Sequence[str], command: str, files: Mapping[str, str]
    ) -> tuple[list[Tool], list[Package]]:
        """The further tools that a step's scripts start, and the packages that they load.

        `command` is a script or a template. `files` maps each staged path to the file that is put there.
        """

        def find(probe: Probe) -> list[str]:
            from evidence.shell.placeholders import mark
            from evidence.toolchain.scripts import Reach

            reach = Reach(probe, programs, mark(command).text, files)
            loads = [
                [language, path, *sorted(names)] for (language, path), names in reach.loads.items() if names
            ]
            return [probe.conceal(row) for row in [sorted(reach.programs - {*programs}), *sorted(loads)]]

        rows = self._recall(("scripts", tuple(programs), command, *files.items()), list[str], find)
        further, *loads = map(self._probe.reveal, rows)
        tools = {_portable(name): tool for name in further if (tool := self.tool(name))}
        packages = {
            package
            for ecosystem, interpreter, *names in loads
            for package in self._packages(ecosystem, interpreter, names)
        }
        return (
            [replace(tools[name], name=name) for name in sorted(tools)],
            sorted(packages, key=lambda it: (it.name, it.ecosystem, it.version, it.sha256 or "")),
        )

    def package(self, ecosystem: Ecosystem, name: str, programs: Sequence[str] = ()) -> Package | None:
        """What is installed now, for the interpreter among `programs` or else for this one."""

        def find(probe: Probe) -> list[Package]:
            from evidence.toolchain.packages import named

            return [found] if (found := named(probe, ecosystem, name, programs)) else []

        question = ("package", sys.executable, ecosystem, name, *programs)
        return next(iter(self._recall(question, list[Package], find)), None)

    def origins(self, names: Iterable[str]) -> dict[str, Origin]:
        """The Debian or conda package of each of these tools that has one."""
        wanted = sorted(set(names))

        def find(probe: Probe) -> list[Origin | None]:
            from evidence.toolchain.origins import find_origins

            return find_origins(probe, wanted)

        with self._asking_origins:  # a run asks ahead, on another thread
            found = self._recall(("origins", *wanted), list[Origin | None], find) if wanted else []
        return {name: origin for name, origin in zip(wanted, found, strict=True) if origin}


def _portable(program: str) -> str:
    """A path that a script names may be someone's own, which no record may hold."""
    return program if program.startswith(_SYSTEM_FOLDERS) else os.path.basename(program)
