"""A run's code, inputs and results, written out as a project that can be edited and run."""

import os
import re

from bundle.contents import payload_chunks
from bundle.members import Member
from bundle.packing import write_folder
from bundle.placement import is_portable
from evidence.errors import UsageError
from evidence.reading.payloads import payloads
from evidence.reading.run import Run
from evidence.records.canonical import Record
from evidence.records.names import OUTSIDE
from evidence.records.node import Entry
from evidence.store import files

OUTSIDE_FOLDER = "outside"

_TRUSTED_FOLDER = re.compile(r"(?:^|/)\.(?:git|evidence)(?:/|$)", re.IGNORECASE)
"""Programs act on what they find in these: a stranger must not get to plant hooks or cache entries."""


class Checkout(Record, frozen=True):
    path: str
    pipeline: str
    files: int
    outside: list[str]
    """Sources that lay outside the author's project; they are now in `outside/`."""
    absent: list[str]
    """Code and sources that the bundle does not carry."""
    withheld: list[str]
    """Paths that it would not be safe to write, or that another file has taken."""


def _staging(run: Run, folder: str) -> str:
    """Made first and removed last, so it marks a checkout of this run that was cut short."""
    return f"{folder}/.unfinished-checkout-{run.digest[:32]}"


def claim(run: Run, folder: str) -> None:
    """Take a new or empty folder, or one where an earlier checkout of this run did not finish."""
    is_taken = os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder))
    if is_taken and not os.path.isdir(_staging(run, folder)):
        raise UsageError(f"{folder} exists and is not an empty folder", "give --checkout a new folder")
    os.makedirs(_staging(run, folder), exist_ok=True)


def check_out(run: Run, folder: str) -> Checkout:
    """`folder` must have been claimed. What an earlier attempt put there is whole, and stays."""
    named = payloads(run)
    results = run.results if run.has_nodes else []
    entries: dict[str, Entry] = {}
    absent, withheld = [], []
    for entry in sorted((*run.sources, *results), key=lambda entry: entry.path.startswith(OUTSIDE)):
        path = re.sub(f"^{OUTSIDE}/", f"{OUTSIDE_FOLDER}/", entry.path)
        if _TRUSTED_FOLDER.search(path) or (os.name == "nt" and not is_portable(path)):
            withheld.append(entry.path)
        elif not entry.sha256 or (entry.sha256 in named and named[entry.sha256].absence is None):
            if entries.setdefault(path, entry).sha256 != entry.sha256:
                withheld.append(entry.path)
        elif entry.node_id is None:
            absent.append(entry.path)
    members = [
        Member(path, entry.size, payload_chunks(run.reader, entry), entry.executable)
        for path, entry in entries.items()
        if entry.sha256
    ]
    with files.temporary_sibling(f"{_staging(run, folder)}/") as staged:
        write_folder(staged, members)
        for path in entries.keys() - {member.name for member in members}:
            os.makedirs(f"{staged}/{path}", exist_ok=True)
        for name in os.listdir(staged):
            if not os.path.lexists(f"{folder}/{name}"):
                os.rename(f"{staged}/{name}", f"{folder}/{name}")
    files.sync_file_system(folder)
    files.remove(_staging(run, folder))
    outside = [path for path, entry in entries.items() if path != entry.path and entry.role != "member"]
    return Checkout(folder, run.notes.file, len(members), outside, list(dict.fromkeys(absent)), withheld)
