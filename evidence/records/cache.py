"""The files of a cache entry, and the account of a decision to use one or not."""

from typing import Literal

from evidence.records.canonical import Digest, Fingerprint, Record
from evidence.records.node import Proof

META = "meta.json"
ENTRY_MANIFEST = "manifest.json"
DEPENDS_ON_UPSTREAM = "yet to be made"
"""The detail of a reason that names an input which no node has made yet."""


class CacheMeta(Record, frozen=True, kw_only=True):
    schema: Literal["evidence-cache-meta/1"]
    key: Digest
    proof: Proof


class CacheManifest(Record, frozen=True, kw_only=True):
    schema: Literal["evidence-cache-manifest/1"]
    key: Fingerprint
    outputs: list[str]
    """The paths in `outputs/index.json`."""
    trace: Digest
    """Names the stored evidence of the execution that made these outputs."""
    dropped: bool
    """The outputs' bytes were let go on purpose (`keep=False`)."""


class Reason(Record, frozen=True, omit_defaults=True):
    """One ingredient that differs."""

    field: str
    was: str | None
    now: str | None
    detail: str = ""
    """A short source diff, or a sentence."""
    node: str | None = None
    """The upstream node that it belongs to, when it is the root cause of a changed input."""


Cause = Literal[
    "unchanged", "never-run", "changed", "caching-off", "entry-removed", "refused", "upstream", "skipped"
]


class Decision(Record, frozen=True, omit_defaults=True):
    node: str
    decision: Literal["hit", "miss", "refused"]
    cause: Cause
    """`upstream`: its inputs are yet to be made, so its fate depends on their bytes."""
    reasons: list[Reason]
    check: int | None = None
    """The cache check that refused the entry."""
    compared_with: str | None = None
    """The run that supplied each `was`."""


class Decisions(Record, frozen=True):
    """`decisions.json`: why each node that was not reused was not."""

    schema: Literal["evidence-decisions/1"]
    nodes: list[Decision]
