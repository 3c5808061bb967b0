"""Each step's declared environment, as this machine provides it."""

import os
import re
import sys
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from evidence.execution.observed import masked_tool
from evidence.loading.messages import Loaded
from evidence.loading.variables import LOCATING, thread_variables
from evidence.planning.activating import Announce, Setting, Settings
from evidence.planning.sources import Sources
from evidence.privacy import full_masker, unmask
from evidence.records.canonical import Digest, digest_of, fingerprint
from evidence.records.environment import Environment, Package, Tool, Variable
from evidence.records.plan import Definition, Node, Step, StepNotes, secret_names
from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain
from evidence.wording import listing

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_CHANGES_PATH = re.compile(
    r"PATH=|\bsource\s|\bmodule\s+load\b|\bcommand\s+-v\b|(?:^|;)\s*\.\s", re.MULTILINE
)


class StepContext(NamedTuple):
    """What all the nodes of one step share."""

    step: Step
    notes: StepNotes
    environment: Environment
    definition_fingerprint: Digest
    environment_fingerprint: Digest
    variables: dict[str, str]
    toolchain: Toolchain


class Environments:
    def __init__(self, loaded: Loaded, project: str, memo: Memo, installing: Announce | None) -> None:
        self._settings = Settings(loaded, project, memo, installing)
        self.problems = self._settings.problems
        """Every missing tool and module, so that all can be reported at once."""
        self._lacking: dict[str, list[str]] = {}
        self._loaded = loaded
        self._project = project
        self.toolchain = self._settings.plain.toolchain

    def of_steps(self, sources: Sources) -> dict[str, StepContext]:
        examples = {node.step: node for node in self._loaded.plan.nodes}
        contexts = {
            step.definition.name: self._context(step, _staged_files(examples[step.definition.name], sources))
            for step in self._loaded.plan.steps
        }
        self.problems += [
            f"tool {tool} is not on PATH (for {listing(steps)})" for tool, steps in self._lacking.items()
        ]
        return contexts

    def _context(self, step: Step, files: dict[str, str]) -> StepContext:
        definition, setting = step.definition, self._settings.of(step.definition)
        notes = self._loaded.notes.steps[definition.name]
        tools, packages = self._software(definition, notes, setting, files)
        declared = self._declared(definition, setting)
        environment = Environment(
            tools=sorted({tool.name: tool for tool in tools}.values(), key=attrgetter("name")),
            packages=sorted(dict.fromkeys(packages), key=attrgetter("name", "ecosystem", "version")),
            variables=self._recorded(dict.fromkeys(definition.env) | setting.keyed | declared),
            python=PYTHON if definition.adapter == "python" else None,
        )
        variables = setting.variables | thread_variables(step.behaviour.threads) | declared
        fingerprints = fingerprint(definition), fingerprint(environment)
        return StepContext(step, notes, environment, *fingerprints, variables, setting.toolchain)

    def _software(
        self, definition: Definition, notes: StepNotes, setting: Setting, files: dict[str, str]
    ) -> tuple[list[Tool], list[Package]]:
        """What the step declares, what its commands start, and what its code and scripts load."""
        toolchain = setting.toolchain
        commands = [unmask(text, self._project) for text in (definition.template, *notes.templates) if text]
        called = [name for command in commands for name in toolchain.programs(command)]
        # A relative path is a script in the step's own folder, which its inputs already cover.
        programs = list(dict.fromkeys(n for n in (*definition.tools, *called) if "/" not in n or n[0] == "/"))
        is_certain = definition.template is not None and not _CHANGES_PATH.search(definition.template)
        tools = []
        for name in programs:
            if tool := toolchain.tool(name):
                tools.append(tool)
            elif setting.is_whole and (is_certain or name in definition.tools):
                self._lacking.setdefault(name, []).append(definition.name)
        in_scripts, packages = toolchain.script_packages([*programs, *called], "\n".join(commands), files)
        imported = toolchain.python_packages(notes.imports) if notes.imports else []
        return [masked_tool(tool, self._project) for tool in (*in_scripts, *tools)], packages + imported

    def _declared(self, definition: Definition, setting: Setting) -> dict[str, str]:
        """What locates programs is as modules and conda left it, even for a step that declares it."""
        activated = {} if setting is self._settings.plain else setting.variables
        return {
            name: activated[name] if name in LOCATING and name in activated else os.environ[name]
            for name in definition.env
            if name in os.environ
        }

    def _recorded(self, values: Mapping[str, str | None]) -> list[Variable]:
        secrets = secret_names(self._loaded.plan.steps)
        return [recorded_variable(name, values[name], self._project, secrets) for name in sorted(values)]


def recorded_variable(name: str, value: str | None, project: str, secrets: list[str]) -> Variable:
    shown = value and full_masker(project, [], secrets).text(value).encode(errors="replace").decode()
    return Variable(name, shown, digest_of(os.fsencode(value)) if value and shown != value else None)


def _staged_files(node: Node, sources: Sources) -> dict[str, str]:
    """The project files that a step is given at their own paths: its scripts are among them."""
    entries = [
        e for _, value in node.files if value[0] == "source" for e in sources.entries.get(value[1], ())
    ]
    return {entry.path: sources.locations[entry.sha256] for entry in entries if entry.sha256}
