"""Long-lived parents that fork for each step, which is far cheaper than starting bash or Python anew.

A server lives in a bench's folder. It reads the name of a step's folder, forks a child that leads its own
process group there and appends to the bench's logs, and answers with two lines: the child's id and status.
"""

import os
import select
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from evidence.execution.job import StepFailure
from evidence.execution.program_server import Starter, reap
from evidence.store.files import write_all

COMMAND_FILE = "command.sh"
SHELL_FLAGS = "-euo pipefail"

# Bash runs an executable file that has no `#!` line by forking and resetting itself: a new shell in every
# way that a script can see, without the cost of loading one.
# If that file could not be written whole, or may not be executed, bash is loaded after all.
BASH_SERVER = f"""
bench=$PWD start=../start-$$
echo 'set {SHELL_FLAGS}; . ../{COMMAND_FILE}' > start-$$ && command -p chmod +x start-$$
[[ -x start-$$ ]] || start="$BASH {SHELL_FLAGS} ../{COMMAND_FILE}"
set -m
while read -r folder; do
    cd "$bench/$folder" || exit
    unset OLDPWD
    $start < /dev/null >> ../stdout.log 2>> ../stderr.log &
    echo $!
    wait $!
    echo $?
done
"""
_SERVER_KILLED = 137


class Server:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str], bench: str) -> None:
        self._process = subprocess.Popen(
            command,
            env=variables,
            cwd=bench,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin.fileno(), self._process.stdout.fileno()
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._heard = b""
        self.is_alive = True

    def start(self, folder: str, *details: str) -> int:
        """Start the step in this folder of the bench, and give its process group, or 0 if it declines."""
        with suppress(BrokenPipeError):
            write_all(self._requests, _request(folder, details) + b"\n")
        group = self.wait(None)
        if not self.is_alive or group is None:
            raise StepFailure(f"the interpreter ended before it could start (status {self._process.wait()})")
        return group

    def wait(self, seconds: float | None) -> int | None:
        """The next number that the server says, or None if it says nothing in time."""
        while b"\n" not in self._heard:
            if seconds is not None and not self._poll.poll(seconds * 1000):
                return None
            if not (data := os.read(self._replies, 64)):
                self.is_alive = False
                return _SERVER_KILLED
            self._heard += data
        line, _, self._heard = self._heard.partition(b"\n")
        return int(line)

    def close(self) -> None:
        with self._process:
            self._process.kill()


class OwnPrograms:
    """Does in this process what the program server does in another. It needs `has_pidfd()`."""

    is_alive = True

    def __init__(self, variables: Mapping[str, str], bench: str) -> None:
        encoded = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        self._starter = Starter(os.fsencode(bench), encoded)
        self._pid = 0

    def start(self, folder: str, *details: str) -> int:
        self._pid = self._starter.start(_request(folder, details))
        return self._pid

    def wait(self, seconds: float) -> int | None:
        process = os.pidfd_open(self._pid)
        try:
            return reap(self._pid) if select.select([process], [], [], seconds)[0] else None
        finally:
            os.close(process)

    def close(self) -> None:
        pass


def has_pidfd() -> bool:
    """Whether a child can be waited for with a time limit, as on Linux since 5.3."""
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):
        return False
    return True


def _request(folder: str, details: Sequence[str]) -> bytes:
    return os.fsencode("\0".join([folder, *details]))
