"""The folder through which a submitter and its workers talk. It needs nothing but atomic rename.

    waiting/<queue>/<ticket>   a job that any worker of that queue may take
    taken/<ticket>@<worker>    the same file, renamed by the one worker that won it
    done/<ticket>              its result
    left/<worker>              this worker will take no more

News is found by listing a folder, never by asking for a name: NFS remembers that a name was absent.
"""

import os
from contextlib import suppress

import msgspec

from evidence.execution.job import Job, Outcome
from evidence.records.canonical import Record
from evidence.records.environment import Environment
from evidence.store.files import names_in, read_if_present, remove, write_atomically, write_new


class Expected(Record, frozen=True):
    environment: Environment
    """The tools and packages that a worker must find."""
    variables: dict[str, str]
    """To look with. Not the step's own: those may come from a stranger's records."""


class Ticket(Record, frozen=True):
    job: Job
    """Without the values of those declared variables that hold something private."""
    expected: Expected


class Result(Record, frozen=True):
    outcome: Outcome
    was_killed: bool = False
    """SLURM may know why, once the worker's job has ended."""


class Spool:
    def __init__(self, root: str) -> None:
        self.root = root

    def create(self) -> None:
        os.mkdir(self.root, 0o700)
        for name in ("waiting", "taken", "done", "left", "jobs"):
            os.mkdir(f"{self.root}/{name}")

    # The submitter's side.

    def open_queue(self, queue: str) -> None:
        os.mkdir(f"{self.root}/waiting/{queue}")

    def offer(self, queue: str, name: str, ticket: Ticket) -> None:
        write_atomically(f"{self.root}/waiting/{queue}/{name}", msgspec.msgpack.encode(ticket))

    def revoke(self, queue: str, name: str) -> bool:
        """False if a worker was quicker."""
        try:
            os.unlink(f"{self.root}/waiting/{queue}/{name}")
        except FileNotFoundError:
            return False
        return True

    def takers(self) -> dict[str, str]:
        """The worker that has each ticket."""
        return {name: worker for name, _, worker in (n.partition("@") for n in self._names("taken"))}

    def finished(self) -> list[str]:
        return self._names("done")

    def departures(self) -> list[str]:
        """The workers that have left since this was last asked."""
        for worker in (workers := self._names("left")):
            os.unlink(f"{self.root}/left/{worker}")
        return workers

    def result(self, name: str) -> Result | None:
        """None until all of it is visible."""
        with suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(read_if_present(f"{self.root}/done/{name}") or b"", type=Result)
        return None

    def discard(self, name: str, worker: str) -> None:
        remove(f"{self.root}/taken/{name}@{worker}")
        remove(f"{self.root}/done/{name}")

    def close_queues(self) -> None:
        with suppress(FileNotFoundError):
            os.rename(f"{self.root}/waiting", f"{self.root}/closed")

    # A worker's side.

    def offers(self, queue: str) -> list[str] | None:
        """Oldest first; None once the queue is closed."""
        try:
            return sorted(name for name in os.listdir(f"{self.root}/waiting/{queue}") if name[0] != ".")
        except OSError:
            return None

    def take(self, queue: str, name: str, worker: str) -> Ticket | None:
        mine = f"{self.root}/taken/{name}@{worker}"
        with suppress(OSError):  # over NFS, a rename that worked may yet report that it did not
            os.rename(f"{self.root}/waiting/{queue}/{name}", mine)
        data = read_if_present(mine)
        return None if data is None else msgspec.msgpack.decode(data, type=Ticket)

    def report(self, name: str, result: Result) -> None:
        with suppress(FileNotFoundError):
            write_atomically(f"{self.root}/done/{name}", msgspec.msgpack.encode(result))

    def leave(self, worker: str) -> None:
        with suppress(FileNotFoundError):
            write_new(f"{self.root}/left/{worker}", b"")

    def _names(self, folder: str) -> list[str]:
        return [name for name in names_in(f"{self.root}/{folder}") if name[0] != "."]
