"""What a run and its deputies say to each other, as pickles.

A deputy's standard input is a socket of its own. It reads a `Briefing` there, and answers with a byte once it
is ready. From then on it takes an `Order` from the shared socket, and answers with a framed `Report`. After
a failure it waits for a byte, so that the run can first withdraw what is queued.
"""

import pickle
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evidence.execution.committing import Committer
from evidence.execution.job import Job, Outcome, Site
from evidence.store.memo import News

Order = tuple[Job, Mapping[str, str]]
"""With the variables of the job's toolchain, if what it depends on is observed."""
Report = tuple[str, Outcome, News]
"""Of the node with this id."""

LARGEST_ORDER = 1 << 15
_HEADER = 8


class Briefing(NamedTuple):
    parent: int
    orders: int
    """The socket's descriptor."""
    site: Site
    secrets: Mapping[str, str]
    observes: bool
    committer: Committer | None


def framed(report: Report) -> bytes:
    body = pickle.dumps(report)
    return len(body).to_bytes(_HEADER) + body


def take_reports(heard: bytearray) -> Iterator[Report]:
    """Remove those that have arrived whole."""
    while len(heard) >= (end := _HEADER + int.from_bytes(heard[:_HEADER])):
        yield pickle.loads(heard[_HEADER:end])
        del heard[:end]
