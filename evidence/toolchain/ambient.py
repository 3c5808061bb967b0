"""Facts of the machine that are in no fingerprint."""

import os
import platform
from contextlib import suppress

from evidence.records.run import Ambient
from evidence.toolchain.toolchain import Toolchain


def ambient(toolchain: Toolchain) -> Ambient:
    system = os.uname()
    processor = _first_processor()
    return Ambient(
        os=_system_name(system.sysname),
        kernel=f"{system.sysname} {system.release}",
        machine=system.machine,
        libc=_libc(),
        cpu=processor_name(),
        cpu_features=sorted((processor.get("flags") or processor.get("Features", "")).split()),
        python=platform.python_version(),
        bash=toolchain.version("bash"),
    )


def processor_name() -> str:
    return _first_processor().get("model name", os.uname().machine)


def _system_name(kernel: str) -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"macOS {platform.mac_ver()[0]}" if kernel == "Darwin" else kernel


def _libc() -> str:
    with suppress(OSError, ValueError):
        return os.confstr("CS_GNU_LIBC_VERSION") or ""
    return ""


def _first_processor() -> dict[str, str]:
    fields = {}
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as lines:
        for line in lines:
            if not line.strip():
                break
            name, _, value = line.partition(":")
            fields[name.strip()] = value.strip()
    return fields
