"""All that a replay or an audit needs to run a verified run's nodes again, from its records alone."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from evidence.cluster.starting import Cluster, start_executor
from evidence.execution.bench import Equipment
from evidence.execution.executors import Executor
from evidence.execution.job import Feed, Job, Site
from evidence.execution.supervision import Stop
from evidence.loading.messages import Code
from evidence.loading.snapshot import lay_out_code
from evidence.loading.variables import host_variables, thread_variables
from evidence.privacy import full_masker
from evidence.reading.run import Run, refuse
from evidence.records.findings import Finding
from evidence.records.run import SOURCES
from evidence.records.values import Arguments
from evidence.store import leases
from evidence.store.files import unique_name
from evidence.store.folder_reader import FolderReader
from evidence.store.memo import Memo
from evidence.store.store import STORE_NAME, Store
from evidence.toolchain.probe import Confine
from evidence.toolchain.toolchain import Toolchain, unchanged
from evidence.wording import listing
from replay.options import Listener, ReplayOptions
from replay.preflight import Preflight, preflight
from replay.protection import distrust, is_strangers, protection_for
from replay.scope import Scope, absent_sources, code_of
from replay.settings import Interpreter, Setting, restore_variables
from replay.shelf import Shelf
from verify.opening import place_of
from verify.verification import Verification


class Workshop:
    """Nothing may be run while `findings` holds any."""

    def __init__(
        self,
        ref: str | None,
        run: Run,
        verification: Verification,
        scope: Scope,
        options: ReplayOptions,
        listener: Listener,
        stack: ExitStack,
    ) -> None:
        self.run, self.scope, self.listener, self.stop = run, scope, listener, Stop()
        self._options, self._stack = options, stack
        self._steps = {node.trace.step: node.trace for node in scope.nodes.values()}
        self.store, self._scratch = _lease_store(ref, run, options, stack)
        self._work = self._scratch
        if options.work_dir and not options.slurm:
            self._work = stack.enter_context(
                leases.lease(f"{os.path.abspath(options.work_dir)}/evidence-work")
            )

        is_stranger = is_strangers(run)
        self._code = Code(f"{self._scratch}/code", run.notes.file)
        self._project = self._code.root if is_stranger else _project_of(run)
        source = [] if ref is None or not os.path.isdir(ref) else [ref]
        self._is_stranger = is_stranger
        self._own_folder = _own_folder(source) if is_stranger else self._project
        self._private = [(self.store.root, "<store>"), (self._work, "<work>")]
        self._private += [(os.path.abspath(folder), "<from>") for folder in options.from_dirs]
        private = [self._project, os.getcwd(), *source, *(folder for folder, _ in self._private)]
        self.protection = protection_for(is_stranger, options, host_variables(), private)
        self.shelf = Shelf(
            run,
            verification,
            f"{self._scratch}/shelf",
            copies_all=self.protection.level == "source-protected",
        )
        secrets = [name for step in self._steps for name in run.steps[step].definition.secrets]
        self.masker = full_masker(self._project, self._private, secrets)
        self.is_trusted = options.trust or not is_stranger

        self.findings = [*absent_sources(run, scope, verification.present), *self._absent_secrets()]
        self.preflight = Preflight([], [], {}, [])
        self._settings: dict[str, Setting] = {}
        if self.is_trusted or self.protection.sandbox:
            self._survey()
        else:  # not even a tool that it names may be asked for its version
            self.findings.append(distrust(self.protection))
        if not self.findings:
            self._lay_out_code()

    def _absent_secrets(self) -> Iterator[Finding]:
        needs = {step: self.run.steps[step].definition.secrets for step in sorted(self._steps)}
        for name in sorted({name for names in needs.values() for name in names}):
            if not (self.is_trusted and name in os.environ):
                steps = listing([step for step in needs if name in needs[step]])
                mend = "set it" if self.is_trusted else "a stranger's code gets your value only with --trust"
                yield Finding("no-secret", name, f"is a secret that {steps} needs; {mend}")

    @property
    def _asking(self) -> Confine:
        return self.protection.sandbox.asking if self.protection.sandbox else unchanged

    def _survey(self) -> None:
        given = host_variables()
        toolchain = Toolchain(given, Memo(), self._asking, cwd=self._project)
        for step, trace in self._steps.items():
            threads = thread_variables(self.run.steps[step].behaviour.threads)
            recorded = self.run.environment(trace).variables
            variables, declared = restore_variables(recorded, given | threads, self._project)
            self._settings[step] = Setting(variables, declared, toolchain, Interpreter())
        self.listener.progress("checking tools and packages", 0, 1)
        self.preflight = preflight(
            self.run, self.scope, self._settings, self._project, self.protection, toolchain
        )
        self.findings += self.preflight.findings

    def _lay_out_code(self) -> None:
        code = code_of(self.run, self.scope)
        try:
            lay_out_code(self._code.root, code, self.run.notes.listed, self.shelf.open_checked)
        except (FileExistsError, NotADirectoryError):
            raise refuse("inconsistent", SOURCES, "lists project files whose names clash") from None
        self.protection = self.protection.showing([self._code.root, *self.preflight.unchanged])

    def start_executor(self, *, fresh: bool) -> Executor:
        """The caller closes it. With `fresh`, each step gets an interpreter of its own."""
        options, sandbox = self._options, self.protection.sandbox
        site = Site(project=self._project, code=self._code, work=self._work, private=self._private)
        equipment = Equipment(
            Memo(),
            self.stop,
            toolchain=None,
            confine=sandbox.enclosure if sandbox else None,
            fresh=fresh,
            secrets=os.environ if self.is_trusted else {},
        )
        cluster = None
        if options.slurm:
            os.mkdir(folder := f"{self._scratch}/{unique_name()}")
            cluster = Cluster(
                settings=options.slurm,
                project=self._own_folder,
                folder=folder,
                toolchain=lambda job: self._settings[job.step.definition.name].toolchain,
                work_dir=options.work_dir,
                confine_probe=self._asking,
                notify=self.listener.notice,
            )
        return start_executor(site, equipment, options.jobs, cluster)

    def job(self, node_id: str, feeds: list[Feed], parameters: Mapping[str, Arguments]) -> Job:
        """`parameters` holds, by node, any that are to replace the recorded ones."""
        trace = self.scope.nodes[node_id].trace
        notes = self.run.notes.steps[trace.step]
        if self._is_stranger:  # it names a partition of another cluster
            notes = replace(notes, resources=replace(notes.resources, partition=None))
        return Job(
            node_id=node_id,
            node_fingerprint=trace.proof.node_fingerprint,
            step=self.run.steps[trace.step],
            notes=notes,
            parameters=parameters.get(node_id, trace.execution.parameters),
            feeds=feeds,
            variables=self._settings[trace.step].variables,
            environment=self.run.environment(trace),
            objects=f"{self._scratch}/made/{unique_name()}",
        )


def _own_folder(bundles: list[str]) -> str | None:
    """Where a cluster's settings are read from: here, unless this is part of the stranger's bundle."""
    here = os.getcwd()
    return None if any(Path(here).is_relative_to(os.path.realpath(folder)) for folder in bundles) else here


def _project_of(run: Run) -> str:
    """No record holds the project's path, so it is taken to be where the store is."""
    project, name = os.path.split(_store_of(run) or "")
    return os.path.realpath(project if name == STORE_NAME else ".")


def _store_of(run: Run) -> str | None:
    place = place_of(run)
    return place.store_root if isinstance(place, FolderReader) else None


def _lease_store(ref: str | None, run: Run, options: ReplayOptions, stack: ExitStack) -> tuple[Store, str]:
    """A store to work in, with a scratch folder. Never one inside an unpacked bundle."""
    own = _store_of(run)
    store = Store.find(options.store or own, remember=False)
    inside = os.path.join(os.path.realpath(ref or "."), "")
    if own or not f"{os.path.realpath(store.root)}/".startswith(inside):
        with suppress(OSError):  # it may be read-only
            return store, os.path.realpath(stack.enter_context(store.lease()).store)
    store = Store(tempfile.mkdtemp(prefix="evidence-replay-"), remember=False)
    return store, os.path.realpath(stack.enter_context(store.lease()).store)
