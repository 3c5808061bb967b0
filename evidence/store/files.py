"""The file operations that everything else writes through: atomic, and durable where it counts."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_BINARY = getattr(os, "O_BINARY", 0)
READ_WITHOUT_WAITING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | _BINARY
"""To open a named pipe would otherwise wait for a writer."""
_FIRST_READ = 1 << 14


def unique_name() -> str:
    return os.urandom(8).hex()


def read_if_present(path: str) -> bytes | None:
    """A whole file, with the fewest system calls: a large run reads tens of thousands of small ones."""
    try:
        descriptor = os.open(path, READ_WITHOUT_WAITING)
        try:
            data = os.read(descriptor, _FIRST_READ)
            if len(data) < _FIRST_READ:
                return data
            with open(descriptor, "rb", closefd=False) as file:
                file.seek(0)
                return file.read()
        finally:
            os.close(descriptor)
    except ABSENT:
        return None


def write_new(path: str, data: bytes, mode: int = 0o666) -> None:
    """Create a file that nothing points at yet."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
    try:
        write_all(descriptor, data)
    finally:
        os.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])


def temporary_name() -> str:
    return f".tmp-{unique_name()}"


def is_temporary(name: str) -> bool:
    return bool(re.fullmatch(r"\.tmp-[0-9a-f]{16}", name))


@contextmanager
def temporary_sibling(path: str) -> Iterator[str]:
    """An unused name beside `path`. Whatever still has that name afterwards is removed."""
    temporary = os.path.join(os.path.dirname(path), temporary_name())
    try:
        yield temporary
    finally:
        with suppress(OSError):
            remove(temporary)


def write_atomically(path: str, data: bytes, *, durably: bool = False) -> None:
    """Readers see the old file or the new one. `durably` is for commit points: it outlasts a power cut."""
    with temporary_sibling(path) as temporary:
        write_new(temporary, data)
        if durably:
            sync(temporary)
        os.replace(temporary, path)
    if durably:
        sync(os.path.dirname(path) or ".")


@contextmanager
def descriptor_of(path: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """Unlike `open`, this also takes a folder."""
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync(path: str) -> None:
    """Flush one file, or one folder's names, to the disk."""
    if sys.platform != "win32":
        with descriptor_of(path) as descriptor:
            os.fsync(descriptor)


def drop_from_memory(path: str) -> None:
    """Tell the system that it need not cache what is on the disk of this file."""
    if sys.platform == "linux":
        with suppress(OSError), descriptor_of(path) as descriptor:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def sync_file_system(path: str) -> None:
    """Flush everything written to the file system that holds `path`: far cheaper than a sync per file."""
    if sys.platform == "linux":
        import ctypes

        with descriptor_of(path) as descriptor:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
    elif sys.platform != "win32":
        os.sync()


def remove(path: str) -> None:
    """Remove a file, link or tree if it is there, even one that a step made read-only."""
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
        try:
            os.rmdir(path)
        except OSError:
            _remove_tree(path)


def _remove_tree(path: str) -> None:
    from shutil import rmtree  # slow to import, and a run of hits removes no tree

    try:
        rmtree(path)
    except PermissionError:
        _unlock(path)
        rmtree(path)


def _unlock(folder: str) -> None:
    os.chmod(folder, 0o700)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _unlock(entry.path)


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except ABSENT:
        return []


def place(temporary: str, path: str) -> None:
    """Rename into a folder that may not exist yet."""
    try:
        os.replace(temporary, path)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.replace(temporary, path)


def publish_folder(path: str, files: Mapping[str, bytes], scratch: str, *, replace: bool) -> None:
    """Make a folder appear whole. Unless told to replace it, one that is there already stays."""
    temporary = f"{scratch}/{unique_name()}"
    os.mkdir(temporary)
    for name, data in files.items():
        if "/" in name:
            os.mkdir(f"{temporary}/{os.path.dirname(name)}")
        write_new(f"{temporary}/{name}", data)
    while True:
        try:
            place(temporary, path)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise
            if not os.path.isdir(os.path.dirname(path)):
                raise
        if not replace:
            remove(temporary)
            return
        retire(path, scratch)


def retire(path: str, scratch: str) -> None:
    """Make a folder vanish whole, then free its space."""
    aside = f"{scratch}/{unique_name()}"
    with suppress(FileNotFoundError):
        os.replace(path, aside)
    remove(aside)


def size_of(path: str) -> int:
    """The bytes in a file or tree, links not followed."""
    try:
        status = os.lstat(path)
    except ABSENT:
        return 0
    if not stat.S_ISDIR(status.st_mode):
        return status.st_size
    return sum(size_of(f"{path}/{name}") for name in names_in(path))
