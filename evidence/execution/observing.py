"""Dependencies that show only when a step runs, and the test of whether they still hold.

A key is made before the step runs, so it cannot cover a program whose name is computed, a package that a
library imports late, or a file read by its absolute path. These are recorded in the trace instead.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from evidence.execution.job import Job, Site
from evidence.loading.messages import StepReport
from evidence.privacy import PROJECT, path_masker, unmask
from evidence.records.canonical import Digest, digest_of, fingerprint_json
from evidence.records.environment import Environment, NamedDigest, Package, Tool
from evidence.shell.commands import survey
from evidence.shell.template import parse
from evidence.store.memo import Memo, stamp_of
from evidence.store.trees import companions_of, walk_tree
from evidence.toolchain.toolchain import Toolchain
from evidence.toolchain.wrappers import ShellScript

T = TypeVar("T", Tool, Package)

_NOT_DATA = ("/dev/", "/proc/", "/sys/", "/run/user/", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")
_SYSTEM = ("/etc/", "/lib/", "/lib64/", "/usr/", "/var/cache/", "/var/lib/")
"""Libraries read fonts and time zones here all the time. Only a file that the step itself names counts."""
_SCRATCH = ("/", "/tmp", "/var/tmp", "/scratch")
_SCRIPTS = (".py", ".r", ".rmd", ".qmd", ".sh", ".ipynb", ".mk", "makefile")
_MIGHT_HOLD_PATH = re.compile(r"(?<![\w.}])/(?!dev/)\w")
_QUOTED_PATH = re.compile(rb"""["'](/[\w.-]+/[^"'\\\n\0]{1,250})\\?["']""")
_LARGEST_SCRIPT = 32 << 20
_LARGEST_OUTSIDE_FOLDER = 20_000
_UNKNOWABLE = digest_of(b"")[::-1]
"""Matches no file, so that the node is never reused."""


class Seen(NamedTuple):
    """What one successful attempt did."""

    command: str | None
    report: StepReport
    began_ns: int
    """By the file system's clock."""


def observe(job: Job, site: Site, seen: Seen, toolchain: Toolchain, memo: Memo) -> Environment | None:
    template = job.step.definition.template
    commands = [*seen.report.started, *filter(None, [seen.command])]
    computed = commands if template is None or parse(template).starts_command else []
    declared = [tool.name for tool in job.environment.tools]
    programs = list(dict.fromkeys(name for command in computed for name in survey(command).programs))
    tools = [toolchain.tool(name) for name in programs if "/" not in name or name.startswith("/")]
    packages = toolchain.python_packages(seen.report.modules) if seen.report.modules else []
    scripts = {
        f.entry.path: f.location for f in job.feeds if f.location and f.entry.path.lower().endswith(_SCRIPTS)
    }
    if commands and (computed or scripts):
        more_tools, more_packages = toolchain.script_packages(
            declared + programs, "\n".join(commands), scripts
        )
        tools, packages = [*tools, *more_tools], [*packages, *more_packages]

    variables = {name: job.variables[name] for name in job.step.definition.env if name in job.variables}
    named = [path for command in commands for path in _named_paths(command, variables)]
    # In a step, the project's path leads to the snapshot; and one part alone, "/data", is likely a suffix.
    spelled = (path for path in job.notes.paths if not path.startswith(PROJECT) and path.rfind("/") > 0)
    named += [unmask(path, site.project) for path in spelled]
    named += [path for location in scripts.values() for path in _quoted_paths(location)]
    named += variables.values()
    if not (tools or packages or named or seen.report.read):
        return None
    mask = path_masker(site.project).text
    files = _outside_files(job, site, seen, named, memo)
    observed = Environment(
        tools=_beyond(job.environment.tools, (masked_tool(tool, site.project) for tool in tools if tool)),
        packages=_beyond(job.environment.packages, packages),
        files=sorted((NamedDigest(mask(path), digest) for path, digest in files), key=lambda file: file.name),
    )
    return None if observed == Environment() else observed


def _named_paths(command: str, variables: dict[str, str]) -> list[str]:
    """`$DATA/x` counts by itself, since its folder does not if the step also writes there."""
    paths = survey(command).paths if _MIGHT_HOLD_PATH.search(command) else []
    if "$" in command and (paths or variables):
        return paths + ShellScript(command, variables).paths(".")
    return paths


def _quoted_paths(script: str) -> list[str]:
    """The absolute paths that a staged script spells out. One part alone, `"/data"`, is likely a suffix."""
    with open(script, "rb") as file:
        code = [line for line in file.readlines(_LARGEST_SCRIPT) if not line.lstrip(b' \t"').startswith(b"#")]
    return list(map(os.fsdecode, _QUOTED_PATH.findall(b"".join(code))))


def masked_tool(tool: Tool, project: str) -> Tool:
    """A tool that is called by its absolute path is recorded without the private part of it."""
    name = path_masker(project).text(tool.name) if tool.name.startswith("/") else tool.name
    return Tool(name, tool.version, tool.sha256, tool.libraries, tool.helpers)


def _beyond(declared: list[T], found: Iterable[T]) -> list[T]:
    return sorted({repr(item): item for item in found if item not in declared}.values(), key=lambda x: x.name)


def _outside_files(
    job: Job, site: Site, seen: Seen, named: list[str], memo: Memo
) -> Iterator[tuple[str, Digest]]:
    installed = (sys.prefix, sys.base_prefix, job.variables["XDG_CACHE_HOME"], site.work, site.code.root)
    search_path = (*sys.path[1:], *site.code.search_path)
    elsewhere = (*_NOT_DATA, *(f"{folder}/" for folder in installed if folder not in ("/", "/usr")))
    code = tuple(f"{folder}/" for folder in search_path if folder)
    read = {path for path in seen.report.read if os.path.isfile(path)}
    meant = {found for name in named if name.startswith("/") for found in _meant_by(name)}
    for path in sorted(read | meant):
        is_code = path.endswith((".py", ".pyc", ".so")) and (path.startswith(code) or "/__pycache__/" in path)
        if path in _SCRATCH or f"{path}/".startswith(elsewhere) or is_code or "/site-packages/" in path:
            continue
        if f"{path}/".startswith(_SYSTEM) and not (path in meant and os.path.isfile(path)):
            continue
        state = _state(path, memo)
        if state and state[1] < seen.began_ns:
            yield path, state[0]
        elif path in read:
            yield path, _UNKNOWABLE  # changed under the step
        # What a command names, and was written while it ran, is its side effect and not its input.


def _meant_by(path: str) -> list[str]:
    """A pattern stands for its folder. A path also stands for its companions, as an index's prefix does."""
    if pattern := re.search(r"[^/]*[*?\[{]", path):
        return [os.path.normpath(path[: pattern.start()])]
    path = os.path.normpath(path)
    if path in _SCRATCH:
        return []
    with suppress(OSError, ValueError):
        return [path, *(path + suffix for suffix in companions_of(path))]
    return [path]


def _state(path: str, memo: Memo) -> tuple[Digest, int] | None:
    """A digest that moves whenever the file or folder does, and when that last was."""
    try:
        status = os.stat(path)
        if os.path.isfile(path):
            return memo.digest(path, status), status.st_ctime_ns
        if not os.path.isdir(path):
            return None
        # A folder may be any size, so its files' stamps stand in for their bytes.
        stamps, changed = [], status.st_ctime_ns
        for member, status in walk_tree(path):
            stamps.append([member, repr(stamp_of(status))])
            changed = max(changed, status.st_ctime_ns)
            if len(stamps) > _LARGEST_OUTSIDE_FOLDER:
                return _UNKNOWABLE, changed
        return fingerprint_json("evidence/outside-folder/1", stamps), changed
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        return _UNKNOWABLE, 0


def observe_again(
    observed: Environment, programs: list[str], project: str, toolchain: Toolchain, memo: Memo
) -> Environment:
    """The same things as they are now. The step's `programs` say whose packages are meant."""
    tools = (toolchain.tool(unmask(tool.name, project)) for tool in observed.tools)
    programs = [*programs, *(unmask(tool.name, project) for tool in observed.tools)]
    packages = []
    for package in observed.packages:
        mine, theirs = (toolchain.package(package.ecosystem, package.name, each) for each in ([], programs))
        packages.append(mine if mine == package else theirs)
    states = ((file.name, _state(unmask(file.name, project), memo)) for file in observed.files)
    return Environment(
        tools=[masked_tool(tool, project) for tool in tools if tool],
        packages=[package for package in packages if package],
        files=[NamedDigest(name, state[0]) for name, state in states if state and state[0] != _UNKNOWABLE],
    )
