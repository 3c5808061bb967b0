"""Starts the process that reads a pipeline. This imports almost nothing, so that it can be done first."""

import os
import sys

from evidence.children import end_child
from evidence.loading.variables import host_variables


def python_command(module: str, *arguments: str) -> list[str]:
    """Starts `main()` of one of this product's modules, without the current folder on the path."""
    # Importing leaves no garbage, and looking for some would take a tenth of the time.
    script = f"import gc; gc.disable(); from {module} import main; gc.freeze(); gc.enable(); main()"
    return [sys.executable, "-P", "-c", script, *arguments]


class ReaderProcess:
    """It loads nothing of the user's until it is asked, and ends quietly if it never is."""

    def __init__(self) -> None:
        (its_input, self._request), (self._reply, its_output) = os.pipe(), os.pipe()
        command = python_command("evidence.hosting.pipeline_process")
        plumbing = [(os.POSIX_SPAWN_DUP2, its_input, 0), (os.POSIX_SPAWN_DUP2, its_output, 1)]
        self._pid = os.posix_spawn(command[0], command, host_variables(), file_actions=plumbing)
        os.close(its_input)
        os.close(its_output)

    def ask(self, request: bytes) -> None:
        try:
            with open(self._request, "wb") as pipe:
                pipe.write(request)
        except BrokenPipeError:
            pass  # its status will say why

    def answer(self) -> bytes:
        """Nothing, or a part, if the process ended before its time."""
        with open(self._reply, "rb", closefd=False) as pipe:
            return pipe.read()

    def status(self) -> int:
        pid, self._pid = self._pid, 0
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def close(self) -> None:
        os.close(self._reply)
        if self._pid:
            end_child(self._pid)


_started_ahead: list[ReaderProcess] = []


def start_ahead() -> None:
    """Let the next reader's interpreter start up while this one does."""
    _started_ahead.append(ReaderProcess())


def reader_process() -> ReaderProcess:
    return _started_ahead.pop() if _started_ahead else ReaderProcess()
