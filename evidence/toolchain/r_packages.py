"""R's own files, and the packages in its libraries."""

import os
import re
from collections.abc import Iterable
from email.parser import HeaderParser

from evidence.records.canonical import digest_of
from evidence.records.environment import Package
from evidence.toolchain.probe import Probe
from evidence.toolchain.processes import ask_interpreter
from evidence.toolchain.programs import shebang

_MARKER = "evidence-libraries"
_QUESTION = (
    "named <- unlist(strsplit(Sys.getenv(c('R_LIBS', 'R_LIBS_USER', 'R_LIBS_SITE')), ':'));"
    f"writeLines(c('{_MARKER}', R.home(), .libPaths(), '', path.expand(named)))"
)
_REQUIREMENT = re.compile(r"(?:^|,)\s*([A-Za-z][A-Za-z0-9.]*)")
_SETTINGS = ("Renviron", "Renviron.site", "Rprofile.site")


def _folders(probe: Probe, interpreter: str) -> list[str]:
    """R's home, then its libraries in the order that it searches them."""

    def find(probe: Probe) -> str:
        probe.status(interpreter)
        options = [] if os.path.basename(interpreter) == "Rscript" else ["--slave", "--no-restore"]
        only_base = ["R_DEFAULT_PACKAGES=NULL"] if options else ["--default-packages=NULL"]
        answer = ask_interpreter(probe, [interpreter, *options, *only_base, "-e", _QUESTION], _MARKER)
        in_use, _, named = answer.strip().partition("\n\n")
        folders = in_use.split("\n")
        settings = [f"{folders[0]}/etc/{name}" for name in _SETTINGS]
        settings += [f"{probe.home}/.Renviron", f"{probe.home}/.Rprofile"]
        settings += [
            value for name, value in probe.env.items() if name.startswith(("R_ENVIRON", "R_PROFILE"))
        ]
        for path in [*folders, *named.split("\n"), *settings]:  # a library joins the search once it exists
            probe.status(path)
        return probe.conceal(folders)

    return probe.reveal(probe.recall(("R folders", interpreter), str, find))


def _is_front_end(probe: Probe, interpreter: str) -> bool:
    """Whether this is one of R's front ends. Its engine, or someone's own script, may have the same name."""
    return (
        b"R_HOME" in probe.read(interpreter)
        if shebang(probe, interpreter)
        else interpreter.endswith("script")
    )


def engine(probe: Probe, interpreter: str) -> list[str]:
    """The files that do the work behind `R` and `Rscript`."""
    if not _is_front_end(probe, interpreter):
        return []
    home = _folders(probe, interpreter)[0]
    return [path for path in (f"{home}/bin/exec/R", f"{home}/lib/libR.so") if probe.is_file(path)]


def installed(probe: Probe, interpreter: str, names: Iterable[str]) -> list[Package]:
    """These packages and all that they depend on, bar those that are part of R."""
    waiting = set(names)
    libraries = _folders(probe, interpreter)[1:] if waiting else []
    seen, packages = set(), []
    while waiting:
        seen.add(name := waiting.pop())
        description = next(filter(probe.is_file, (f"{lib}/{name}/DESCRIPTION" for lib in libraries)), None)
        if description is None:
            continue
        fields = HeaderParser().parsestr(probe.text(description))
        if fields["Priority"] == "base":
            continue
        commit = fields.get("RemoteSha", "") if "Repository" not in fields else ""
        sha256 = digest_of(commit.encode()) if commit else None
        packages.append(Package("r", name, fields.get("Version", "").strip(), sha256))
        for field in ("Depends", "Imports"):
            waiting |= set(_REQUIREMENT.findall(fields.get(field, ""))) - seen
    return sorted(packages, key=lambda package: package.name)
