"""What a run and its deputies say to each other, as pickles.

A deputy reads a `Briefing` from its input, and writes one byte once it is ready. From then on it takes an
`Order` from a socket, and writes a framed `Report`. After a failure it waits for a byte on its input, so that
the run can first withdraw what is queued.
"""

import pickle
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evidence.execution.committing import Committer
from evidence.execution.job import Job, Outcome, Site
from evidence.store.memo import News

Order = tuple[Job, Mapping[str, str]]
"""With the variables of the job's toolchain."""
Report = tuple[str, Outcome, News]
"""Of the node with this id."""

LARGEST_ORDER = 1 << 15
_HEADER = 8


class Briefing(NamedTuple):
    parent: int
    orders: int
    """The socket's descriptor."""
    site: Site
    committer: Committer


def framed(report: Report) -> bytes:
    body = pickle.dumps(report)
    return len(body).to_bytes(_HEADER) + body


def take_reports(heard: bytearray) -> Iterator[Report]:
    """Remove those that have arrived whole."""
    while len(heard) >= (end := _HEADER + int.from_bytes(heard[:_HEADER])):
        yield pickle.loads(heard[_HEADER:end])
        del heard[:end]
