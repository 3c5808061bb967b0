"""Tells network file systems from local ones."""

import os
from collections.abc import Iterable
from functools import cache

_NETWORK_TYPES = (
    "9p",
    "afs",
    "beegfs",
    "ceph",
    "cifs",
    "fuse",
    "gpfs",
    "lustre",
    "nfs",
    "panfs",
    "smb",
    "weka",
)


def network_devices_in(mountinfo: Iterable[str]) -> frozenset[int]:
    """From the lines of /proc/self/mountinfo: `id parent major:minor root place options… - type …`."""
    mounts = ((line.split()[2], line.partition(" - ")[2]) for line in mountinfo)
    numbers = (device.split(":") for device, kind in mounts if kind.startswith(_NETWORK_TYPES))
    return frozenset(os.makedev(int(major), int(minor)) for major, minor in numbers)


@cache
def network_devices() -> frozenset[int]:
    try:
        with open("/proc/self/mountinfo", errors="replace") as lines:
            return network_devices_in(lines)
    except OSError:
        return frozenset()
