"""Which payloads a run's records name, and whether their bytes are here and unaltered."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.node import Entry

DROPPED = "dropped (keep=False)"


class Payload(NamedTuple):
    entry: Entry
    """The first that names these bytes: a source, project code, or an output."""
    absence: str | None
    """Why these bytes need not be here; None if they must."""

    @property
    def subject(self) -> str:
        return (
            f"{self.entry.path} (output of {self.entry.node_id})" if self.entry.node_id else self.entry.path
        )


def payload_entries(run: Run) -> Iterator[Entry]:
    """Every source, code file and output that has bytes. Records that cannot be read are passed over."""
    with suppress(Refused):
        yield from (entry for entry in run.sources if entry.sha256)
    if run.reader.mode != "without-artifacts":
        for node_id in run.traced():
            with suppress(Refused):
                yield from (entry for entry in run.outputs(run.trace(node_id)) if entry.sha256)


def payloads(run: Run) -> dict[Digest, Payload]:
    """By digest. Bytes count as dropped only if every entry that names them does."""
    found: dict[Digest, Payload] = {}
    for entry in payload_entries(run):
        assert entry.sha256
        absence = _absence(run, entry)
        earlier = found.get(entry.sha256)
        if earlier is None or (earlier.absence and not absence):
            found[entry.sha256] = Payload(entry, absence)
    return found


def _absence(run: Run, entry: Entry) -> str | None:
    producer = run.manifest.nodes.get(entry.node_id or "")
    if producer and producer.dropped:
        return DROPPED
    if reason := run.reader.left_out.get(entry.sha256 or ""):
        return reason
    mode = run.reader.mode
    carried = mode == "with-files" or (mode == "without-artifacts" and entry.role == "code")
    return None if carried else f"not carried ({mode})"


def check_payloads(expected: Mapping[Digest, Payload], found: Mapping[Digest, Digest]) -> Iterator[Finding]:
    """Judge `payloads(run)` against `reader.payload_digests(...)`."""
    for digest, payload in expected.items():
        if digest not in found:
            if payload.absence is None:
                yield Finding("missing", payload.subject, f"is missing (sha256 {digest})")
        elif found[digest] != digest:
            yield Finding("altered", payload.subject, f"does not match its recorded digest {digest}")
