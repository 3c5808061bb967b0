"""Ending a child process. This imports almost nothing, so that a pipeline's reader can be started first."""

import os

_SIGKILL = 9


def end_child(pid: int) -> None:
    """Kill and reap it, unless a program that reaps all its children has, and the id may be another's."""
    try:
        if not os.waitpid(pid, os.WNOHANG)[0]:
            os.kill(pid, _SIGKILL)
            os.waitpid(pid, 0)
    except ChildProcessError:
        pass
