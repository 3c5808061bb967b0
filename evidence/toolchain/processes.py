"""The one way that a program is asked a question: confined, in a throwaway folder, and not for long."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evidence.errors import EvidenceError
from evidence.toolchain.probe import Probe

TIMEOUT_SECONDS = 120
MAX_REPLY_BYTES = 1 << 20

_GLANCE_SECONDS = 0.05


class Reply(NamedTuple):
    succeeded: bool
    output: str
    errors: str


def ask(
    probe: Probe,
    arguments: list[str],
    seconds: float = TIMEOUT_SECONDS,
    files: Mapping[str, bytes] = {},
    most_bytes: int = MAX_REPLY_BYTES,
) -> Reply:
    """Run a program in a folder that holds only `files`. Whatever it leaves running is ended."""
    with (
        tempfile.TemporaryDirectory(prefix="evidence-", ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        try:
            process = subprocess.Popen(
                probe.machine.confine(arguments),
                cwd=folder,
                env={**probe.env, "LC_ALL": "C", "LANGUAGE": "en"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            return Reply(False, "", str(error))
        _wait(process, seconds, [output.fileno(), errors.fileno()], most_bytes)
        return Reply(
            process.returncode == 0, _text(output.fileno(), most_bytes), _text(errors.fileno(), most_bytes)
        )


def _text(file: int, most_bytes: int) -> str:
    return os.fsdecode(os.pread(file, min(most_bytes, os.fstat(file).st_size), 0))


def _wait(process: subprocess.Popen[bytes], seconds: float, outputs: list[int], most_bytes: int) -> None:
    """Another thread keeps the limits: a `wait` with a timeout polls, and would double a short question."""
    ended = threading.Event()

    def keep_limits() -> None:
        for _ in range(round(seconds / _GLANCE_SECONDS)):
            if ended.wait(_GLANCE_SECONDS) or any(os.fstat(file).st_size > most_bytes for file in outputs):
                break
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    keeper = threading.Thread(target=keep_limits)
    keeper.start()
    try:
        process.wait()
    finally:
        ended.set()
        keeper.join()
        process.wait()


def ask_interpreter(probe: Probe, arguments: list[str], marker: str) -> str:
    """What an interpreter prints after the marker, which sets it apart from start-up chatter."""
    reply = ask(probe, arguments)
    _, marked, answer = reply.output.rpartition(marker)
    if not (reply.succeeded and marked):
        cause = reply.errors.strip().rpartition("\n")[2] or "it gave no answer"
        raise EvidenceError(
            f"{arguments[0]} could not say where its packages are: {cause}",
            "check that it starts, or put a working one earlier on PATH",
        )
    return answer
