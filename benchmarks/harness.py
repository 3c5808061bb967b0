"""Times whole commands, and keeps each peer in an environment of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

BIN = Path(sys.executable).parent
EVIDENCE = str(BIN / "evidence")
PEERS = {
    "ligase": ["ligase-bio==0.1.0"],
    "doit": ["doit"],
    "snakemake": ["snakemake"],
    "dvc": ["dvc"],
    "archivers": ["bagit", "rocrate"],
}


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    """The peak resident memory of the largest process."""


class Row(NamedTuple):
    work: str
    ours: Cost
    beside: str = ""
    theirs: Cost | None = None
    target: float | None = None
    """How many times faster we mean to be. Below 1, how close we mean to come."""

    def __str__(self) -> str:
        cells = [self.work, f"{self.ours.seconds:.2f}", f"{self.ours.mebibytes:.0f}", self.beside, "", "", ""]
        if self.theirs:
            ratio = self.theirs.seconds / self.ours.seconds
            goal = (
                f"{self.target:.2g}x, {'met' if ratio >= self.target else '**missed**'}"
                if self.target
                else ""
            )
            cells[4:] = [f"{self.theirs.seconds:.2f}", f"{ratio:.2f}x", goal]
        return "| " + " | ".join(cells) + " |"


HEADING = "| Work | Ours, s | MiB | Beside | Theirs, s | Speed-up | Target |\n" + "| --- " * 7 + "|"


@dataclass(frozen=True)
class Setting:
    root: Path
    repeats: int

    def folder(self, name: str) -> Path:
        """A new, empty one."""
        path = self.root / "work" / name
        if path.exists():
            discard(path)
        path.mkdir(parents=True)
        return path

    def clear(self) -> None:
        if (work := self.root / "work").exists():
            discard(work)

    def program(self, peer: str, name: str = "") -> str:
        home = self.root / "peers" / peer
        if not (home / "installed").exists():
            subprocess.run([BIN / "uv", "venv", "-q", "--clear", "-p", sys.executable, home], check=True)
            install = [BIN / "uv", "pip", "install", "-q", "--compile-bytecode", "-p", home, *PEERS[peer]]
            subprocess.run(install, check=True)
            (home / "installed").touch()
        return str(home / "bin" / (name or peer))

    def side_by_side(self, trials: Mapping[str, Callable[[], Cost]], repeats: int = 1) -> dict[str, Cost]:
        """Take turns, so that a drift in the machine's speed falls on all alike."""
        rounds = [{name: trial() for name, trial in trials.items()} for _ in range(self.repeats * repeats)]
        return {name: typical(costs[name] for costs in rounds) for name in trials}


def discard(folder: Path) -> None:
    """For a few seconds after a mass deletion, ext4 is slow to create files. Let nobody pay for that."""
    entries = [*folder.glob(".evidence/*/*"), *folder.glob("*/.evidence/*/*")]
    with ThreadPoolExecutor(16) as pool:  # removing a folder mostly waits for the disk
        list(pool.map(partial(shutil.rmtree, ignore_errors=True), entries))
    shutil.rmtree(folder)
    os.sync()
    time.sleep(7)


def warm(folder: Path) -> None:
    """Bring its files into memory. Some machines page out whatever has lain unread for a minute."""
    measure("find . -type f -print0 | xargs -0 -P8 cat > /dev/null", folder)


def typical(costs: Iterable[Cost]) -> Cost:
    seconds, mebibytes = zip(*costs, strict=True)
    return Cost(median(seconds), max(mebibytes))


# A child starts with its parent's peak memory on record, so a small process does the starting and timing.
_TIMER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = time.perf_counter() - began, usage.ru_maxrss, os.waitstatus_to_exitcode(status)
os.write(int(sys.argv[1]), b"%f %d %d" % figures)
"""


def measure(command: Iterable[object] | str, folder: Path, exit_code: int = 0) -> Cost:
    """Earlier writes are flushed first, so that no tool pays for another's."""
    words = (
        ["bash", "-euo", "pipefail", "-c", command] if isinstance(command, str) else list(map(str, command))
    )
    os.sync()
    time.sleep(0.05)
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as figures:
        subprocess.run(
            [sys.executable, "-S", "-c", _TIMER, str(figures.fileno()), *words],
            cwd=folder,
            env={**os.environ, "DVC_NO_ANALYTICS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[figures.fileno()],
            check=True,
        )
        seconds, kibibytes, status = map(float, os.pread(figures.fileno(), 100, 0).split())
        if status != exit_code:
            log.seek(0)
            raise SystemExit(f"{words} exited {status:.0f}:\n{log.read().decode(errors='replace')[-3000:]}")
    return Cost(seconds, kibibytes / 1024)


def require(condition: object, what: str) -> None:
    if not condition:
        raise SystemExit(f"wrong result: {what}")
