"""A run's files as members of a container, each checked against its digest as it goes by."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from hashlib import sha256
from typing import IO

from bundle.members import LARGEST_CHUNK
from evidence.errors import Refused
from evidence.reading.payloads import Payload, check_payloads
from evidence.reading.reader import Mode, Reader
from evidence.reading.run import Run, refuse
from evidence.records import run as records
from evidence.records.canonical import Digest, digest_of
from evidence.records.node import INPUTS, OUTPUTS, TRACE, Entry, is_log
from verify.bundles import layout
from verify.bundles.parallel import map_ahead

LOST_PAYLOAD = (
    "give a folder that holds it with --from, leave it out with --by-reference, or run the pipeline again"
)
_WORTH_A_THREAD = 2 * LARGEST_CHUNK


def record_digests(run: Run, mode: Mode) -> dict[str, Digest]:
    """The evidence files that a mode carries, for a run whose records are whole."""
    has_nodes = mode != "without-artifacts"
    digests = {records.MANIFEST: run.digest}
    digests |= {
        name: run.manifest.files[name]
        for name in (records.RUN_FILES if has_nodes else records.STRUCTURE_FILES)
    }
    for node_id in run.traced() if has_nodes else ():
        folder = records.node_folder(node_id)
        digests[f"{folder}/{TRACE}"] = run.manifest.nodes[node_id].trace or ""
        for name, digest in run.trace(node_id).files.items():
            if name not in (INPUTS, OUTPUTS) and not is_log(name):
                raise refuse("unsupported", f"{folder}/{name}", "is not a file that this version knows of")
            digests[f"{folder}/{name}"] = digest
    for name in sorted(filter(layout.is_attachment, run.reader.attachments())) if has_nodes else ():
        digests[name] = digest_of(run.reader.read(name) or b"")
    return digests


def in_packing_order(entries: Mapping[Digest, Entry]) -> list[tuple[Digest, Entry]]:
    """From the smallest up. An archive is quickest to read in this order too."""
    return sorted(entries.items(), key=lambda item: (item[1].size.bit_length(), item[1].path))


def payload_chunks(reader: Reader, entry: Entry) -> Iterator[bytes]:
    """Raises, at the latest after the last chunk, unless they are the recorded bytes."""
    assert entry.sha256
    found = {}
    if file := reader.open_payload(entry.sha256):
        digest, size = sha256(), 0

        def hashed(chunk: bytes) -> bytes:
            digest.update(chunk)
            return chunk

        chunks = _read_expecting(file, entry.size)
        if entry.size > _WORTH_A_THREAD:  # one thread that read and hashed would keep the compressors waiting
            _keep_freed_chunks()
            chunks = map_ahead(hashed, chunks, most_workers=1)
        else:
            chunks = map(hashed, chunks)
        with file:
            for chunk in chunks:
                if (size := size + len(chunk)) <= entry.size:
                    yield chunk
        if size == entry.size and digest.hexdigest() == entry.sha256:
            return
        found[entry.sha256] = ""
    raise Refused(list(check_payloads({entry.sha256: Payload(entry, None)}, found)), LOST_PAYLOAD)


def _read_expecting(file: IO[bytes], size: int) -> Iterator[bytes]:
    """At most one byte more, which shows a file that is too long."""
    left = size
    while left >= 0 and (chunk := file.read(wanted := min(left + 1, LARGEST_CHUNK))):
        yield chunk
        if (left := left - len(chunk)) == 0 and len(chunk) < wanted:
            return


@cache
def _keep_freed_chunks() -> None:
    """Or most chunks' pages are faulted in anew: glibc keeps up to twice the largest block yet freed."""
    bytes(3 * LARGEST_CHUNK)


class AsExported:
    """A reader that shows only what the bundle will carry, so that no document in it gives away more."""

    def __init__(
        self,
        reader: Reader,
        contents: layout.Contents,
        records: Collection[str],
        payloads: Collection[Digest],
    ) -> None:
        self.mode = contents.export_mode
        self.left_out = {item.sha256: layout.explain(item) for item in contents.left_out}
        self._reader, self._records, self._payloads = reader, records, payloads

    def members(self) -> Iterable[str]:
        return [name for name in self._records if not layout.is_attachment(name)]

    def attachments(self) -> Iterable[str]:
        return list(filter(layout.is_attachment, self._records))

    def read(self, member: str) -> bytes | None:
        return self._reader.read(member) if member in self._records else None

    def open_payload(self, digest: Digest) -> IO[bytes] | None:
        return self._reader.open_payload(digest) if digest in self._payloads else None

    def payload_digests(self, digests: Collection[Digest]) -> Mapping[Digest, Digest]:
        return self._reader.payload_digests([digest for digest in digests if digest in self._payloads])
