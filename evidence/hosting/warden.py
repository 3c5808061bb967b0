"""Process 1 of a sandbox. It starts one step at a time, and answers only once nothing of that step lives.

Steps cannot signal process 1, nor trace it once it is undumpable, and no code of theirs ever runs in it. So
its word can be taken, and one sandbox can serve many steps.

It reads an `Order` from each line of its input, and answers with an `Answer` on one line. The end of its
input tells it to stop. Given a code folder and modules as arguments, it can also fork Python steps.
"""

import ctypes
import os
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

import msgspec

from evidence.execution.supervision import Ending, Stop, as_in_bash, supervise

_PR_SET_DUMPABLE = 4
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND


class Order(msgspec.Struct):
    folder: str
    logs: list[str]
    deadline: float | None
    command: list[str] | None
    """None for the step request beside the folder."""
    variables: list[bytes]
    """As `NAME=value`."""
    scratch: list[str]
    """The file systems in which a step could leave something for the next."""


class Answer(msgspec.Struct):
    ending: Ending
    is_littered: bool


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this ends every process that it can see, so it runs only as the first of a sandbox")
    _prctl(_PR_SET_DUMPABLE, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals that it handles
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    orders, answers = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    python_step = _warmed() if sys.argv[1:] else None

    for line in orders:
        order = msgspec.json.decode(line, type=Order)
        before = _files_in(order.scratch)
        os.chdir(order.folder)
        if order.command:
            pid = _spawn(order.command, order)
        elif (pid := os.fork()) == 0:
            _become_step(order, python_step, [orders.fileno(), answers])
        os.chdir("/")
        ending = _see_out(pid, order.deadline, orders.fileno())
        os.write(answers, msgspec.json.encode(Answer(ending, _files_in(order.scratch) != before)) + b"\n")
    os._exit(0)


def _warmed() -> Callable[[], int]:
    from evidence.hosting.warm_process import run_forked, warm_up  # commands need none of this

    root, *modules = sys.argv[1:]
    del sys.argv[1:]
    return partial(run_forked, warm_up(root, modules))


def _variables(order: Order) -> dict[bytes, bytes]:
    return {name: value for name, _, value in (each.partition(b"=") for each in order.variables)}


def _spawn(command: list[str], order: Order) -> int:
    logs = [(os.POSIX_SPAWN_OPEN, to, log, _APPEND, 0o600) for to, log in enumerate(order.logs, start=1)]
    return os.posix_spawn(
        command[0],
        command,
        _variables(order),
        file_actions=logs,
        setsid=True,
        setsigmask=[],
        setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],  # Python ignores them
    )


def _become_step(order: Order, python_step: Callable[[], int] | None, private: list[int]) -> NoReturn:
    status = 1
    try:
        assert python_step
        os.setsid()
        for descriptor in private:
            os.close(descriptor)
        for target, log in enumerate(order.logs, start=1):
            os.dup2(descriptor := os.open(log, _APPEND, 0o600), target)
            os.close(descriptor)
        _prctl(_PR_SET_DUMPABLE, 1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.environb.update(_variables(order))
        status = python_step()
    finally:
        os._exit(status)


def _prctl(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, ctypes.c_ulong(value)):
        raise OSError(ctypes.get_errno(), "prctl failed")


def _see_out(pid: int, deadline: float | None, orders: int) -> Ending:
    stop = Stop()

    def wait(seconds: float) -> int | None:
        signal.sigtimedwait([signal.SIGCHLD], seconds)
        if select.select([orders], [], [], 0)[0]:
            stop.request()
        while (child := os.waitpid(-1, os.WNOHANG))[0]:  # orphans come to process 1
            if child[0] == pid:
                return as_in_bash(os.waitstatus_to_exitcode(child[1]))
        return None

    ending = supervise(pid, wait, deadline, stop)
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return ending


def _files_in(file_systems: list[str]) -> list[int]:
    return [usage.f_files - usage.f_ffree for usage in map(os.statvfs, file_systems)]
