"""The evidence of each execution, stored once under its trace's digest, for runs and the cache to share."""

from collections.abc import Mapping

import msgspec

from evidence.records.canonical import Digest, Record, decode, digest_of, encode
from evidence.records.node import TRACE, Trace
from evidence.store.files import publish_folder, read_if_present
from evidence.store.objects import sharded


class NodeFolder(Record, frozen=True):
    """A node's folder in memory, known to match its digest."""

    digest: Digest
    trace: Trace
    files: Mapping[str, bytes]
    """By name, the trace among them."""


def seal(trace: Trace, files: Mapping[str, bytes]) -> NodeFolder:
    """Write the digests of a node's other files into its trace."""
    others = {name: data for name, data in files.items() if name != TRACE}
    trace = msgspec.structs.replace(trace, files={name: digest_of(data) for name, data in others.items()})
    data = encode(trace)
    return NodeFolder(digest_of(data), trace, {**others, TRACE: data})


def execution_name(trace: Digest) -> str:
    """Half of the digest, so that a link to it takes no disk block. Loading checks the whole."""
    return trace[:32]


class Executions:
    def __init__(self, root: str) -> None:
        self.root = root

    def path(self, digest: Digest) -> str:
        return sharded(self.root, execution_name(digest))

    def load(self, digest: Digest) -> NodeFolder | None:
        """None unless every file is there and intact."""
        folder = self.path(digest)
        data = read_if_present(f"{folder}/{TRACE}")
        if data is None or digest_of(data) != digest:
            return None
        try:
            trace = decode(data, Trace)
        except ValueError:
            return None
        files = {TRACE: data}
        for name, expected in trace.files.items():
            data = read_if_present(f"{folder}/{name}")
            if data is None or digest_of(data) != expected:
                return None
            files[name] = data
        return NodeFolder(digest, trace, files)

    def put(self, folder: NodeFolder, scratch: str) -> None:
        if self.load(folder.digest) is None:
            publish_folder(self.path(folder.digest), folder.files, scratch, replace=True)
