"""All that a replay or an audit needs to run a verified run's nodes again, from its records alone."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from msgspec.structs import replace

from evidence.cluster.starting import Cluster, start_executor
from evidence.errors import EvidenceError, Refused
from evidence.execution.bench import Equipment
from evidence.execution.executors import Executor
from evidence.execution.job import Feed, Job, Site
from evidence.execution.supervision import Stop
from evidence.loading.messages import Code
from evidence.loading.snapshot import lay_out_code
from evidence.loading.variables import host_variables
from evidence.privacy import full_masker
from evidence.reading.run import Run, refuse
from evidence.records.attachments import Drift
from evidence.records.findings import Finding
from evidence.records.plan import Comparison, secret_names
from evidence.records.run import SOURCES
from evidence.records.values import Arguments
from evidence.store.files import unique_name
from evidence.store.memo import Memo
from evidence.toolchain.ambient import ambient
from evidence.wording import listing
from replay.activating import Activator
from replay.options import Listener, ReplayOptions
from replay.places import lease_places
from replay.preflight import Lack, Preflight, ambient_drift, environments_of, findings_for
from replay.protection import distrust, is_strangers, protection_for
from replay.rebuilt import Rebuilt
from replay.scope import Scope, absent_sources, code_of
from replay.settings import Setting, Settings
from replay.shelf import Shelf
from verify.verification import Verification


class Workshop:
    """Making one lists all that is missing in `findings`. Nothing may be run while there are any."""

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
        self._options, self._is_stranger = options, is_strangers(run)
        self._is_trusted = options.trust or not self._is_stranger
        self._examples = {node.trace.step: node.trace for node in scope.nodes.values()}
        places = self.places = lease_places(ref, run, options, stack)
        hidden = [places.project, *(folder for folder, _ in places.private)]
        self.protection = protection_for(self._is_stranger, options, host_variables(), hidden)
        copies_all = self.protection.level == "source-protected"
        self.shelf = Shelf(run, verification, f"{places.scratch}/shelf", copies_all=copies_all)
        secrets = {step: run.steps[step].definition.secrets for step in self._examples}
        self._secrets = secret_names(run.steps.values())
        self.masker = full_masker(places.project, places.private, self._secrets)

        self.findings = [*absent_sources(run, scope, verification.present), *self._absent_secrets(secrets)]
        self.drift: list[Drift] = []
        self.rebuilt = Rebuilt()
        self._lacks: Mapping[str, list[Lack]] = {}
        self._settings: dict[str, Setting] = {}
        if not (self._is_trusted or self.protection.sandbox):
            self.findings.append(distrust(self.protection))  # not even a tool's version may be asked for
        elif not (options.rebuild_env and self.findings):
            try:
                self._survey()
            except Refused:
                raise
            except EvidenceError as error:  # such as an interpreter that does not start
                self.findings.append(Finding("no-tool", "this host", f"{error.problem}; {error.fix}"))

    def _absent_secrets(self, needs: Mapping[str, list[str]]) -> Iterator[Finding]:
        for name in sorted({name for names in needs.values() for name in names}):
            if not (self._is_trusted and name in os.environ):
                steps = listing(sorted(step for step in needs if name in needs[step]))
                mend = "set it" if self._is_trusted else "a stranger's code gets your value only with --trust"
                yield Finding("no-secret", name, f"is a secret that {steps} needs; {mend}")

    def _survey(self) -> None:
        run, project = self.run, self.places.project
        self.listener.progress("checking tools and packages", 0, 1)
        if self._options.rebuild_env:
            self.rebuilt = self._rebuild()
        protection = self.protection.showing(self.rebuilt.folders)
        activator = Activator(host_variables(), protection, is_trusted=self._is_trusted)
        settings = Settings(run, project, activator, self.rebuilt)
        self._settings = {step: settings.of(trace) for step, trace in self._examples.items()}
        for notice in activator.notices:
            self.listener.notice(notice)
        preflight = Preflight(run, project, activator.protection)
        for used in environments_of(run, self.scope):
            preflight.survey(used, self._settings[used.step])
        drift = [*preflight.drift, *ambient_drift(run.provenance.ambient, ambient(settings.host))]
        self.drift = [Drift(d.field, d.was, d.now and self.masker.text(d.now), d.declared) for d in drift]
        self._lacks = preflight.lacks
        if self.findings or any(lack.is_certain for lacks in self._lacks.values() for lack in lacks):
            self.findings += findings_for(self._lacks)
        else:
            self._lay_out_code()
            self.protection = activator.protection.showing([self.places.code, *preflight.unchanged])

    def _rebuild(self) -> Rebuilt:
        from replay.pins import pins_for
        from replay.rebuilding import Rebuilder

        run = self.run
        names = {*run.notes.environment, *(run.steps[step].definition.conda for step in self._examples)}
        locks = {e.path: content for e in run.code if e.path in names and (content := run.payload(e))}
        environments = [used.environment for used in environments_of(run, self.scope)]
        rebuilder = Rebuilder(
            f"{self.places.scratch}/environment", self.protection.sandbox, self.listener.notice
        )
        return rebuilder.rebuild(pins_for(environments, run.provenance.origins, locks))

    def _lay_out_code(self) -> None:
        code = code_of(self.run, self.scope)
        try:
            lay_out_code(self.places.code, code, self.run.notes.listed, self.shelf.open_checked)
        except (FileExistsError, NotADirectoryError):
            raise refuse("inconsistent", SOURCES, "lists project files whose names clash") from None

    def lacking(self, node_id: str) -> list[Finding]:
        """What its step was seen to use, and has been run without."""
        step = self.scope.nodes[node_id].trace.step
        return findings_for({step: self._lacks.get(step, ())})

    def declared(self, node_id: str) -> Mapping[str, Comparison]:
        return self.run.notes.steps[self.scope.nodes[node_id].trace.step].compare

    def start_executor(self, *, fresh: bool) -> Executor:
        """The caller closes it. With `fresh`, each step gets an interpreter of its own."""
        options, places, sandbox = self._options, self.places, self.protection.sandbox
        code = Code(places.code, self.run.notes.file)
        site = Site(
            project=places.project, code=code, work=places.work, private=places.private, secrets=self._secrets
        )
        equipment = Equipment(
            Memo(),
            self.stop,
            toolchain=None,
            confine=sandbox.enclosure if sandbox else None,
            fresh=fresh,
            secrets=os.environ if self._is_trusted else {},
        )
        cluster = None
        if options.slurm:
            cluster = Cluster(
                settings=options.slurm,
                project=places.settings,
                folder=places.scratch,
                toolchain=lambda job: self._settings[job.step.definition.name].toolchain,
                work_dir=options.work_dir,
                confine_probe=self.protection.asking,
                notify=self.listener.notice,
            )
        return start_executor(site, equipment, options.jobs, cluster)

    def job(self, node_id: str, feeds: list[Feed], parameters: Arguments | None) -> Job:
        """With its recorded parameters, unless others are given."""
        trace = self.scope.nodes[node_id].trace
        setting, notes = self._settings[trace.step], self.run.notes.steps[trace.step]
        if self._is_stranger:  # it names a partition of another cluster
            notes = replace(notes, resources=replace(notes.resources, partition=None))
        return Job(
            node_id=node_id,
            node_fingerprint=trace.proof.node_fingerprint,
            step=self.run.steps[trace.step],
            notes=notes,
            parameters=parameters or trace.execution.parameters,
            feeds=feeds,
            variables=setting.variables,
            environment=self.run.environment(trace),
            objects=f"{self.places.scratch}/made/{unique_name()}",
            python=None if setting.python == sys.executable else setting.python,
        )
