"""A parent that starts one program for each step, with no shell between. It speaks `execution.servers`.

It is run as a script without `site`, so that it is up in no time.
"""

import os
import sys

_REPLACE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
_IGNORED_BY_PYTHON = (13, 25)
"""SIGPIPE and SIGXFSZ. The module that names them would double the time to start."""


class Starter:
    """It changes the current folder, so it needs a process to itself."""

    def __init__(self, bench: bytes, variables: dict[bytes, bytes]) -> None:
        self._bench = bench
        self._variables = {**variables, b"SHLVL": b"0"}
        self._programs: dict[bytes, bytes] = {}

    def start(self, request: bytes) -> int:
        """The program's process id, or 0 if it cannot be started.

        A request has these, parted by zero bytes: the folder, the file to read, the file to write or nothing,
        the two logs, and the words.
        """
        folder, stdin, stdout, stdout_log, stderr_log, *words = request.split(b"\0")
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, stdout or stdout_log, _REPLACE if stdout else _APPEND, 0o666),
            (os.POSIX_SPAWN_OPEN, 2, stderr_log, _APPEND, 0o666),
        ]
        variables = self._variables
        variables[b"PWD"] = self._bench + b"/" + folder
        try:
            os.chdir(variables[b"PWD"])
            program = self._programs.get(words[0]) or self._find(words[0])
            return os.posix_spawn(
                program, words, variables, file_actions=streams, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
            )
        except OSError:
            return 0

    def _find(self, name: bytes) -> bytes:
        for folder in self._variables.get(b"PATH", b"").split(b":"):
            if os.path.isfile(path := os.path.join(folder, name)) and os.access(path, os.X_OK):
                return self._programs.setdefault(name, path)
        raise FileNotFoundError


def reap(pid: int) -> int:
    """Wait for a child, and give its exit status as bash would."""
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return status if status >= 0 else 128 - status


def main() -> None:
    starter = Starter(os.getcwdb(), dict(os.environb))
    for request in sys.stdin.buffer:
        os.write(1, b"%d\n" % (pid := starter.start(request[:-1])))
        if pid:
            os.write(1, b"%d\n" % reap(pid))


if __name__ == "__main__":
    main()
