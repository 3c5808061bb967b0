"""R's own files, and the packages in its libraries."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from email.parser import HeaderParser

from evidence.records.canonical import Digest, digest_of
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
_STAMPED_BY_INSTALLER = frozenset({"DESCRIPTION", "Meta", "help", "html"})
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
        is_release = "Repository" in fields or "git_last_commit" in fields  # the second is Bioconductor's
        sha256 = None if is_release else _contents_digest(probe, os.path.dirname(description))
        packages.append(Package("r", name, fields.get("Version", "").strip(), sha256))
        for field in ("Depends", "Imports"):
            waiting |= set(_REQUIREMENT.findall(fields.get(field, ""))) - seen
    return sorted(packages, key=lambda package: package.name)


def _contents_digest(probe: Probe, folder: str) -> Digest:
    """For a package built from a folder or a repository, where code changes under one version."""
    name = os.path.basename(folder)
    lines = []
    for parent, folders, files in os.walk(folder):
        probe.status(parent)
        left_out = _STAMPED_BY_INSTALLER if parent == folder else {f"{name}.rdx"}
        folders[:] = [child for child in folders if child not in left_out]
        for path in filter(probe.is_file, (f"{parent}/{file}" for file in files if file not in left_out)):
            is_code = path == f"{folder}/R/{name}.rdb"
            digest = _code_digest(probe.read(path), name) if is_code else probe.digest(path)
            lines.append(f"{path.removeprefix(folder)}\0{digest}\0")
    return digest_of(os.fsencode("".join(sorted(lines))))


def _code_digest(database: bytes, package: str) -> Digest:
    """Of a package's compiled R code, without the folder that it was installed in."""
    # A serialized string is its length in four bytes, then its text.
    own_folder = re.compile(rb"(?s)\0\0../[^\0]*/" + re.escape(package.encode()) + rb"(?=\0)")
    try:
        return digest_of(b"".join(own_folder.sub(b"", item) for item in _database_items(database)))
    except zlib.error:  # compressed some other way
        return digest_of(database)


def _database_items(database: bytes) -> Iterator[bytes]:
    """Each item of a lazy-load database is its length in four bytes, then a zlib stream."""
    at = 0
    while at < len(database):
        length = int.from_bytes(database[at : at + 4])
        stream = database[at + 4 : at + 4 + length + length // 100 + 64]  # zlib adds no more than this
        inflater = zlib.decompressobj()
        yield inflater.decompress(stream)
        at += 4 + len(stream) - len(inflater.unused_data)
