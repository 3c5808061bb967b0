"""What this host lacks of a run's environment, and what it has in another form. No step is run."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import asdict, replace

from evidence.execution.observed import located, observe_again
from evidence.planning.differences import environment_differences
from evidence.planning.environments import PYTHON
from evidence.privacy import unmask
from evidence.reading.run import Run
from evidence.records.attachments import Drift
from evidence.records.environment import ABSENT, Environment, NamedDigest, Package, Tool
from evidence.records.findings import Finding
from evidence.records.run import Ambient
from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain
from evidence.wording import listing
from replay.advice import package_advice, tool_advice
from replay.protection import Protection
from replay.scope import Scope
from replay.settings import Setting
from replay.variables import as_now

_ENDLESS = ("/dev/", "/proc/", "/sys/")
"""No run records a file in these, and reading one may never end."""


class Lack(NamedTuple):
    code: str
    subject: str
    advice: str
    is_certain: bool
    """Otherwise the step was only seen to use it, and may do without, as libraries do without extras."""


class Used(NamedTuple):
    step: str
    environment: Environment
    is_declared: bool


def environments_of(run: Run, scope: Scope) -> list[Used]:
    """All that the nodes declared, and then all that they were seen to use."""
    traces = [node.trace for node in scope.nodes.values()]
    declared = {(t.step, t.proof.declared_environment_fingerprint): t for t in traces}
    observed = {(t.step, repr(t.observed)): Used(t.step, t.observed, False) for t in traces if t.observed}
    return [*(Used(t.step, run.environment(t), True) for t in declared.values()), *observed.values()]


def findings_for(lacks: Mapping[str, Iterable[Lack]]) -> list[Finding]:
    """One for each thing, with all the steps that lack it."""
    steps = defaultdict(set)
    for step, lacked in lacks.items():
        for code, subject, advice, _ in lacked:
            steps[code, subject, advice].add(step)
    return [
        Finding(code, subject, f"is needed by {listing(sorted(names))}, but is not here; {advice}")
        for (code, subject, advice), names in sorted(steps.items())
    ]


def ambient_drift(was: Ambient, now: Ambient) -> Iterator[Drift]:
    for (field, old), new in zip(asdict(was).items(), asdict(now).values(), strict=True):
        if field == "cpu_features" and set(old) != set(new):
            lost, gained = (" ".join(sorted({*one} - {*other})) for one, other in ((old, new), (new, old)))
            yield Drift("cpu features", lost or None, gained or None, declared=False)
        elif field != "cpu_features" and old != new:
            yield Drift("python release" if field == "python" else field, old, new, declared=False)


class Preflight:
    def __init__(self, run: Run, project: str, protection: Protection) -> None:
        self.drift: dict[Drift, None] = {}
        self.lacks: dict[str, list[Lack]] = defaultdict(list)
        """By step."""
        self.unchanged: list[str] = []
        """Files and tools that are named by absolute path, and hold just what the records say."""
        self._run, self._project, self._protection = run, project, protection
        self._memo = Memo()
        self._programs: dict[str, list[str]] = defaultdict(list)

    def survey(self, used: Used, setting: Setting) -> None:
        step, was, is_declared = used
        self._programs[step] += (unmask(tool.name, self._project) for tool in was.tools)
        tools = [self._tool(step, tool, setting.toolchain) for tool in was.tools]
        files = [self._file(step, file, setting.toolchain) for file in was.files]
        now = Environment(
            tools=[tool for tool in tools if tool],
            packages=self._packages(used, setting),
            variables=as_now(was.variables, setting.keyed, self._project) if is_declared else [],
            files=[file for file in files if file],
            python=was.python and _minor_version(setting),
        )
        for reason in environment_differences(was, now):
            self.drift[Drift(reason.field, reason.was, reason.now, declared=True)] = None

    def _tool(self, step: str, was: Tool, toolchain: Toolchain) -> Tool | None:
        name = unmask(was.name, self._project)
        now = toolchain.tool(name)
        if now and "/" in name and self._protection.hides(path := os.path.expanduser(name)):
            if now.sha256 != was.sha256:
                now = None
            else:  # being hidden, it could not be asked for its version
                now = replace(now, version=was.version)
                self.unchanged.append(path)
        if now is None:
            advice = tool_advice(was, self._run.provenance.origins.get(was.name))
            self.lacks[step].append(Lack("no-tool", f"{was.name} {was.version}".strip(), advice, True))
        return now and replace(now, name=was.name)

    def _file(self, step: str, was: NamedDigest, toolchain: Toolchain) -> NamedDigest | None:
        """A hidden file is shown only if the records hold its very digest, and so can learn nothing of it."""
        path, found = located(was.name, self._project), []
        # Neither of these is shown: anyone can guess the names in a folder.
        is_probe = was.sha256 == ABSENT or path.endswith("/")
        if is_probe and self._protection.hides(path):
            return was
        if not f"{os.path.realpath(path)}/".startswith(_ENDLESS):
            found = observe_again(Environment(files=[was]), [], self._project, toolchain, self._memo).files
        if is_probe:
            return found[0] if found else None
        if found == [was]:
            self.unchanged.append(path)
        elif not found or self._protection.hides(path):
            advice = "it was read by absolute path, so the evidence does not hold it; ask the authors for it"
            self.lacks[step].append(Lack("no-file", was.name, advice, False))
            return None
        return found[0]

    def _packages(self, used: Used, setting: Setting) -> list[Package]:
        toolchain, recorded = setting.toolchain, used.environment.packages
        imports = self._run.notes.steps[used.step].imports if recorded else []
        imported = {package.name: package for package in toolchain.python_packages(imports, setting.python)}
        now = {was: self._package(used.step, was, imported, setting) for was in recorded}
        absent = [was for was in recorded if now[was] is None]
        # Another version of a library may have other requirements, so those of the old one are in doubt.
        may_be_spare = (
            absent
            and any(now[was] != was for was in recorded if was.name in imported)
            and all(toolchain.python_packages([n], setting.python) for n in imports if not _is_standard(n))
        )
        for was in absent:
            is_certain = used.is_declared and not may_be_spare
            subject = f"{was.name} {was.version}".strip()
            self.lacks[used.step].append(Lack("no-package", subject, package_advice(was), is_certain))
        return [package for package in now.values() if package]

    def _package(
        self, step: str, was: Package, imported: Mapping[str, Package], setting: Setting
    ) -> Package | None:
        """As the step's own interpreter has it, or else the one among its tools."""
        toolchain, mine = setting.toolchain, None
        if was.ecosystem == "python" and self._run.steps[step].definition.adapter == "python":
            mine = imported.get(was.name) or toolchain.package("python", was.name, [setting.python])
            if mine == was or not self._programs[step]:
                return mine
        theirs = toolchain.package(was.ecosystem, was.name, [*self._programs[step], setting.python])
        return theirs if theirs == was else mine or theirs


def _minor_version(setting: Setting) -> str:
    if setting.python == sys.executable:
        return PYTHON
    return ".".join(setting.toolchain.version(setting.python).split(".")[:2])


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in (*sys.stdlib_module_names, "evidence")
