"""Starts a plain command's program with no shell between, in the state that bash would start it in."""

import os
import select
import signal
from collections.abc import Mapping
from functools import cache

from evidence.execution.supervision import Ending, Stop, as_in_bash, supervise
from evidence.records.node import LOGS
from evidence.shell.lone_commands import PlainCommand

_REPLACE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_STDOUT_LOG, _STDERR_LOG = (f"../{name}" for name in LOGS)


def has_pidfd() -> bool:
    """Whether a child can be waited for with a time limit, as on Linux since 5.3."""
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):
        return False
    return True


def run_program(
    command: PlainCommand, folder: str, variables: Mapping[str, str], deadline: float | None, stop: Stop
) -> Ending | None:
    """None if it cannot be started. This changes the current folder, and needs `has_pidfd()`."""
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, command.stdin or os.devnull, os.O_RDONLY, 0),
        (
            os.POSIX_SPAWN_OPEN,
            1,
            command.stdout or _STDOUT_LOG,
            _REPLACE if command.stdout else _APPEND,
            0o666,
        ),
        (os.POSIX_SPAWN_OPEN, 2, _STDERR_LOG, _APPEND, 0o666),
    ]
    try:
        os.chdir(folder)
        pid = os.posix_spawn(
            _on_path(command.words[0], variables.get("PATH", "")),
            command.words,
            {**variables, "SHLVL": "0", "PWD": folder},
            file_actions=streams,
            setpgroup=0,
            setsigdef=_IGNORED_BY_PYTHON,
        )
    except OSError:
        return None
    process = os.pidfd_open(pid)

    def wait(seconds: float) -> int | None:
        has_ended = select.select([process], [], [], seconds)[0]
        return as_in_bash(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) if has_ended else None

    try:
        return supervise(pid, wait, deadline, stop)
    finally:
        os.close(process)


@cache
def _on_path(name: str, search_path: str) -> str:
    for folder in search_path.split(":"):
        if os.path.isfile(path := os.path.join(folder, name)) and os.access(path, os.X_OK):
            return path
    raise FileNotFoundError
