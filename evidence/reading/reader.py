"""The one interface behind which a run folder, an archive and an unpacked bundle look alike."""

from collections.abc import Collection, Iterable, Mapping
from typing import IO, Protocol

from evidence.records.canonical import Digest
from evidence.records.run import Mode

__all__ = ["LARGEST_RECORD", "Mode", "Reader"]

LARGEST_RECORD = 1 << 30
"""Bytes. An evidence file is read whole, so a larger one is refused."""


class Reader(Protocol):
    """Gives out bytes and vouches for none of them: `Run` checks what it is given."""

    @property
    def mode(self) -> Mode:
        """How much it claims to carry. A run in its store is `with-files`."""

    @property
    def left_out(self) -> Mapping[Digest, str]:
        """The payloads that an export left out on purpose, each with the reason."""

    def members(self) -> Iterable[str]:
        """The evidence files that are present, bar attachments, as paths relative to the run's folder."""

    def attachments(self) -> Iterable[str]:
        """Likewise, the files under `attachments/`."""

    def read(self, member: str) -> bytes | None:
        """One evidence file, or None if it is absent."""

    def open_payload(self, digest: Digest) -> IO[bytes] | None:
        """What is kept under this digest, or None. Safe to call from several threads."""

    def payload_digests(self, digests: Collection[Digest]) -> Mapping[Digest, Digest]:
        """For each payload that is present, the digest of its bytes, computed afresh."""
