"""Sees a step's process group to its end: by itself, at its timeout, or when the run is stopped."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from signal import SIGTERM
from typing import NamedTuple

from evidence.store.files import names_in
from evidence.store.process_table import process_status

INTERRUPTED = "it was interrupted"
GLANCE_SECONDS = 0.1
"""How often a wait looks whether it is to stop."""

_SECONDS_TO_STOP = 2.0
_SECONDS_FOR_STRAGGLERS = 10.0


class Stop:
    """Tells running steps to end."""

    signal = 0
    """The one that they are to get; 0 until a stop is requested."""

    def request(self, number: int = SIGTERM, _frame: object = None) -> None:
        self.signal = self.signal or number

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Steps lead their own process groups, so the terminal's signals reach them only through this."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, SIGTERM] if is_main else []
        if is_main and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self.request) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class Ending(NamedTuple):
    status: int | None
    failure: str | None


def supervise(group: int, wait: Callable[[float], int | None], deadline: float | None, stop: Stop) -> Ending:
    """`wait(seconds)` gives the exit status of the group's leader, or None if it is still running."""

    def reason_to_end() -> str | None:
        if stop.signal:
            return INTERRUPTED
        return "it ran past its timeout" if deadline is not None and time.monotonic() > deadline else None

    while (status := wait(GLANCE_SECONDS)) is None:
        if reason := reason_to_end():
            _send(group, stop.signal or SIGTERM)
            status = wait(_SECONDS_TO_STOP)
            _send(group, signal.SIGKILL)
            while status is None:
                status = wait(GLANCE_SECONDS)
            return Ending(None, reason)
    if status:
        _send(group, signal.SIGKILL)
        return Ending(status, _describe(status))

    # Something like `tee >(gzip > out)` may still be writing, and half an output must never be stored.
    patience = time.monotonic() + _SECONDS_FOR_STRAGGLERS
    while _has_members(group):
        if (reason := reason_to_end()) or time.monotonic() > patience:
            _send(group, signal.SIGKILL)
            return Ending(
                0, reason or "it left processes running, which may still write; `wait` for or end them"
            )
        time.sleep(0.005)
    return Ending(0, None)


def as_in_bash(exit_code: int) -> int:
    """Python gives the signal that ended a process as a negative code."""
    return exit_code if exit_code >= 0 else 128 - exit_code


def _describe(status: int) -> str:
    if status - 128 in signal.valid_signals() and status - 128 < signal.NSIG // 2:
        return f"exit status {status} (killed by {signal.Signals(status - 128).name})"
    return f"exit status {status}"


def _send(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except (ProcessLookupError, PermissionError):
        return False
    processes = [int(name) for name in names_in("/proc") if name.isdigit()]
    # Where nothing reaps orphans, as in many containers, the dead stay in their group.
    statuses = filter(None, map(process_status, processes))
    return not processes or any(status.group == group and not status.is_dead for status in statuses)
