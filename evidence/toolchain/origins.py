"""The Debian or conda package that each tool came from."""

import os
from collections.abc import Iterable
from pathlib import PurePath

import msgspec

from evidence.records.environment import Origin
from evidence.toolchain.probe import Probe
from evidence.toolchain.processes import ask
from evidence.toolchain.programs import locate

_DPKG_QUERY = "/usr/bin/dpkg-query"


class _CondaPackage(msgspec.Struct):
    name: str
    version: str
    build: str = ""
    files: list[str] = []


def find_origins(probe: Probe, names: Iterable[str]) -> list[Origin | None]:
    paths = [os.path.realpath(path) if (path := locate(probe, name)) else "" for name in names]
    found = _from_debian(probe, paths)
    return [found.get(path) or _from_conda(probe, path) for path in paths]


def _from_conda(probe: Probe, path: str) -> Origin | None:
    for prefix in PurePath(path).parents:
        member = str(PurePath(path).relative_to(prefix))
        probe.status(f"{prefix}/conda-meta/history")
        for name in probe.names_in(f"{prefix}/conda-meta"):
            text = probe.read(f"{prefix}/conda-meta/{name}")
            if name.endswith(".json") and os.fsencode(member) in text:
                try:
                    package = msgspec.json.decode(text, type=_CondaPackage)
                except msgspec.DecodeError:
                    continue
                if member in package.files:
                    return Origin("conda", package.name, package.version, package.build)
    return None


def _from_debian(probe: Probe, paths: list[str]) -> dict[str, Origin]:
    # /bin is a link to /usr/bin, and a package may have listed its file under either.
    spellings = {
        spelling: path
        for path in paths
        if path.startswith(("/usr/", "/bin/", "/sbin/", "/lib/", "/opt/"))
        for spelling in (path, path.removeprefix("/usr"))
    }
    if not (spellings and probe.is_file("/var/lib/dpkg/status") and probe.is_program(_DPKG_QUERY)):
        return {}
    lines = [line.partition(": ") for line in ask(probe, [_DPKG_QUERY, "-S", *spellings]).output.splitlines()]
    owners = {spellings[file]: owner for owner, _, file in lines if file in spellings and " " not in owner}
    if not owners:
        return {}
    listing = ask(probe, [_DPKG_QUERY, "-W", "-f", "${Package} ${Version}\n", *owners.values()]).output
    versions = {name: version for name, _, version in (line.partition(" ") for line in listing.splitlines())}
    packages = {path: owner.partition(":")[0] for path, owner in owners.items()}
    return {
        path: Origin("debian", name, versions[name]) for path, name in packages.items() if name in versions
    }
