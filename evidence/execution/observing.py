"""Dependencies that show only when a step runs.

A key is made before the step runs, so it cannot cover a program whose name is computed, a package that a
library imports late, or a file outside the step's folder. These are recorded in the trace instead.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from evidence.execution import mentions
from evidence.execution.job import Job, Site
from evidence.execution.observed import UNKNOWABLE, masked_tool, own_names, state_of
from evidence.loading.messages import StepReport
from evidence.privacy import PROJECT, SHORTEST_SECRET, Masker, path_masker, unmask
from evidence.records.environment import ABSENT, Environment, NamedDigest, Package, Tool
from evidence.records.names import is_recordable
from evidence.shell.commands import survey
from evidence.shell.template import parse
from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain

T = TypeVar("T", Tool, Package)

_NOT_DATA = ("/dev/", "/proc/", "/sys/", "/run/user/", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")
_SYSTEM = ("/etc/", "/lib/", "/lib64/", "/usr/", "/var/cache/", "/var/lib/")
"""Libraries read fonts and time zones here all the time. Only a file that the step itself names counts."""
_SCRATCH = ("/", "/tmp", "/var/tmp", "/scratch")
_HOUSEKEEPING = frozenset({"uname", "which", "timedatectl"})
"""R and Python start these to learn where they are."""
_PACKAGES = r"/site-packages/|\.(?:dist|egg)-info/"
_PLAIN_PATH = r"(?:/[\w.@+-]+)+/[\w.@+-]{2,}"


class Seen(NamedTuple):
    """What one successful attempt did."""

    folder: str
    command: str | None
    report: StepReport
    journal: Mapping[str, set[str]]
    began_ns: int
    """By the file system's clock."""


class _Paths(NamedTuple):
    """Absolute paths, by how it is known that the step has to do with them."""

    named: set[str]
    read: set[str]
    touched: set[str]
    """Perhaps read, perhaps written, perhaps only looked for."""
    listed: set[str]
    spelled: list[str]
    """As the step's own text has them, which is published anyway."""


def observe(job: Job, site: Site, seen: Seen, toolchain: Toolchain, memo: Memo) -> Environment | None:
    started = sorted({*seen.report.started, *seen.journal.get("started", ())})
    commands = [*started, *filter(None, [seen.command])]
    scripts = {
        feed.entry.path: feed.location
        for feed in job.feeds
        if feed.location and feed.entry.path.lower().endswith(mentions.SCRIPTS)
    }
    called = _programs(started, seen.folder)
    programs = [_as_on_path(name, job) for name in called if os.path.basename(name) not in _HOUSEKEEPING]
    template = job.step.definition.template
    is_computed = template is None or parse(template).starts_command
    if is_computed and seen.command:
        programs += _programs([seen.command], seen.folder)
    tools = [tool for tool in map(toolchain.tool, programs) if tool]
    packages = toolchain.python_packages(seen.report.modules) if seen.report.modules else []
    if commands and (is_computed or scripts):
        declared = [tool.name for tool in job.environment.tools]
        own = "\n".join(filter(None, [*seen.report.started, seen.command]))
        more_tools, more_packages = toolchain.script_packages(declared + programs, own, scripts)
        tools, packages = [*tools, *more_tools], [*packages, *more_packages]

    paths = _paths(job, site, seen, started, scripts)
    paths.named.difference_update(called)
    if not (tools or packages or any(paths)):
        return None
    software = [*job.environment.tools, *tools]
    files = [
        f for f in _outside_files(job, site, seen, paths, commands, memo) if not _is_part_of(software, f)
    ]
    observed = Environment(
        tools=_beyond(job.environment.tools, (masked_tool(tool, site.project) for tool in tools)),
        packages=_beyond(job.environment.packages, packages),
        files=sorted(_recorded(files, site, paths.spelled), key=lambda file: file.name) if files else [],
    )
    return None if observed == Environment() else observed


def _programs(commands: Iterable[str], folder: str) -> list[str]:
    """Bar those in the step's own folder, which its inputs cover."""
    names = dict.fromkeys(name for command in commands for name in survey(command).programs)
    return [n for n in names if "/" not in n or (n.startswith("/") and not n.startswith(f"{folder}/"))]


def _as_on_path(program: str, job: Job) -> str:
    """Code often looks a program up before it starts it. Another machine has it in another place."""
    name = os.path.basename(program)
    return name if name != program and shutil.which(name, path=job.variables["PATH"]) == program else program


def _beyond(declared: list[T], found: Iterable[T]) -> list[T]:
    return sorted({repr(item): item for item in found if item not in declared}.values(), key=lambda x: x.name)


def _paths(job: Job, site: Site, seen: Seen, started: list[str], scripts: Mapping[str, str]) -> _Paths:
    variables = {name: job.variables[name] for name in job.step.definition.env if name in job.variables}
    texts = mentions.in_command(seen.command or "", variables)
    texts += [path for script in scripts.items() for path in mentions.in_script(*script, variables)]
    # In a step, the project's path leads to the snapshot; and one part alone, "/data", is likely a suffix.
    in_code = (path for path in job.notes.paths if not path.startswith(PROJECT) and path.rfind("/") > 0)
    spelled = [*texts, *(unmask(path, site.project) for path in in_code)]
    texts = [*spelled, *(path for command in started for path in mentions.in_command(command, variables))]
    texts += [value for value in variables.values() if value.startswith("/")]
    named = {path for text in texts if text.startswith("/") for path in mentions.meant_by(text)}
    # These may start at some other folder than the step's, so what they do not find says nothing.
    climbs = (f"{seen.folder}/{text}" for text in texts if not text.startswith("/"))
    named.update(path for text in climbs for path in mentions.meant_by(text) if os.path.exists(path))
    read, written, touched, listed = (
        seen.journal.get(sort, set()) for sort in ("read", "written", "touched", "listed")
    )
    named.update(path for text in listed if "*" in text for path in mentions.meant_by(text))  # R's Sys.glob
    read = {path for path in (*seen.report.read, *read) if not path.startswith(f"{seen.folder}/")} - written
    return _Paths(named, read, touched, {*seen.report.listed, *listed}, spelled)


def _outside_files(
    job: Job, site: Site, seen: Seen, paths: _Paths, commands: list[str], memo: Memo
) -> Iterator[NamedDigest]:
    for path in _worth_watching(job, site, paths):
        state = state_of(path, memo)
        if state is None or not is_recordable(path):
            continue
        if state.digest == ABSENT:
            if _is_missed(path, paths, site):
                yield NamedDigest(path, ABSENT)
        elif state.changed_ns < seen.began_ns:
            yield NamedDigest(path, state.digest)
        elif path in paths.read and not any(mentions.is_output_of(command, path) for command in commands):
            yield NamedDigest(path, UNKNOWABLE)  # changed under the step
        # What a command names, and was written while it ran, is its side effect and not its input.


def _is_part_of(tools: list[Tool], file: NamedDigest) -> bool:
    """An interpreter opens the script that a tool is. An installed one is not identified by its bytes."""
    parts: list[Tool | NamedDigest] = [*tools, *(helper for tool in tools for helper in tool.helpers)]
    namesakes = {part.sha256 for part in parts if os.path.basename(part.name) == os.path.basename(file.name)}
    return file.sha256 in namesakes or bool(namesakes and shutil.which(file.name))


def _recorded(files: Iterable[NamedDigest], site: Site, spelled: list[str]) -> Iterator[NamedDigest]:
    """Without what is private. A key file that a secret names is part of that secret."""
    mask, published = path_masker(site.project).text, "\n".join(spelled)
    # Masked where it is spelled out, a name would only keep colleagues from replaying with the file.
    names = Masker([], {name: token for token, name in own_names().items() if name not in published}, {})
    secrets = {
        os.path.normpath(value): f"<secret {name}>"
        for name in site.secrets
        if (value := os.environ.get(name))
    }
    hide = Masker([], {}, {value: token for value, token in secrets.items() if len(value) >= SHORTEST_SECRET})
    for file in files:
        if file.sha256 == ABSENT and any(value in file.name for value in secrets):
            continue
        if file.name in secrets and os.path.isfile(file.name):
            continue
        hidden = hide.text(file.name)  # once hidden, it cannot be found again
        yield NamedDigest(names.text(mask(hidden)), file.sha256 if hidden == file.name else UNKNOWABLE)


def _worth_watching(job: Job, site: Site, paths: _Paths) -> Iterator[str]:
    """Not the step's own files, the system's, or software that is identified as such."""
    own = (
        site.work,
        site.code.root,
        *(path for path, token in site.private if token in ("<store>", "<cache>")),
    )
    kept_by_libraries = (job.variables.get(name, "/") for name in ("XDG_CACHE_HOME", "JUPYTER_DATA_DIR"))
    folders = {sys.prefix, sys.base_prefix, *map(os.path.realpath, own), *kept_by_libraries} - {"/", "/usr"}
    elsewhere = (*_NOT_DATA, *(f"{folder}/" for folder in folders))
    search_path = (*sys.path[1:], *site.code.search_path, *job.variables.get("PYTHONPATH", "").split(":"))
    code = tuple(f"{folder}/" for folder in search_path if folder)
    conda = f"{job.variables.get('CONDA_PREFIX') or '/usr'}/"

    def is_data(path: str) -> bool:
        is_code = path.endswith((".py", ".pyc", ".so")) and (path.startswith(code) or "/__pycache__/" in path)
        if is_code or path in _SCRATCH or f"{path}/".startswith(elsewhere) or re.search(_PACKAGES, path):
            return False
        if path.startswith(conda) and path not in paths.named:
            return False
        return not f"{path}/".startswith(_SYSTEM) or (path in paths.named and not os.path.isdir(path))

    files = {path for path in paths.read | paths.touched if not os.path.isdir(path)}
    yield from filter(is_data, paths.named | files)
    for folder in filter(is_data, paths.listed - paths.named):
        if f"{folder}/" not in code and not _is_above(folder, site):
            yield f"{folder}/"


def _is_missed(path: str, paths: _Paths, site: Site) -> bool:
    """Whether an absent path may one day be there and matter. `/x/d` is sed's, unless there is an `/x`."""
    if path not in paths.named:
        return os.path.dirname(path) == site.project or not _is_above(os.path.dirname(path), site)
    return bool(re.fullmatch(_PLAIN_PATH, path)) or os.path.isdir("/".join(path.split("/")[:2]))


def _is_above(folder: str, site: Site) -> bool:
    """Libraries search these for a project's root. Their names are private, and their contents restless."""
    return any(f"{inner}/".startswith(f"{folder.rstrip('/')}/") for inner in (site.work, site.project))
