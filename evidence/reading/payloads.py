"""Which payloads a run's records name, and whether their bytes are here and unaltered."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from evidence.errors import Refused
from evidence.reading.run import Run
from evidence.records.canonical import Digest, Record
from evidence.records.findings import Finding
from evidence.records.node import Entry

DROPPED = "dropped (keep=False)"


class Payload(Record, frozen=True):
    entry: Entry
    """The first that names these bytes: a source, project code, or an output."""
    absence: str | None
    """Why these bytes need not be here; None if they must."""

    @property
    def subject(self) -> str:
        return (
            f"{self.entry.path} (output of {self.entry.node_id})" if self.entry.node_id else self.entry.path
        )


def payload_entries(run: Run, part: Collection[str] | None = None) -> Iterator[Entry]:
    """Every source, code file and output that has bytes. Records that cannot be read are passed over.

    For a `part` of the nodes: their outputs, the sources that they took, and all code.
    """
    with suppress(Refused):
        sources = run.sources if part is None else _taken_sources(run, part)
        yield from (entry for entry in sources if entry.sha256)
    yield from output_entries(run, part)


def output_entries(run: Run, part: Collection[str] | None = None) -> Iterator[Entry]:
    """The outputs among them."""
    for node_id in run.recorded(part):
        try:
            outputs = run.outputs(run.trace(node_id))
        except Refused:
            continue
        yield from (entry for entry in outputs if entry.sha256)


def _taken_sources(run: Run, part: Collection[str]) -> list[Entry]:
    inputs = (entry for node_id in run.recorded(part) for entry in run.inputs(run.trace(node_id)))
    taken = {entry.port for entry in inputs if entry.node_id is None}
    return [entry for entry in run.sources if entry.role == "code" or entry.port in taken]


def payloads(run: Run, part: Collection[str] | None = None) -> dict[Digest, Payload]:
    """By digest. Bytes count as dropped only if every entry that names them does."""
    found: dict[Digest, Payload] = {}
    for entry in payload_entries(run, part):
        assert entry.sha256
        earlier = found.get(entry.sha256)
        if earlier is None:
            found[entry.sha256] = Payload(entry, _absence(run, entry))
        elif earlier.absence and not _absence(run, entry):
            found[entry.sha256] = Payload(entry, None)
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
