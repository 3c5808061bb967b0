"""Keeps `gc` and writers apart with nothing but folders, so that it works where file locks do not.

Each side first announces itself with a folder in `tmp/`, which is also its scratch space, and then looks for
the other. A writer waits for a collector; a collector gives way to a writer. The lease of a dead process is
recognised and cleared, never removed by hand.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Literal

from evidence.records.canonical import digest_of
from evidence.store.files import names_in, remove, unique_name
from evidence.store.process_table import process_status

Purpose = Literal["write", "collect"]

HEARTBEAT_SECONDS = 15
SILENCE_SECONDS = 600
"""A lease from another host, or from before a reboot, is dead after this long without a heartbeat."""


@cache
def _process_space() -> str:
    """Names the set of processes whose ids mean something here, without giving away the host's name."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            identity = boot.read() + os.readlink("/proc/self/ns/pid")
    except OSError:
        identity = os.uname().nodename if hasattr(os, "uname") else unique_name()
    return digest_of(identity.encode())[:12]


def is_alive(lease: str) -> bool:
    _, space, pid, started = [*os.path.basename(lease).split("-"), "", "", ""][:4]
    try:
        if space == _process_space() and pid.isdigit() and os.name == "posix":
            with suppress(PermissionError):
                os.kill(int(pid), 0)
            status = process_status(int(pid))  # the id may be another's by now
            return status is None or (status.started == started and not status.is_dead)
        return time.time() - os.stat(lease).st_mtime < SILENCE_SECONDS
    except PermissionError:
        return True
    except (ProcessLookupError, FileNotFoundError):
        return False


def holders(root: str, purpose: Purpose) -> list[str]:
    leases = (f"{root}/tmp/{name}" for name in names_in(f"{root}/tmp") if name.startswith(f"{purpose}-"))
    return [lease for lease in leases if is_alive(lease)]


@contextmanager
def lease(root: str, purpose: Purpose = "write", *, tidy: bool = True) -> Iterator[str]:
    """Announce this process in `root`, and give its scratch folder. `tidy` clears those of the dead."""
    started = status.started if (status := process_status(os.getpid())) else "0"
    folder = f"{root}/tmp/{purpose}-{_process_space()}-{os.getpid()}-{started}-{unique_name()}"
    os.makedirs(folder)
    ended = threading.Event()
    threading.Thread(target=_beat, args=(folder, ended), daemon=True).start()
    try:
        if tidy:
            _clear_dead(root)
        while purpose == "write" and holders(root, "collect"):
            time.sleep(0.05)
        yield folder
    finally:
        ended.set()
        with suppress(OSError):
            remove(folder)


def _beat(folder: str, ended: threading.Event) -> None:
    while not ended.wait(HEARTBEAT_SECONDS):
        with suppress(OSError):
            os.utime(folder)


def _clear_dead(root: str) -> None:
    for name in names_in(f"{root}/tmp"):
        if name.startswith(("write-", "collect-")) and not is_alive(f"{root}/tmp/{name}"):
            with suppress(OSError):
                remove(f"{root}/tmp/{name}")
