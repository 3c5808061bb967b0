"""Starts a step's processes: forked from a server, afresh where they must be independent, or in a sandbox."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from evidence.errors import UsageError
from evidence.execution.servers import BASH_SERVER, COMMAND_FILE, SHELL_FLAGS, Server
from evidence.execution.supervision import Ending, Stop, as_in_bash, supervise
from evidence.loading.reader_process import python_command
from evidence.records.node import LOGS

_MOST_SERVERS = 6


class Launch(NamedTuple):
    """What all the processes of one attempt share."""

    bench: str
    """All that the step needs to write: its own folder, its HOME and its logs are in here."""
    folder: str
    variables: Mapping[str, str]
    binds: Sequence[tuple[str, str]]
    """Large inputs to mount read-only: (original, place)."""
    deadline: float | None
    python: str | None = None
    """Another interpreter than this one, for a Python step."""


class Enclosure(Protocol):
    """One bench's sandbox. It honours a launch's binds, and nothing that it starts outlives the call."""

    def run(self, command: list[str], launch: Launch) -> Ending: ...

    def fork(self, launch: Launch, code_root: str, imports: Sequence[str]) -> Ending | None:
        """Run the bench's step request in a warm interpreter. None if it has to have a new one."""

    def close(self) -> None: ...


Confine = Callable[[Stop], Enclosure]


class Launcher:
    """Serves one bench, one step at a time."""

    def __init__(self, stop: Stop, confine: Confine | None, *, fresh: bool) -> None:
        self._stop = stop
        self._enclosure = confine(stop) if confine else None
        self._fresh = fresh
        self._servers: dict[tuple[object, ...], Server] = {}

    def can_bind(self) -> bool:
        return self._enclosure is not None or _bubblewrap_works()

    def forks_bash(self, launch: Launch) -> bool:
        """Otherwise bash leads a session of its own."""
        return not (self._fresh or self._enclosure or launch.binds)

    def bash(self, launch: Launch) -> Ending:
        """Run the bench's command file."""
        if not self.forks_bash(launch):
            return self._afresh([_bash(), *SHELL_FLAGS.split(), f"../{COMMAND_FILE}"], launch)
        return self._forked([_bash(), "--norc", "-c", BASH_SERVER], launch)

    def python(self, launch: Launch, code_root: str, imports: Sequence[str]) -> Ending:
        """Run the bench's step request."""
        may_fork = not (self._fresh or launch.python)
        if may_fork and self._enclosure and (ending := self._enclosure.fork(launch, code_root, imports)):
            return ending
        if not may_fork or self._enclosure or launch.binds:
            own, *arguments = python_command("evidence.hosting.step_process")
            return self._afresh([launch.python or own, *arguments], launch)
        return self._forked(python_command("evidence.hosting.warm_process", code_root, *imports), launch)

    def _forked(self, command: list[str], launch: Launch) -> Ending:
        key = (*command, *launch.variables.items())
        server = self._servers.pop(key, None) or Server(command, launch.variables, launch.bench)
        try:
            group = server.start(os.path.basename(launch.folder))
            return supervise(group, server.wait, launch.deadline, self._stop)
        finally:
            if server.is_alive:
                self._servers[key] = server
            else:
                server.close()
            if len(self._servers) > _MOST_SERVERS:
                self._servers.pop(next(iter(self._servers))).close()

    def _afresh(self, command: list[str], launch: Launch) -> Ending:
        if self._enclosure:
            return self._enclosure.run(command, launch)
        stdout_path, stderr_path = (f"{launch.bench}/{name}" for name in LOGS)
        with open(stdout_path, "ab") as stdout, open(stderr_path, "ab") as stderr:
            process = subprocess.Popen(
                _bind_only(command, launch) if launch.binds else command,
                cwd=launch.folder,
                env=launch.variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

        def wait(seconds: float) -> int | None:
            try:
                return as_in_bash(process.wait(seconds))
            except subprocess.TimeoutExpired:
                return None

        return supervise(process.pid, wait, launch.deadline, self._stop)

    def close(self) -> None:
        if self._enclosure:
            self._enclosure.close()
        while self._servers:
            self._servers.popitem()[1].close()


@cache
def _bash() -> str:
    path = shutil.which("bash") or shutil.which("bash", path=os.defpath)
    if path is None:
        raise UsageError("there is no bash on PATH, and commands run under it", "install bash")
    return path


def _bind_only(command: list[str], launch: Launch) -> list[str]:
    """The host as it is, but for the read-only inputs."""
    binds = [word for original, place in launch.binds for word in ("--ro-bind", original, place)]
    return [shutil.which("bwrap") or "bwrap", "--dev-bind", "/", "/", *binds, "--", *command]


@cache
def _bubblewrap_works() -> bool:
    trial = _bind_only([_bash(), "-c", ":"], Launch("", "", {}, [], None))
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0
