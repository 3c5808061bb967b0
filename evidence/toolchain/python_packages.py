"""The distributions behind Python modules, as installed for one interpreter."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name

from evidence.records.canonical import Digest, digest_of
from evidence.records.environment import Package
from evidence.toolchain.distributions import Distribution
from evidence.toolchain.loads import python_imports
from evidence.toolchain.probe import Probe
from evidence.toolchain.python_search import Search, search

_PRODUCT = "evidence-replay"
_CODE_SUFFIXES = (".py", ".so")


class Site:
    """What one interpreter can import. `script_folder` is searched first, as it is for a script."""

    def __init__(self, probe: Probe, interpreter: str, script_folder: str = "") -> None:
        self._probe = probe
        self._interpreter = interpreter
        self._script_folder = script_folder
        self._search = Search([], "", "", {}, [])
        self._installed: list[Distribution] = []
        self._used: dict[Distribution, set[str]] = defaultdict(set)
        """With the places that each one's modules were found in."""

    def packages(self, modules: Iterable[str]) -> list[Package]:
        """The distributions behind these modules with all that they require, and modules that have none."""
        loose: dict[str, Package] = {}
        waiting, seen = set(modules), {"evidence"}
        while waiting := {module for module in waiting - seen if _top(module) != "evidence"}:
            seen |= waiting
            self._look_for({_top(module) for module in waiting})
            imported: set[str] = set()
            for module in waiting:
                places = [
                    place for place in self._search.modules[_top(module)] if not self._claim(module, place)
                ]
                if places and _top(module) not in loose and (sources := self._sources(places)):
                    loose[_top(module)] = Package("python", _top(module), "", self._digest(sources))
                    for path in sources.values():
                        imported |= python_imports(self._probe.text(path)) if path.endswith(".py") else set()
            waiting = imported
        found = [*loose.values(), *map(self._package, self._closure())]
        return sorted(found, key=lambda package: (package.name, package.version))

    def named(self, name: str) -> Package | None:
        """A distribution, or a module that belongs to none."""
        self._look_for([])
        if distribution := self._distribution(name):
            return self._package(distribution)
        found = self.packages([name]) if name.isidentifier() else []
        return next((package for package in found if package.name == name), None)

    def version_of_command(self, name: str) -> str:
        """Of the distribution, among those already found, that installs this command."""
        return next((used.version for used in self._used if used.has_command(name)), "")

    def _look_for(self, names: Iterable[str]) -> None:
        self._search = search(self._probe, self._interpreter, names, self._script_folder)
        self._installed = self._installed or [
            Distribution(self._probe, f"{folder}/{name}")
            for folder in self._search.folders
            for name in self._probe.names_in(folder)
            if name.endswith((".dist-info", ".egg-info"))
        ]

    def _distribution(self, name: str) -> Distribution | None:
        return next((found for found in self._installed if found.name == canonicalize_name(name)), None)

    def _claim(self, module: str, place: str) -> bool:
        """Note the distributions that put this module in this place. False if none did."""
        folder = os.path.dirname(place)
        neighbours = [found for found in self._installed if found.folder == folder]
        owners: list[Distribution] = []
        while module and not owners:
            owners = [found for found in neighbours if found.provides(module)]
            module = module.rpartition(".")[0]
        if not owners and not folder.endswith("-packages") and folder != self._script_folder:
            editable = [found for found in self._installed if _is_within(place, found.project)]
            owners = sorted(editable, key=lambda found: len(found.project or ""))[-1:]
        for owner in owners:
            self._used[owner].add(place)
        return bool(owners)

    def _closure(self) -> set[Distribution]:
        waiting = {(distribution, "") for distribution in self._used}
        seen: set[tuple[Distribution, str]] = set()
        while waiting:
            distribution, extra = wanted = waiting.pop()
            if wanted in seen or distribution.name == _PRODUCT:
                continue
            seen.add(wanted)
            for requirement in distribution.requirements(extra, self._search.version):
                if required := self._distribution(requirement.name):
                    waiting.update((required, extra) for extra in ("", *requirement.extras))
        return {distribution for distribution, _ in seen}

    def _package(self, distribution: Distribution) -> Package:
        if distribution.is_release:
            return Package("python", distribution.name, distribution.version)
        if distribution.project:
            sources = self._sources({*self._editable_places(distribution), *self._used.get(distribution, ())})
        else:
            names = [name for name in distribution.files() if _is_source(name) and ".dist-info/" not in name]
            paths = {name: f"{distribution.folder}/{name}" for name in names}
            sources = {name: path for name, path in paths.items() if self._probe.is_file(path)}
        return Package("python", distribution.name, distribution.version, self._digest(sources))

    def _editable_places(self, distribution: Distribution) -> Iterator[str]:
        """Its packages, but not the tests, data and scripts that share their folder."""
        for path in self._search.mapped:
            if _is_within(path, distribution.project):
                yield path if os.path.exists(path) else f"{path}.py"
        own = distribution.name.replace("-", "_")
        for folder in self._search.folders:
            if _is_within(folder, distribution.project) and "-packages" not in folder:
                for name in self._probe.names_in(folder):
                    is_package = name.isidentifier() and self._probe.is_file(f"{folder}/{name}/__init__.py")
                    if name in (own, f"{own}.py") or (is_package and name not in ("test", "tests")):
                        yield f"{folder}/{name}"

    def _sources(self, places: Iterable[str]) -> dict[str, str]:
        """Files by their names within these modules. Data counts only inside a regular package."""
        sources = {}
        waiting = [(os.path.basename(place), place, False) for place in sorted(places)]
        entered = set()
        while waiting:
            name, path, in_package = waiting.pop()
            if not os.path.isdir(path):
                if (in_package or name.endswith(_CODE_SUFFIXES)) and self._probe.is_file(path):
                    sources[name] = path
            elif (real := os.path.realpath(path)) not in entered:
                entered.add(real)
                children = self._probe.names_in(path)
                in_package = in_package or "__init__.py" in children
                waiting += [(f"{name}/{it}", f"{path}/{it}", in_package) for it in children if _is_source(it)]
        return sources

    def _digest(self, sources: dict[str, str]) -> Digest:
        lines = [f"{self._probe.digest(path)}  {name}\0" for name, path in sorted(sources.items())]
        return digest_of(os.fsencode("".join(lines)))


def _top(module: str) -> str:
    return module.partition(".")[0]


def _is_source(name: str) -> bool:
    return not name.startswith(".") and not name.endswith((".pyc", "__pycache__", "~"))


def _is_within(path: str, folder: str | None) -> bool:
    return folder is not None and f"{os.path.realpath(path)}/".startswith(f"{folder}/")
