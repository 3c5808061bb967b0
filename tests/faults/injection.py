"""Runs a command so that the kernel asks us before each system call that changes a file.

A seccomp filter binds every thread and child process, and sits below Python's buffers, so no call escapes.
"""

import ctypes
import errno
import fcntl
import os
import select
import signal
import socket
import struct
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from tests.faults.forking import Ending, Forked

# Where each call has its paths: (argument with a descriptor, argument with a name), either of them None.
_OPEN, _NAMED, _AT = [(0, None)], [(None, 0)], [(0, 1)]
_CALLS = {
    "write": {"write": _OPEN, "writev": _OPEN, "pwrite64": _OPEN, "pwritev": _OPEN, "sendfile": _OPEN}
    | {"copy_file_range": [(2, None)], "ftruncate": _OPEN, "fallocate": _OPEN},
    "create": {"openat": _AT, "mkdir": _NAMED, "mkdirat": _AT},
    "rename": {"rename": [(None, 0), (None, 1)], "renameat": [(0, 1), (2, 3)], "renameat2": [(0, 1), (2, 3)]},
    "link": {"link": [(None, 1)], "linkat": [(2, 3)], "symlink": [(None, 1)], "symlinkat": [(1, 2)]},
    "unlink": {"unlink": _NAMED, "unlinkat": _AT, "rmdir": _NAMED},
    "chmod": {"chmod": _NAMED, "fchmod": _OPEN, "fchmodat": _AT},
    "sync": {"fsync": _OPEN, "fdatasync": _OPEN},
    "sync-all": {"syncfs": _OPEN},
}
_NEED_SPACE = ("write", "create", "rename", "link", "sync", "sync-all")

_ALLOW, _NOTIFY, _MASKED_EQUAL = 0x7FFF0000, 0x7FC00000, 7
_RECEIVE, _SEND, _IS_WAITING, _CONTINUE = 0xC0502100, 0xC0182101, 0x40082102, 1

LIBRARY = "libseccomp.so.2"


@cache
def _watched():
    resolve = ctypes.CDLL(LIBRARY).seccomp_syscall_resolve_name
    return {
        number: (kind, name, places)
        for kind, calls in _CALLS.items()
        for name, places in calls.items()
        if (number := resolve(name.encode())) >= 0
    }


class Call(NamedTuple):
    kind: str
    name: str
    paths: list[str]
    """The last is the one that changes."""

    @property
    def faults(self):
        """kill: SIGKILL. error: EIO, once. full: ENOSPC from here on. short: half a write, then ENOSPC."""
        return ["kill", "error"] + ["full"] * (self.kind in _NEED_SPACE) + ["short"] * (self.name == "write")


class Fault(NamedTuple):
    kind: str
    at: int


class Watched(NamedTuple):
    ending: Ending
    calls: list[Call]
    struck: Call | None


def watch(arguments, project, root, fault=None):
    """Run `evidence`, and list its calls on files under `root`. `fault` strikes one of them."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        child = Forked(arguments, project, lambda: _hand_over(_install_filter(), theirs))
        theirs.close()
        (listener,) = socket.recv_fds(ours, 1, 1)[1]
    supervisor = _Supervisor(f"{root}/", fault, child.pid)
    try:
        supervisor.serve(listener)
    finally:
        os.close(listener)
        os.kill(child.pid, signal.SIGKILL)
        ending = child.wait()
    return Watched(ending, supervisor.calls, supervisor.struck)


def _hand_over(listener, channel):
    """While a watched process holds a copy, its calls wait for ever once we stop answering."""
    socket.send_fds(channel, [b"."], [listener])
    os.close(listener)


def _install_filter():
    seccomp = ctypes.CDLL(LIBRARY)
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    creates = struct.pack("IIQQ", 2, _MASKED_EQUAL, os.O_CREAT, os.O_CREAT)
    for number, (_, name, _) in _watched().items():
        assert seccomp.seccomp_rule_add_array(rules, _NOTIFY, number, name == "openat", creates) == 0
    assert seccomp.seccomp_load(rules) == 0
    return seccomp.seccomp_notify_fd(rules)


class _Supervisor:
    def __init__(self, root, fault, leader):
        self.calls, self.struck = [], None
        self._root, self._fault, self._leader = root, fault, leader
        self._is_full = self._has_killed = False
        self._cut_short = None

    def serve(self, listener):
        """Until the command, and every process that it started, has ended. `Forked` ends one that hangs."""
        events, leader = select.poll(), os.pidfd_open(self._leader)
        events.register(listener, select.POLLIN)
        events.register(leader, select.POLLIN)
        patience_ms = None
        while ready := dict(events.poll(patience_ms)):
            if leader in ready:
                # Older kernels count a process as present until it is reaped.
                events.unregister(leader)
                patience_ms = 1000
            if ready.get(listener, 0) & select.POLLIN:
                with suppress(FileNotFoundError):  # the caller is no longer waiting
                    self._answer(listener)
            elif ready.get(listener, 0) & select.POLLHUP:
                break
        os.close(leader)

    def _answer(self, listener):
        fcntl.ioctl(listener, _RECEIVE, request := bytearray(80))
        ticket, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
        try:
            result = self._result(pid, number, arguments)
        except OSError as error:
            fcntl.ioctl(listener, _IS_WAITING, struct.pack("Q", ticket))
            if not self._has_killed:  # a dying process may lose its memory while it still waits
                raise AssertionError(f"a call could not be examined: {error!r}") from error
            result = -errno.EIO
        reply = (0, 0, _CONTINUE) if result is None else (max(result, 0), min(result, 0), 0)
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", ticket, *reply))

    def _result(self, pid, number, arguments):
        kind, name, places = _watched()[number]
        call = Call(kind, name, [_path(pid, arguments, *place) for place in places])
        is_idle = name.startswith("mkdir") and os.path.lexists(call.paths[0])
        is_watched = f"{call.paths[-1]}/".startswith(self._root) and not is_idle
        return self._decide(call, pid, arguments) if is_watched else None

    def _decide(self, call, pid, arguments):
        """What the call returns, or None to let it happen."""
        # Threads take turns differently each time, so the call at that place may be of another sort by now.
        struck = None
        if self._fault and self._fault.at <= len(self.calls) and self._fault.kind in call.faults:
            struck, self._fault, self.struck = self._fault.kind, None, call
        self.calls.append(call)
        if struck == "kill":
            self._has_killed = True
            for victim in (self._leader, pid):
                os.kill(victim, signal.SIGKILL)
        if struck in ("kill", "error"):
            return -errno.EIO
        if struck == "short":
            self._cut_short = call.paths
            return _write_half(pid, *arguments[:3]) or -errno.ENOSPC
        self._is_full |= struck == "full"
        if call.kind == "write" and call.paths == self._cut_short:
            return -errno.ENOSPC
        if self._is_full and call.kind in _NEED_SPACE:
            return None if call.kind == "create" and os.path.lexists(call.paths[0]) else -errno.ENOSPC
        return 0 if call.kind.startswith("sync") else None  # only a power cut could tell, and they are slow


def _memory(pid, address, length):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), length, address)


def _path(pid, arguments, descriptor_at, name_at):
    descriptor = -1 if descriptor_at is None else ctypes.c_int(arguments[descriptor_at]).value
    link = f"/proc/{pid}/cwd" if descriptor < 0 else f"/proc/{pid}/fd/{descriptor}"
    base = os.readlink(link) if os.path.islink(link) else "/"
    name = b"" if name_at is None else _memory(pid, arguments[name_at], 4096).partition(b"\0")[0]
    return os.path.normpath(os.path.join(base, os.fsdecode(name)))


def _write_half(pid, descriptor, address, length):
    with open(f"/proc/{pid}/fd/{descriptor}", "ab", buffering=0) as file:
        return file.write(_memory(pid, address, length // 2))
