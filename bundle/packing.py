"""Writing members into a container. The result appears whole and durable, or not at all."""

import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bundle.members import Member
from bundle.tar_writer import write_tar
from evidence.errors import UsageError
from evidence.store import files
from verify.bundles import layout

_FLUSH_SECONDS = 0.2
_ARCHIVES = (".tar.zst", ".zip")
_OTHER_ARCHIVES = (".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".tzst", ".7z", ".rar", ".json")


def check_destination(path: str, *, force: bool) -> None:
    """Refuse before any work is done."""
    name = os.path.abspath(path).lower()
    if name.endswith(_OTHER_ARCHIVES) and not name.endswith(_ARCHIVES):
        raise UsageError(
            f"{path} names a format that bundles do not come in",
            "end the name in .tar.zst or .zip, or give a plain name for a folder",
        )
    if not os.path.lexists(path) or (not name.endswith(_ARCHIVES) and _is_spare_folder(path)):
        return
    if not (os.path.isfile(path) if name.endswith(_ARCHIVES) else _is_unpacked_bundle(path)):
        raise UsageError(f"{path} already exists, and is not a bundle", "choose another name")
    if not force:
        raise UsageError(f"{path} already exists", "choose another name, or add --force to replace it")


def _is_spare_folder(path: str) -> bool:
    """Empty, and neither a link nor a folder that cannot be swapped for another."""
    is_fixed = (
        os.path.islink(path.rstrip("/")) or os.path.ismount(path) or os.path.abspath(path) == os.getcwd()
    )
    return os.path.isdir(path) and not is_fixed and not os.listdir(path)


def _is_unpacked_bundle(path: str) -> bool:
    contents = files.read_if_present(f"{path}/{layout.CONTENTS}") or b""
    return any(version.encode() in contents for version in (layout.VERSION, layout.DIAGNOSTICS_VERSION))


def pack(path: str, top: str, members: Iterable[Member], *, force: bool) -> int:
    """The name chooses the container. An archive's top folder is called `top`. Gives the bytes written."""
    path = os.path.abspath(path)
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    with files.temporary_sibling(path) as unfinished:
        size = _write(unfinished, os.path.basename(path).lower(), top, members)
        check_destination(path, force=force)  # packing can take hours
        if os.path.isdir(path):
            _swap_folder(unfinished, path)
        else:
            os.replace(unfinished, path)
    files.sync(folder)
    return size


def _swap_folder(new: str, path: str) -> None:
    """The old folder is removed only once the new one has its name for good."""
    aside = f"{path}.replaced-{files.unique_name()}"
    os.rename(path, aside)
    try:
        os.rename(new, path)
    except OSError:
        os.rename(aside, path)
        raise
    files.sync(os.path.dirname(path))
    files.remove(aside)


def _write(path: str, name: str, top: str, members: Iterable[Member]) -> int:
    if not name.endswith(_ARCHIVES):
        return write_folder(path, members)
    with open(path, "xb") as file, _flushed_meanwhile(path):
        if name.endswith(".zip"):
            from bundle.zip_writer import write_zip  # zipfile is slow to load

            write_zip(file, top, members)
        else:
            write_tar(file, top, members)
    files.sync(path)
    return os.path.getsize(path)


@contextmanager
def _flushed_meanwhile(path: str) -> Iterator[None]:
    """Let the disk work while the cores compress, so that the last sync has little left to wait for.

    What is written then gives up its memory to what follows, which is quicker than to be given more.
    """
    done = threading.Event()

    def flush() -> None:
        while not done.wait(_FLUSH_SECONDS):
            files.sync(path)
            files.drop_from_memory(path)

    with ThreadPoolExecutor(1) as pool:
        flushing = pool.submit(flush)
        try:
            yield
        finally:
            done.set()
        flushing.result()  # the system reports a failed write only once


def write_folder(path: str, members: Iterable[Member]) -> int:
    os.mkdir(path)
    made, size = {""}, 0
    for member in members:
        if (parent := os.path.dirname(member.name)) not in made:
            os.makedirs(f"{path}/{parent}", exist_ok=True)
            made.add(parent)
        with open(f"{path}/{member.name}", "xb", opener=_executable if member.executable else None) as file:
            file.writelines(member.chunks)
        size += member.size
    files.sync_file_system(path)
    return size


def _executable(path: str, flags: int) -> int:
    return os.open(path, flags, 0o777)
