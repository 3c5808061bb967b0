"""A parent that starts one program for each step, with no shell between. It speaks `execution.servers`.

A request has these, parted by zero bytes: the folder, the file to read, the file to write or nothing, the two
logs, and the words. It answers 0 if it cannot start the program. It is run as a script without `site`, so
that it is up in no time.
"""

import os
import sys

_REPLACE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
_IGNORED_BY_PYTHON = (13, 25)
"""SIGPIPE and SIGXFSZ. The module that names them would double the time to start."""


def main() -> None:
    bench, variables = os.getcwdb(), {**os.environb, b"SHLVL": b"0"}
    programs: dict[bytes, bytes] = {}
    for request in sys.stdin.buffer:
        folder, stdin, stdout, stdout_log, stderr_log, *words = request[:-1].split(b"\0")
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, stdout or stdout_log, _REPLACE if stdout else _APPEND, 0o666),
            (os.POSIX_SPAWN_OPEN, 2, stderr_log, _APPEND, 0o666),
        ]
        variables[b"PWD"] = bench + b"/" + folder
        try:
            os.chdir(variables[b"PWD"])
            program = programs.get(words[0]) or programs.setdefault(words[0], _on_path(words[0]))
            pid = os.posix_spawn(
                program, words, variables, file_actions=streams, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
            )
        except OSError:
            os.write(1, b"0\n")
            continue
        os.write(1, b"%d\n" % pid)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.write(1, b"%d\n" % (status if status >= 0 else 128 - status))


def _on_path(name: bytes) -> bytes:
    for folder in os.environb.get(b"PATH", b"").split(b":"):
        if os.path.isfile(path := os.path.join(folder, name)) and os.access(path, os.X_OK):
            return path
    raise FileNotFoundError


if __name__ == "__main__":
    main()
