"""How to install what is absent. A stranger's names go into a command only if they are plain names."""

import re

from evidence.records.environment import Origin, Package, Tool

_NAME = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_.+-]{0,98}[A-Za-z0-9+])?")
_VERSION = re.compile(r"[0-9][A-Za-z0-9_.+:~!-]{0,99}")
_FILE_SUFFIXES = (".whl", ".zip", ".tar", ".gz", ".bz2", ".xz", ".tgz", ".conda", ".txt", ".yml", ".deb")


def is_pin(name: str, version: str) -> bool:
    """Whether an installer can take these for nothing but a release: no option, address or file."""
    return bool(_NAME.fullmatch(name) and _VERSION.fullmatch(version)) and not any(
        text.lower().endswith(_FILE_SUFFIXES) for text in (name, version)
    )


def tool_advice(tool: Tool, origin: Origin | None) -> str:
    if origin is None or not is_pin(origin.package, origin.version):
        return "put it at that path" if "/" in tool.name else "install it, and put it on PATH"
    if origin.manager == "debian":
        return f"apt-get install {origin.package} (the run had {origin.version})"
    return f"micromamba install '{origin.package}={origin.version}', which --rebuild-env does for you"


def package_advice(package: Package) -> str:
    if package.sha256 or not is_pin(package.name, package.version):
        return "it was not installed from a release, so get it from the authors"
    if package.ecosystem == "r":
        return f'in R, remotes::install_version("{package.name}", "{package.version}")'
    return f"pip install '{package.name}=={package.version}'"
