"""The code in a notebook, and the kernel that runs it."""

import os
import re
from typing import NamedTuple

import msgspec

from evidence.toolchain.probe import Probe

_SHELL_ESCAPE = re.compile(r"^[ \t]*+(?:\w++ ?= ?)?!(.*)", re.M)
_SHELL_CELL = re.compile(r"%%(?:bash|sh)\b.*\n")


class _Cell(msgspec.Struct):
    cell_type: str = ""
    source: str | list[str] = ""


class _KernelName(msgspec.Struct):
    name: str = "python3"


class _Metadata(msgspec.Struct):
    kernelspec: _KernelName = msgspec.field(default_factory=_KernelName)


class _File(msgspec.Struct):
    cells: list[_Cell] = []
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class _Kernel(msgspec.Struct):
    argv: list[str] = []


class Notebook(NamedTuple):
    kernel: str
    code: str
    shell_commands: list[str]


def read_notebook(text: str) -> Notebook | None:
    """None if Jupyter could not run it either."""
    try:
        file = msgspec.json.decode(text, type=_File)
    except (msgspec.DecodeError, RecursionError):
        return None
    cells = ["".join(cell.source) for cell in file.cells if cell.cell_type == "code"]
    code = "\n".join(cells)
    shell_cells = [cell[magic.end() :] for cell in cells if (magic := _SHELL_CELL.match(cell))]
    return Notebook(file.metadata.kernelspec.name, code, shell_cells + _SHELL_ESCAPE.findall(code))


def kernel_commands(probe: Probe, name: str, python: str) -> list[list[str]]:
    """How the Jupyter of this interpreter may start a kernel. Its settings decide which has priority."""
    folders = [
        *probe.folders("JUPYTER_PATH"),
        *probe.folders("JUPYTER_DATA_DIR"),
        f"{os.path.dirname(os.path.dirname(python))}/share/jupyter",
        f"{probe.home}/.local/share/jupyter",
        f"{probe.home}/Library/Jupyter",
        "/usr/local/share/jupyter",
        "/usr/share/jupyter",
    ]
    commands = []
    for folder in folders:
        try:
            words = msgspec.json.decode(
                probe.text(f"{folder}/kernels/{name.lower()}/kernel.json"), type=_Kernel
            ).argv
        except msgspec.DecodeError:
            continue
        if words:  # Jupyter reads a bare "python" as its own interpreter
            commands.append([python if re.fullmatch(r"python[0-9.]*", words[0]) else words[0], *words[1:]])
    return commands or [[python, "-m", "ipykernel_launcher"]]
