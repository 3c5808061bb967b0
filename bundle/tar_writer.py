"""A .tar.zst that any tar unpacks, with an index and a seek table in frames that decompressors pass over."""

import threading
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import zstandard

from bundle.members import MOST_COMPRESSORS, Member, batched
from evidence.records.canonical import encode
from verify.bundles import frames as zstd
from verify.bundles import tar_format as tar
from verify.bundles.parallel import map_ahead

_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(
    3, window_log=22, chain_log=14, write_checksum=True
)
"""zstd's default level. A window as wide as a chunk wins back what cutting the stream into frames costs.

The smaller table of short matches makes reads, tables and code up to a fifth quicker, within 2% of the size.
"""

_per_thread = threading.local()


def write_tar(file: IO[bytes], top: str, members: Iterable[Member]) -> None:
    index = tar.TarIndex(top, [])
    blocks = map(b"".join, batched(_tar_stream(members, index), len))
    frames = chain(map_ahead(_compress, blocks, MOST_COMPRESSORS), _closing_frames(index))

    def write(frame: tuple[bytes, int]) -> bytes:
        return zstd.TABLE_ENTRY.pack(file.write(frame[0]), frame[1])

    # This thread reads and hashes, and must not wait for a slow write while the cores idle.
    table = list(map_ahead(write, frames, most_workers=1))
    footer = zstd.TABLE_FOOTER.pack(len(table), 0, zstd.SEEKABLE_MAGIC)
    file.write(_skippable(zstd.TABLE_MAGIC, b"".join(table) + footer))


def _tar_stream(members: Iterable[Member], index: tar.TarIndex) -> Iterator[bytes]:
    """Everything before the end mark. Each member is added to the index as it passes."""
    position = 0
    for name, size, chunks, executable in members:
        lead = tar.padding(position) + tar.header(index.top, name, size, executable)
        index.members.append(tar.Indexed(name, position + len(lead), size, executable))
        position += len(lead) + size
        yield lead
        yield from chunks
    yield tar.padding(position)


def _closing_frames(index: tar.TarIndex) -> Iterator[tuple[bytes, int]]:
    """The index comes before the end mark, so that no cut leaves what looks like a plain archive."""
    yield _skippable(zstd.INDEX_MAGIC, _compress(encode(index))[0]), 0
    yield _compress(tar.END)


def _compress(block: bytes) -> tuple[bytes, int]:
    if not hasattr(_per_thread, "compressor"):
        _per_thread.compressor = zstandard.ZstdCompressor(compression_params=_PARAMETERS)
    return _per_thread.compressor.compress(block), len(block)


def _skippable(magic: int, body: bytes) -> bytes:
    return zstd.SKIPPABLE.pack(magic, len(body)) + body
