"""What stands behind a program that is a script or a front end: interpreters, programs and packages."""

import os

from evidence.records.canonical import digest_of
from evidence.records.environment import NamedDigest, Package
from evidence.shell.launchers import program_name
from evidence.toolchain import r_packages
from evidence.toolchain.libraries import linked_libraries
from evidence.toolchain.loads import python_imports, r_loads
from evidence.toolchain.packages import loaded, python_site
from evidence.toolchain.probe import Probe
from evidence.toolchain.programs import Shebang, language_of, locate, program_digest, shebang
from evidence.toolchain.scripts import Reach
from evidence.toolchain.wrappers import ShellScript

_CODE_SUFFIXES = (".jar", ".py", ".pl", ".R", ".rb", ".sh", ".awk")
# Wrappers use these to show help or to wait. Whether they are installed changes no result.
_BYSTANDERS = frozenset({"man", "less", "more", "sleep", "which", "tput"})


class Parts:
    """Everything that one program starts or links, through any number of wrappers."""

    def __init__(self, probe: Probe, path: str) -> None:
        self._probe = probe
        self._path = path
        self._seen = {os.path.realpath(path)}
        self._shell_scripts: set[str] = set()
        self._waiting = [path]
        self.libraries: set[NamedDigest] = set()
        self.helpers: set[NamedDigest] = set()
        self.version = ""
        """Known without asking when the program is a Python distribution's command."""
        while self._waiting:
            self._open(self._waiting.pop())

    def _open(self, path: str) -> None:
        probe = self._probe
        self.libraries.update(linked_libraries(probe, path))
        if language_of(path) == "r" and (engine := r_packages.engine(probe, path)):
            for part in engine:
                self._add(part)
        elif line := shebang(probe, path):
            self._open_script(path, line)
        elif path.endswith(".sh"):
            self._open_shell_script(path)

    def _open_script(self, path: str, line: Shebang) -> None:
        probe = self._probe
        if (interpreter := locate(probe, line.words[0])) is None:
            return
        language = language_of(interpreter)
        self._add(interpreter, "python" if language == "python" else "")
        if language == "shell":
            self._open_shell_script(path)
        elif language == "r":
            self._add_packages(r_packages.installed(probe, interpreter, r_loads(probe.text(path))))
        elif language == "python":
            beside = os.path.dirname(os.path.realpath(path))
            site = python_site(probe, interpreter, beside)
            self._add_packages(site.packages(python_imports(probe.text(path))))
            if path == self._path:
                self.version = site.version_of_command(program_name(path))

    def _open_shell_script(self, path: str) -> None:
        if path in self._shell_scripts:
            return
        self._shell_scripts.add(path)
        probe, text = self._probe, self._probe.text(path)
        script = ShellScript(text, probe.env)
        folder = os.path.dirname(os.path.realpath(path))
        names = [name for name in script.programs() if name not in _BYSTANDERS]
        code = [named for named in script.paths(folder) if _could_be_code(named) and probe.is_file(named)]
        for part in [*filter(None, (locate(probe, name) for name in names)), *code]:
            self._add(part)
        for sourced in filter(probe.is_file, script.sourced(folder)):
            self._add(sourced)
            self._open_shell_script(sourced)
        if any(language_of(name) in ("python", "r") for name in names):
            reach = Reach(probe, [], text, {named: named for named in code})
            for (language, interpreter), loads in reach.loads.items():
                self._add_packages(loaded(probe, language, interpreter, sorted(loads)))

    def _add(self, path: str, name: str = "") -> None:
        if (real := os.path.realpath(path)) not in self._seen and os.access(path, os.R_OK):
            self._seen.add(real)
            self.helpers.add(NamedDigest(name or program_name(path), program_digest(self._probe, path)))
            self._waiting.append(path)

    def _add_packages(self, packages: list[Package]) -> None:
        for package in packages:
            label = f"{package.name} {package.version}".strip()
            name = f"{package.ecosystem} package {label}"
            self.helpers.add(NamedDigest(name, package.sha256 or digest_of(label.encode())))


def _could_be_code(path: str) -> bool:
    """Logs and other files that a wrapper writes must not count, or each run would change the tool."""
    if path.startswith(("/dev/", "/proc/", "/sys/")) or os.path.isdir(path):
        return False
    return path.endswith(_CODE_SUFFIXES) or os.access(path, os.X_OK) or not os.path.exists(path)
