"""What a step was seen to depend on, as it is now: the test of whether an entry may still be reused."""

import errno
import os
import stat
from typing import NamedTuple

from msgspec.structs import replace

from evidence.privacy import path_masker, private_names, unmask
from evidence.records.canonical import Digest, digest_of, fingerprint_json
from evidence.records.environment import ABSENT, Environment, NamedDigest, Tool
from evidence.records.names import IGNORED
from evidence.store.memo import Memo, stamp_of
from evidence.store.trees import walk_tree
from evidence.toolchain.toolchain import Toolchain

UNKNOWABLE = digest_of(b"")[::-1]
"""Matches no file, so that the node is never reused."""

_LARGEST_OUTSIDE_FOLDER = 20_000


class State(NamedTuple):
    digest: Digest
    """Moves whenever the file or folder does."""
    changed_ns: int = 0


def observe_again(
    observed: Environment, programs: list[str], project: str, toolchain: Toolchain, memo: Memo
) -> Environment:
    """The same things as they are now. The step's `programs` say whose packages are meant."""
    names = [unmask(tool.name, project) for tool in observed.tools]
    packages = []
    for package in observed.packages:
        mine = toolchain.package(package.ecosystem, package.name)
        if mine != package:
            mine = toolchain.package(package.ecosystem, package.name, [*programs, *names])
        packages.append(mine)
    files = []
    for file in observed.files:
        state = state_of(located(file.name, project), memo)
        is_gone = state is None or (state.digest == ABSENT != file.sha256)
        if state and not is_gone and state.digest != UNKNOWABLE:
            files.append(NamedDigest(file.name, state.digest))
    return Environment(
        tools=[masked_tool(tool, project) for tool in map(toolchain.tool, names) if tool],
        packages=[package for package in packages if package],
        files=files,
    )


def own_names() -> dict[str, str]:
    """What `<user>` and `<host>` stand for in the name of an outside file."""
    return {token: name for name, token in private_names().items()}


def located(name: str, project: str) -> str:
    """Where the outside file that is recorded under this name is, here."""
    if "<user>" in name or "<host>" in name:
        for token, own in own_names().items():
            name = name.replace(token, own)
    return unmask(name, project)


def masked_tool(tool: Tool, project: str) -> Tool:
    """A tool that is called by its absolute path is recorded without the private part of it."""
    return replace(tool, name=path_masker(project).text(tool.name)) if tool.name.startswith("/") else tool


def state_of(path: str, memo: Memo) -> State | None:
    """With a slash at its end, a path means the names in a folder. None for a device, or for no path."""
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return State(memo.digest(path, status), status.st_ctime_ns)
        if not stat.S_ISDIR(status.st_mode):
            return None
        if path.endswith("/"):
            names = "\0".join(sorted(set(os.listdir(path)) - IGNORED))
            return State(digest_of(os.fsencode(names)), status.st_ctime_ns)
        return _state_of_folder(path, status.st_ctime_ns)
    except (FileNotFoundError, NotADirectoryError):
        return State(ABSENT)
    except OSError as error:
        return None if error.errno == errno.ENAMETOOLONG else State(UNKNOWABLE)
    except ValueError:
        return State(UNKNOWABLE)


def _state_of_folder(path: str, changed_ns: int) -> State:
    """A folder may be any size, so its files' stamps stand in for their bytes."""
    stamps = []
    for member, status in walk_tree(path):
        stamps.append([member, repr(stamp_of(status))])
        changed_ns = max(changed_ns, status.st_ctime_ns)
        if len(stamps) > _LARGEST_OUTSIDE_FOLDER:
            return State(UNKNOWABLE, changed_ns)
    return State(fingerprint_json("evidence/outside-folder/1", stamps), changed_ns)
