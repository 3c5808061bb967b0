"""The `isolated` level: steps run under bubblewrap, without the network, the home folder or write access."""

import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from evidence.execution.job import StepFailure
from evidence.execution.launching import Launch
from evidence.execution.supervision import GLANCE_SECONDS, INTERRUPTED, Ending, Stop
from evidence.hosting.warden import Answer, Order
from evidence.loading.reader_process import python_command
from evidence.records.environment import CONTRACT
from evidence.records.node import LOGS
from evidence.store.files import remove
from replay.view import View

_WALLS = ("--unshare-all", "--hostname", "localhost", "--cap-drop", "ALL", "--die-with-parent")
CACHE = "/dev/cache"
"""Such as fonts are listed in. It lasts as long as the sandbox."""
_WARDEN = "evidence.hosting.warden"
_MOST_WARDENS = 4
_TRIAL_SECONDS = 60


class Sandbox(NamedTuple):
    bwrap: str
    view: View
    variables: Mapping[str, str]
    """This host's own. Bubblewrap never starts with any that a record gave."""

    def command(self, arguments: Sequence[str], options: Sequence[str] = ()) -> list[str]:
        mounts = [*self.view.mounts(), "--tmpfs", CACHE, "--setenv", "XDG_CACHE_HOME", CACHE]
        return [self.bwrap, *_WALLS, *mounts, *options, "--", *arguments]

    def asking(self, arguments: list[str]) -> list[str]:
        """For a question to a tool, which is put in a throwaway current folder."""
        return self.command(arguments, ["--ro-bind", ".", "/dev/asked", "--chdir", "/dev/asked"])

    def enclosure(self, stop: Stop) -> "_Enclosure":
        return _Enclosure(self, stop)


def find_sandbox(view: View, variables: Mapping[str, str]) -> Sandbox | str:
    """One that has been seen to start, or the reason why there is none."""
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        return "bubblewrap (bwrap) is not installed"
    sandbox = Sandbox(os.path.abspath(bwrap), view, variables)
    trial = sandbox.command(python_command(_WARDEN), ["--as-pid-1"])
    try:
        done = subprocess.run(
            trial,
            cwd="/",
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bwrap cannot be started ({getattr(error, 'strerror', 'it gives no answer')})"
    if done.returncode:
        return f"bwrap does not work here ({_last_line(done.stderr) or f'exit status {done.returncode}'})"
    return sandbox


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:300]


class _Enclosure:
    """Keeps a few sandboxes open for one bench, as starting one costs far more than a short step."""

    def __init__(self, sandbox: Sandbox, stop: Stop) -> None:
        self._sandbox = sandbox
        self._stop = stop
        self._scratch = ["/dev", *sandbox.view.scratch()]
        self._wardens: dict[tuple[object, ...], _Warden] = {}

    def run(self, command: list[str], launch: Launch) -> Ending:
        return self._order(command, launch, [], self._sandbox.variables)

    def fork(self, launch: Launch, code_root: str, imports: Sequence[str]) -> Ending | None:
        """Only for a step with no variables of its own. Those could make a warden load the step's code."""
        threads = {name: launch.variables[name] for name in CONTRACT.thread_variables}
        folders = {name: value for name, value in launch.variables.items() if value.startswith(launch.bench)}
        variables = {**self._sandbox.variables, **threads}
        if launch.variables != variables | folders:
            return None
        return self._order(None, launch, [code_root, *imports], variables)

    def _order(
        self, command: list[str] | None, launch: Launch, warm_up: list[str], variables: Mapping[str, str]
    ) -> Ending:
        key = (*warm_up, *variables.items(), *launch.binds)
        warden = self._wardens.pop(key, None) or _Warden(self._sandbox, launch, warm_up, variables)
        order = Order(
            folder=launch.folder,
            logs=[f"{launch.bench}/{name}" for name in LOGS],
            deadline=launch.deadline,
            command=command,
            variables=[
                os.fsencode(f"{n}={v}") for n, v in {**launch.variables, "XDG_CACHE_HOME": CACHE}.items()
            ],
            scratch=self._scratch,
        )
        answer = None
        try:
            answer = warden.ask(order, self._stop)
        finally:
            if answer and not (answer.is_littered or launch.binds or self._stop.signal):
                self._wardens[key] = warden
            else:
                warden.close()
            if len(self._wardens) > _MOST_WARDENS:
                self._wardens.pop(next(iter(self._wardens))).close()
            _require_no_traps(launch)
        return answer.ending

    def close(self) -> None:
        while self._wardens:
            self._wardens.popitem()[1].close()


def _require_no_traps(launch: Launch) -> None:
    """This process is about to use these paths from outside the sandbox, where a link could lead anywhere."""
    os.chmod(launch.bench, 0o700)
    logs = [f"{launch.bench}/{name}" for name in LOGS]
    odd = [log for log in logs if os.path.islink(log) or (os.path.exists(log) and not os.path.isfile(log))]
    for log in odd:
        remove(log)
    places = [launch.folder, *(place for _, place in launch.binds)]
    if odd or any(os.path.realpath(place) != place for place in places):
        raise StepFailure("it replaced its own folder, a log or an input's folder")


class _Warden:
    """One sandbox, and the line to its first process."""

    def __init__(
        self, sandbox: Sandbox, launch: Launch, warm_up: list[str], variables: Mapping[str, str]
    ) -> None:
        options = ["--as-pid-1", "--bind", launch.bench, launch.bench]
        options += [word for original, place in launch.binds for word in ("--ro-bind", original, place)]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            sandbox.command(python_command(_WARDEN, *warm_up), options),
            env=variables,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        self._poll = select.poll()
        self._poll.register(self._answers, select.POLLIN)

    def ask(self, order: Order, stop: Stop) -> Answer:
        with suppress(BrokenPipeError):
            self._orders.write(msgspec.json.encode(order) + b"\n")
            self._orders.flush()
        while not self._poll.poll(GLANCE_SECONDS * 1000):
            if stop.signal:
                raise StepFailure(INTERRUPTED)
        if line := self._answers.readline():
            return msgspec.json.decode(line, type=Answer)
        status = self._process.wait()
        self._errors.seek(0)
        raise StepFailure(f"its sandbox ended: {_last_line(self._errors.read()) or f'exit status {status}'}")

    def close(self) -> None:
        """Bubblewrap ends only after all that was in the sandbox has."""
        with suppress(BrokenPipeError):
            self._orders.close()
        self._process.wait()
        self._answers.close()
        self._errors.close()
