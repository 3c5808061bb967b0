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

    def start(self, folder: str) -> int:
        """Start the step in this folder of the bench, and give its process group."""
        with suppress(BrokenPipeError):
            write_all(self._requests, os.fsencode(folder) + b"\n")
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
