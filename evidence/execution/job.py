"""A node's work as plain records, so that it can be done in this process or on another machine."""

from evidence.clock import timestamp
from evidence.loading.messages import Code
from evidence.records.canonical import Digest, Record
from evidence.records.environment import Environment
from evidence.records.identities import Identity
from evidence.records.node import Attempt, Entry, Placement
from evidence.records.plan import Step, StepNotes
from evidence.records.values import Arguments


class Site(Record, frozen=True, kw_only=True):
    """What all the jobs of one run share."""

    project: str
    code: Code
    work: str
    """Each step gets a folder under this one."""
    private: list[tuple[str, str]] = []
    """Further folders to keep out of logs, each with the token that replaces it."""
    link_inputs: bool = False
    secrets: list[str] = []
    """The names of every step's secrets: one may reach another step's log by way of an output."""


class Feed(Record, frozen=True):
    """One staged file or folder, and where its bytes are."""

    entry: Entry
    location: str | None
    """None for a folder."""


class Filing(Record, frozen=True):
    """How a run keeps a node's evidence, so that a worker can do so without the run."""

    identity: Identity
    replaces: bool
    """There may be a cache entry that is no good, and is to make way."""
    is_dropped: bool


class Job(Record, frozen=True, kw_only=True):
    node_id: str
    node_fingerprint: Digest
    step: Step
    notes: StepNotes
    parameters: Arguments
    feeds: list[Feed]
    variables: dict[str, str]
    """Its whole environment, bar secrets and the folders that it is given."""
    environment: Environment
    """What the key says that it runs with."""
    objects: str
    """The folder that takes its outputs, by digest."""
    filing: Filing | None = None
    python: str | None = None
    """The interpreter of a Python step, if it is not the one that runs this product."""


class Outcome(Record, frozen=True, kw_only=True):
    attempts: list[Attempt]
    command: str | None = None
    outputs: list[Entry] = []
    logs: dict[str, bytes] = {}
    """By file name; masked, and none empty."""
    observed: Environment | None = None
    placement: Placement | None = None
    is_final: bool = False
    """Another attempt could not help."""
    is_mishap: bool = False
    """The failure is the cluster's, and says nothing of the step."""
    filed: Digest | None = None
    """The digest of the node's folder, if a worker has put this very outcome in the store."""

    @property
    def failure(self) -> str | None:
        return self.attempts[-1].failure


def failed(failure: str) -> Outcome:
    """Of an attempt that never reached the step, or of which nothing came back."""
    return Outcome(attempts=[Attempt(timestamp(), 0, None, failure)], is_mishap=True)


class StepFailure(Exception):
    """Why an attempt does not count, as the end of the sentence "the step failed: …"."""
