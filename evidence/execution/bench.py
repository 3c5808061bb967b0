"""One attempt at one job: stage the inputs, run the step, keep the outputs, clear up."""

import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec

from evidence.clock import timestamp
from evidence.errors import EvidenceError
from evidence.execution.arguments import command_for, open_arguments
from evidence.execution.job import Job, Outcome, Site, StepFailure
from evidence.execution.launching import Confine, Launch, Launcher
from evidence.execution.listening import has_interpreter, listening_variables, read_journal
from evidence.execution.logs import take_logs
from evidence.execution.observing import Seen, observe
from evidence.execution.outputs import collect
from evidence.execution.programs import run_program
from evidence.execution.staging import confirm, stage
from evidence.execution.supervision import INTERRUPTED, Ending, Stop
from evidence.execution.workspace import REPORT, REQUEST, Workspace
from evidence.loading.messages import StepReport, StepRequest
from evidence.privacy import Masker, full_masker, unmask
from evidence.records.environment import Environment
from evidence.records.node import Attempt, Entry
from evidence.records.plan import Definition
from evidence.shell.lone_commands import in_place, plain_command
from evidence.shell.lost_failures import FAILURE_FILE, WATCHER, WATCHER_FILE, watched
from evidence.store.files import write_new
from evidence.store.memo import Memo
from evidence.store.objects import Objects
from evidence.toolchain.toolchain import Toolchain


class Equipment(NamedTuple):
    """What the benches of one process share."""

    memo: Memo
    stop: Stop
    toolchain: Callable[[Job], Toolchain] | None
    """None when what a step depends on is not to be observed, as in a replay."""
    confine: Confine | None = None
    fresh: bool = False
    """Start a new interpreter for each step, not a fork."""
    secrets: Mapping[str, str] = os.environ


class Bench:
    """A place to do jobs one after another."""

    def __init__(self, site: Site, equipment: Equipment, *, is_alone: bool = False) -> None:
        """`is_alone`: this process has a session of its own and no other work, so it may start programs."""
        self._site = site
        self._equipment = equipment
        self._is_alone = is_alone
        self._launcher = Launcher(equipment.stop, equipment.confine, fresh=equipment.fresh)
        self._workspace = Workspace(site.work)
        self._folder = self._workspace.root
        self._maskers: dict[tuple[str, ...], Masker] = {}
        self._status: int | None = None
        self._command: str | None = None

    def attempt(self, job: Job) -> Outcome:
        """Whatever goes wrong, with the step or with the disk, is the attempt's failure."""
        self.clear()
        started, began = timestamp(), time.monotonic()
        self._status = self._command = failure = observed = None
        masker = self._masker(job)
        outputs: list[Entry] = []
        try:
            folder = self._workspace.new_folder([feed.entry.path for feed in job.feeds])
            outputs, observed = self._perform(job, folder)
        except (StepFailure, EvidenceError) as error:
            failure = masker.text(str(error))
        except OSError as error:
            failure = masker.text(f"{error.strerror}: {error.filename}" if error.filename else str(error))
        logs = take_logs(self._folder, masker)
        return Outcome(
            attempts=[Attempt(started, round((time.monotonic() - began) * 1000), self._status, failure)],
            command=self._command and masker.text(self._command),
            outputs=outputs,
            logs=logs,
            observed=observed,
            is_final=bool(self._equipment.stop.signal),
        )

    def clear(self) -> None:
        """Remove what the last attempt left. Nobody need wait for this to hear of its outcome."""
        self._workspace.clear()

    def _perform(self, job: Job, folder: str) -> tuple[list[Entry], Environment | None]:
        equipment, definition, behaviour = self._equipment, job.step.definition, job.step.behaviour
        if equipment.stop.signal:
            raise StepFailure(INTERRUPTED)
        began_ns = os.stat(folder).st_ctime_ns
        staged = stage(job.feeds, folder, equipment.memo, self._launcher.can_bind, self._site.link_inputs)
        _prepare_folder(job, folder)
        deadline = time.monotonic() + behaviour.timeout_ms / 1000 if behaviour.timeout_ms else None
        launch = Launch(self._folder, folder, self._variables(job), staged.binds, deadline, job.python)

        listening = self._listening(job)
        if definition.template is None:
            report = self._call(job, launch, listening)
            self._command = report.command
        else:
            report, template = StepReport(), unmask(definition.template, self._site.project)
            values = open_arguments(job.parameters, folder, {})
            self._command = command_for(template, job.node_id, definition, behaviour.threads, values)
        if self._command is not None:
            if listening:
                launch = launch._replace(variables={**launch.variables, **listening})
            self._run(self._command, definition, launch)

        self._workspace.require_intact(folder)
        for feed in staged.shared:
            confirm(feed, equipment.memo)
        for original, place in staged.binds:  # the mount ended with the step, which may have returned it
            os.unlink(place)
            os.symlink(original, place)
        outputs = collect(job, folder, report.returned, staged.shared, Objects(job.objects, equipment.memo))
        if equipment.toolchain is None:
            return outputs, None
        seen = Seen(folder, self._command, report, read_journal(self._folder) if listening else {}, began_ns)
        return outputs, observe(job, self._site, seen, equipment.toolchain(job), equipment.memo)

    def _listening(self, job: Job) -> dict[str, str]:
        may_interpret = job.step.definition.template is None or has_interpreter(job.environment.tools)
        is_observed = self._equipment.toolchain is not None
        return listening_variables(self._folder, job.variables) if is_observed and may_interpret else {}

    def _run(self, command: str, definition: Definition, launch: Launch) -> None:
        is_spared = self._is_alone and _can_do_without_bash(definition) and self._launcher.forks_bash(launch)
        plain, stop = plain_command(command) if is_spared else None, self._equipment.stop
        if plain and (ending := run_program(plain, launch.folder, launch.variables, launch.deadline, stop)):
            self._require(ending)
        else:
            self._run_in_bash(command, launch)

    def _run_in_bash(self, command: str, launch: Launch) -> None:
        script = watched(command)
        if script:
            write_new(f"{self._folder}/{WATCHER_FILE}", WATCHER.encode())
        elif self._launcher.forks_bash(launch):  # a program that leads a session may not call setpgid
            command = in_place(command)
        self._workspace.write_command(script or command)
        self._require(self._launcher.bash(launch))
        if script and os.path.lexists(f"{self._folder}/{FAILURE_FILE}"):
            raise StepFailure("a command inside <(…) or >(…) failed; if it may, end it with `|| true`")

    def _call(self, job: Job, launch: Launch, variables: dict[str, str]) -> StepReport:
        request = StepRequest(
            code=self._site.code,
            function=job.notes.function or "",
            definition=job.step.definition,
            node_id=job.node_id,
            threads=job.step.behaviour.threads,
            parameters=job.parameters,
            variables=variables,
        )
        write_new(f"{self._folder}/{REQUEST}", msgspec.msgpack.encode(request))
        self._require(self._launcher.python(launch, self._site.code.root, job.notes.imports))
        try:
            with open(os.open(f"{self._folder}/{REPORT}", os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                return msgspec.msgpack.decode(file.read(), type=StepReport)
        except (FileNotFoundError, ValueError, msgspec.DecodeError):
            raise StepFailure("its process ended without returning") from None

    def _require(self, ending: Ending) -> None:
        self._status = ending.status
        if ending.failure:
            raise StepFailure(ending.failure)

    def _variables(self, job: Job) -> dict[str, str]:
        known = self._equipment.secrets
        secrets = {name: known[name] for name in job.step.definition.secrets if name in known}
        home = self._workspace.home
        # Git would otherwise climb out of the store, and show the step the real project.
        return {
            **job.variables,
            **secrets,
            "HOME": home,
            "TMPDIR": home,
            "GIT_CEILING_DIRECTORIES": self._folder,
        }

    def _masker(self, job: Job) -> Masker:
        secrets = (*job.step.definition.secrets, *self._site.secrets)
        if secrets not in self._maskers:
            folders = [(self._folder, "<work>"), (self._site.code.root, "<project>"), *self._site.private]
            self._maskers[secrets] = full_masker(self._site.project, folders, secrets)
        return self._maskers[secrets]

    def close(self) -> None:
        self._launcher.close()
        self._workspace.close()


def _can_do_without_bash(definition: Definition) -> bool:
    """Not with variables that may mean something to it, nor after Python, which may have made named pipes."""
    adds_variables = definition.env or definition.secrets or definition.conda or definition.modules
    return definition.template is not None and not adds_variables


def _prepare_folder(job: Job, folder: str) -> None:
    if any(package.name in ("here", "pyprojroot") for package in job.environment.packages):
        # These climb until something marks a project's root, and would find the real one above the store.
        os.close(os.open(f"{folder}/.here", os.O_CREAT | os.O_RDONLY, 0o666))
    for port in job.step.definition.outputs:
        if port.path and "/" in port.path:
            os.makedirs(f"{folder}/{os.path.dirname(port.path)}", exist_ok=True)
