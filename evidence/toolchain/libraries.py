"""The shared libraries that a program links directly, found as the loader would, without running it."""

import os
import re
import struct
from collections.abc import Iterator

from evidence.records.environment import NamedDigest
from evidence.toolchain.probe import Probe

_RUNTIME = re.compile(
    r"(?:ld-.*|ld64|lib(?:c|m|mvec|dl|rt|pthread|util|resolv|gcc_s|stdc\+\+|c\+\+|c\+\+abi|c\.musl-\w+))\.so.*"
)
_ORIGIN = re.compile(r"\$(?:ORIGIN\b|\{ORIGIN\})")
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER = struct.Struct("=20xI24x")
_CACHE_ENTRY = struct.Struct("=4xII12x")
_DEFAULT_FOLDERS = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"]


def linked_libraries(probe: Probe, program: str) -> list[NamedDigest]:
    """Bar the C and C++ runtime. Only ELF files are read, so on macOS there are none."""
    if not (architecture := _architecture(probe, program)):
        return []
    needed, rpath, runpath = _dynamic_section(program)
    origin = os.path.dirname(os.path.realpath(program))
    own_folders = [_ORIGIN.sub(lambda _: origin, folder) for folder in runpath or rpath]
    from_variable = probe.folders("LD_LIBRARY_PATH")
    folders = from_variable + own_folders if runpath else own_folders + from_variable
    found = []
    for name in needed:
        if _RUNTIME.fullmatch(name):
            continue
        fitting = (
            path for path in _candidates(probe, name, folders) if _architecture(probe, path) == architecture
        )
        if path := next(fitting, None):
            found.append(NamedDigest(os.path.basename(name), probe.digest(path)))
    return found


def _architecture(probe: Probe, path: str) -> bytes:
    """An ELF file's word size, byte order and processor. The loader passes over a library that differs."""
    header = probe.read(path, 20)
    return header[4:6] + header[18:] if header.startswith(b"\x7fELF") else b""


def _dynamic_section(program: str) -> tuple[list[str], list[str], list[str]]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    values: dict[str, list[str]] = {"needed": [], "rpath": [], "runpath": []}
    try:
        with open(program, "rb") as file:
            for segment in ELFFile(file).iter_segments("PT_DYNAMIC"):
                assert isinstance(segment, DynamicSegment)
                for tag in segment.iter_tags():
                    for field, found in values.items():
                        if text := getattr(tag, field, ""):
                            found += text.split(":")
    except (ELFError, ValueError, OverflowError, OSError):
        pass  # the loader will refuse it too, and its digest still identifies it
    return values["needed"], values["rpath"], values["runpath"]


def _candidates(probe: Probe, name: str, folders: list[str]) -> Iterator[str]:
    if "/" in name:
        yield from filter(os.path.isabs, [name])
        return
    yield from (f"{folder}/{name}" for folder in folders if os.path.isabs(folder))
    yield from _cached_paths(probe.read("/etc/ld.so.cache"), os.fsencode(name))
    yield from (f"{folder}/{name}" for folder in _DEFAULT_FOLDERS)


def _cached_paths(cache: bytes, name: bytes) -> Iterator[str]:
    """Where glibc's cache has this library, best first. An older table may precede the one that is read."""
    _, magic, rest = cache.partition(_CACHE_MAGIC)
    table = magic + rest
    if len(table) < _CACHE_HEADER.size:
        return
    (count,) = _CACHE_HEADER.unpack_from(table)
    count = min(count, (len(table) - _CACHE_HEADER.size) // _CACHE_ENTRY.size)
    for name_at, path_at in _CACHE_ENTRY.iter_unpack(
        table[_CACHE_HEADER.size :][: count * _CACHE_ENTRY.size]
    ):
        if table.startswith(name + b"\0", name_at):
            yield os.fsdecode(table[path_at : table.find(b"\0", path_at)])
