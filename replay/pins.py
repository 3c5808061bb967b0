"""What `--rebuild-env` is to install: exact releases, named by the records and the pipeline's lock files.

A lock file is never handed to an installer, as it could name any index, address or build script. Only its
plain pins are taken from it.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from evidence.records.environment import Environment, Origin, Package
from replay.advice import is_pin

_OURS = ("evidence", "evidence-replay")
_PYTHON_TOOL = re.compile(r"python[0-9.]*")
_MINOR = re.compile(r"3\.\d\d?(?!\d)")


class Pin(NamedTuple):
    manager: str
    """`python` or `conda`."""
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}{'==' if self.manager == 'python' else '='}{self.version}"


class Pins(NamedTuple):
    python: str | None
    """The interpreter's minor version; None if no step uses one."""
    pins: list[Pin]
    beyond: list[str]
    """What cannot be rebuilt, each with the reason."""
    unpackaged: list[str]
    """Tools of no known package. A Python package may turn out to install them."""

    def of(self, manager: str) -> list[Pin]:
        return [pin for pin in self.pins if pin.manager == manager]


def pins_for(
    environments: list[Environment], origins: Mapping[str, Origin], locks: Mapping[str, bytes]
) -> Pins:
    """Where two sources pin one package, the records win, as they say what really ran."""
    tools = {tool.name: tool for environment in environments for tool in environment.tools}
    pythons = [environment.python for environment in environments if environment.python]
    pythons += [tool.version for name, tool in tools.items() if _PYTHON_TOOL.fullmatch(name)]
    has_conda_r = any(origins[name].manager == "conda" for name in ("R", "Rscript") if name in origins)
    packages = dict.fromkeys(package for environment in environments for package in environment.packages)
    others = [name for name in tools if not _PYTHON_TOOL.fullmatch(name)]
    wishes = [
        *(_package(package, has_conda_r) for package in packages),
        *(_tool(name, origins[name]) for name in others if name in origins),
        *(wish for name, content in locks.items() for wish in _locked(name, content)),
    ]
    pins, beyond = _settled(wishes)
    minor = next((match[0] for match in map(_MINOR.match, pythons) if match), None)
    return Pins(minor, pins, beyond, [name for name in others if name not in origins])


def _settled(wishes: list[Pin | str]) -> tuple[list[Pin], list[str]]:
    """The first pin of each package, and why each other wish cannot be met."""
    chosen: dict[tuple[str, str], Pin] = {}
    beyond = [wish for wish in wishes if isinstance(wish, str)]
    for pin in (wish for wish in wishes if isinstance(wish, Pin)):
        name = canonicalize_name(pin.name)
        if not is_pin(pin.name, pin.version) or name in _OURS:
            beyond.append(f"{str(pin)[:80]!r} (not a release to install)")
        elif (first := chosen.setdefault((pin.manager, name), pin)).version != pin.version:
            beyond.append(f"{pin} ({first} is installed instead)")
    return sorted(chosen.values()), list(dict.fromkeys(beyond))


def _package(package: Package, has_conda_r: bool) -> Pin | str:
    if package.sha256:
        return f"{package.name} (it was not installed from a release)"
    if package.ecosystem == "python":
        return Pin("python", package.name, package.version)
    if has_conda_r:
        return Pin("conda", f"r-{package.name.lower()}", package.version.replace("-", "_"))
    return f"R package {package.name} {package.version} (R did not come from conda)"


def _tool(name: str, origin: Origin) -> Pin | str:
    if origin.manager == "conda":
        return Pin("conda", origin.package, origin.version)
    return f"{name} (Debian's {origin.package} {origin.version})"


def _locked(name: str, content: bytes) -> list[Pin | str]:
    try:
        text = content.decode("utf-8-sig")
        if name.endswith((".yml", ".yaml")):
            return list(_conda_pins(yaml.safe_load(text)["dependencies"], name))
        if name.endswith((".txt", ".in")):
            return list(_requirement_pins(re.sub(r"\\\r?\n", " ", text).splitlines(), name))
        return list(_toml_pins(tomllib.loads(text)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, yaml.YAMLError):
        return [f"{name} (it is no requirements, conda, uv, Poetry or pylock file that can be read)"]


def _requirement_pins(lines: Iterable[str], file: str) -> Iterator[Pin | str]:
    for line in filter(None, (re.split(r"(?:^|\s)#|\s--hash", line)[0].strip() for line in lines)):
        try:
            requirement = Requirement(line)
            (exact,) = (each.version for each in requirement.specifier if each.operator == "==")
        except ValueError:
            yield f"{line[:80]!r} in {file} (not an exact version)"
        else:
            if requirement.marker is None or requirement.marker.evaluate():
                yield Pin("python", requirement.name, exact)


def _conda_pins(dependencies: list[Any], file: str) -> Iterator[Pin | str]:
    for dependency in dependencies:
        if isinstance(dependency, dict):
            yield from _requirement_pins(dependency["pip"], file)
        elif match := re.fullmatch(r"([\w.-]+)==?([^=\s]+)(?:=\S+)?", dependency):
            yield Pin("conda", match[1], match[2])
        else:
            yield f"{dependency[:80]!r} in {file} (not an exact version)"


def _toml_pins(lock: dict[str, Any]) -> Iterator[Pin]:
    """Those from an index. The project itself, and anything from a folder or a repository, is passed over."""
    for package in lock["package"] if "package" in lock else lock["packages"]:
        source = package.get("source", {"registry": ""})
        if "registry" in source and not {"vcs", "directory", "archive"} & package.keys():
            yield Pin("python", str(package["name"]), str(package["version"]))
