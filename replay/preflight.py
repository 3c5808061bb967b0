"""What this host lacks of a run's environment, and what it has in another form. No step is run."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import asdict, replace

from evidence.execution.observing import observe_again
from evidence.planning.differences import environment_differences
from evidence.privacy import unmask
from evidence.reading.run import Run
from evidence.records.attachments import Drift
from evidence.records.environment import Environment, NamedDigest, Package, Tool
from evidence.records.findings import Finding
from evidence.records.run import Ambient
from evidence.store.memo import Memo
from evidence.toolchain.ambient import ambient
from evidence.toolchain.toolchain import Toolchain
from evidence.wording import listing
from replay.advice import package_advice, tool_advice
from replay.protection import Protection
from replay.scope import Scope
from replay.settings import Setting

_SYSTEM = ("/dev/", "/proc/", "/sys/")
"""No run records a file in these, and reading one may never end."""


class Preflight(NamedTuple):
    findings: list[Finding]
    drift: list[Drift]
    outside: dict[str, list[str]]
    """For each node that is not self-contained, the files that it read by absolute path."""
    unchanged: list[str]
    """Files and tools that are named by absolute path, and hold just what the records say."""


def environments_of(run: Run, scope: Scope) -> Iterator[tuple[str, Environment]]:
    """Each step with all that its nodes declared, or were seen to use."""
    seen = set()
    for node in scope.nodes.values():
        trace = node.trace
        if (key := (trace.step, trace.proof.declared_environment_fingerprint)) not in seen:
            seen.add(key)
            yield trace.step, run.environment(trace)
        if trace.observed and (key := (trace.step, repr(trace.observed))) not in seen:
            seen.add(key)
            yield trace.step, trace.observed


def preflight(
    run: Run,
    scope: Scope,
    settings: Mapping[str, Setting],
    project: str,
    protection: Protection,
    host: Toolchain,
) -> Preflight:
    surveyor = _Surveyor(run, project, protection)
    for step, environment in environments_of(run, scope):
        surveyor.survey(step, environment, settings[step])
    outside = {
        node_id: [file.name for file in node.trace.observed.files]
        for node_id, node in scope.nodes.items()
        if node.trace.observed and node.trace.observed.files
    }
    drift = [*surveyor.drift, *ambient_drift(run.provenance.ambient, ambient(host))]
    return Preflight(list(surveyor.findings()), drift, outside, surveyor.unchanged)


def ambient_drift(was: Ambient, now: Ambient) -> Iterator[Drift]:
    for (field, old), new in zip(asdict(was).items(), asdict(now).values(), strict=True):
        if field == "cpu_features" and set(old) != set(new):
            lost, gained = (" ".join(sorted({*one} - {*other})) for one, other in ((old, new), (new, old)))
            yield Drift("cpu features", lost or None, gained or None, declared=False)
        elif field != "cpu_features" and old != new:
            yield Drift("python release" if field == "python" else field, old, new, declared=False)


class _Surveyor:
    def __init__(self, run: Run, project: str, protection: Protection) -> None:
        self.drift: dict[Drift, None] = {}
        self.unchanged: list[str] = []
        self._run, self._project, self._protection = run, project, protection
        self._memo = Memo()
        self._programs: dict[str, list[str]] = defaultdict(list)
        self._absent: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        """The steps that need each, by the code, subject and advice of its finding."""

    def survey(self, step: str, was: Environment, setting: Setting) -> None:
        self._programs[step] += (unmask(tool.name, self._project) for tool in was.tools)
        tools = [self._tool(step, tool, setting.toolchain) for tool in was.tools]
        files = [self._file(file, setting.toolchain) for file in was.files]
        now = Environment(
            tools=[tool for tool in tools if tool],
            packages=self._packages(step, was.packages, setting),
            variables=[setting.declared.get(variable.name, variable) for variable in was.variables],
            files=[file for file in files if file],
            python=was.python and setting.interpreter.version,
        )
        for reason in environment_differences(was, now):
            self.drift[Drift(reason.field, reason.was, reason.now, declared=True)] = None

    def findings(self) -> Iterator[Finding]:
        for (code, subject, advice), steps in sorted(self._absent.items()):
            yield Finding(
                code, subject, f"is needed by {listing(sorted(set(steps)))}, but is not here; {advice}"
            )

    def _tool(self, step: str, was: Tool, toolchain: Toolchain) -> Tool | None:
        name = unmask(was.name, self._project)
        now = toolchain.tool(name)
        if now and name.startswith("/") and self._protection.hides(name):
            if now.sha256 != was.sha256:
                now = None
            else:  # being hidden, it could not be asked for its version
                now = replace(now, version=was.version)
                self.unchanged.append(name)
        if now is None:
            advice = tool_advice(was, self._run.provenance.origins.get(was.name))
            self._absent["no-tool", f"{was.name} {was.version}".strip(), advice].append(step)
        return now and replace(now, name=was.name)

    def _file(self, was: NamedDigest, toolchain: Toolchain) -> NamedDigest | None:
        """A hidden file is shown only if the records hold its very digest, and so learn nothing from it."""
        path = unmask(was.name, self._project)
        if f"{os.path.realpath(path)}/".startswith(_SYSTEM):
            return None
        found = observe_again(Environment(files=[was]), [], self._project, toolchain, self._memo).files
        if found == [was]:
            self.unchanged.append(path)
        elif self._protection.hides(path):
            return None
        return next(iter(found), None)

    def _packages(self, step: str, recorded: list[Package], setting: Setting) -> list[Package]:
        toolchain, python = setting.toolchain, setting.interpreter.path
        is_python = self._run.steps[step].definition.adapter == "python"
        imports = self._run.notes.steps[step].imports
        imported = {p.name: p for p in toolchain.python_packages(imports, python)} if recorded else {}
        found, absent = [], []
        for was in recorded:
            now = imported.get(was.name) if was.ecosystem == "python" else None
            own = [[python]] if is_python and was.ecosystem == "python" else []
            for programs in (*own, self._programs[step]):
                if now != was:
                    theirs = toolchain.package(was.ecosystem, was.name, programs)
                    now = theirs if theirs == was else now or theirs
            found.append(now) if now else absent.append(was)
        # Another version of a library may have other requirements, and then those of the old one can go.
        is_spared = (
            absent
            and any(package not in recorded for package in found if package.name in imported)
            and all(toolchain.python_packages([name], python) for name in imports if not _is_standard(name))
        )
        for was in absent:
            if not (is_spared and was.ecosystem == "python"):
                self._absent["no-package", f"{was.name} {was.version}".strip(), package_advice(was)].append(
                    step
                )
        return found


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in (*sys.stdlib_module_names, "evidence")
