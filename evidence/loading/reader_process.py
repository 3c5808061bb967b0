"""Starts the process that reads a pipeline. This imports almost nothing, so that it can be done first."""

import os
import sys
from collections.abc import Callable

from evidence.loading.variables import host_variables


def python_command(module: str, *arguments: str) -> list[str]:
    """Starts `main()` of one of this product's modules, without the current folder on the path."""
    return [sys.executable, "-P", "-c", f"from {module} import main; main()", *arguments]


class ReaderProcess:
    """It loads nothing of the user's until it is asked, and ends quietly if it never is."""

    def __init__(self) -> None:
        (its_input, self._request), (self._reply, its_output) = os.pipe(), os.pipe()
        command = python_command("evidence.hosting.pipeline_process")
        plumbing = [(os.POSIX_SPAWN_DUP2, its_input, 0), (os.POSIX_SPAWN_DUP2, its_output, 1)]
        self._pid = os.posix_spawn(command[0], command, host_variables(), file_actions=plumbing)
        os.close(its_input)
        os.close(its_output)

    def ask(self, request: bytes, meanwhile: Callable[[], None]) -> tuple[bytes, int]:
        """Its reply, and its exit status."""
        with open(self._reply, "rb") as reply:
            try:
                with open(self._request, "wb") as pipe:
                    pipe.write(request)
            except BrokenPipeError:
                pass  # its status says why
            meanwhile()
            return reply.read(), os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


_started_ahead: list[ReaderProcess] = []


def start_ahead() -> None:
    """Let the next reader's interpreter start up while this one does."""
    _started_ahead.append(ReaderProcess())


def reader_process() -> ReaderProcess:
    return _started_ahead.pop() if _started_ahead else ReaderProcess()
