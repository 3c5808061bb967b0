"""The contigs that a file's header names, and whether two files can be on the same reference."""

import gzip
import re
import struct
import zlib
from collections.abc import Iterator
from io import BufferedIOBase

from evidence.records.canonical import Record, decode, encode

MOST_CONTIGS = 100_000
"""Those past this many are not compared."""

_CHUNK = 1 << 20
_LONGEST_NAME = 1024
_SAM_HEADER = re.compile(rb"@(?:HD|SQ|RG|PG|CO)\t")
_SAM_NAME = re.compile(rb"\tSN:([^\t\r\n]+)")
_SAM_LENGTH = re.compile(rb"\tLN:(\d{1,18})")
_VCF_QUOTED = re.compile(rb'"(?>(?:[^"\\]|\\.)*)"')
_VCF_NAME = re.compile(rb"[<,]\s*ID=([^,>]+)")
_VCF_LENGTH = re.compile(rb"[<,]\s*length=(\d{1,18})")

_Found = Iterator[tuple[bytes, int | None]]


class Contigs(Record, frozen=True):
    lengths: dict[str, int | None]
    """By name. A VCF need not give lengths."""
    is_header: bool = True
    """False for a FASTA, whose sequences may be adapters or proteins as well as a reference."""

    def dumps(self) -> str:
        return encode(self).decode()

    @staticmethod
    def loads(text: str) -> "Contigs":
        return decode(text.encode(), Contigs)


def read_contigs(path: str) -> Contigs | None:
    """None for a file that names no contigs, or is too damaged to: its tools will say so better.

    A FASTA is scanned whole, because nothing ties a `.fai` to the bytes beside it.
    """
    lengths: dict[str, int | None] = {}
    try:
        with open(path, "rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            start = stream.read(32)
            stream.seek(0)
            for name, length in _entries(start, stream):
                if len(lengths) == MOST_CONTIGS:
                    break
                lengths[name[:_LONGEST_NAME].decode(errors="backslashreplace")] = length
    except (IsADirectoryError, gzip.BadGzipFile, EOFError, zlib.error, struct.error):
        return None
    return Contigs(lengths, is_header=not start.startswith(b">")) if lengths else None


def _entries(start: bytes, stream: BufferedIOBase) -> _Found:
    if start.startswith(b"BAM\1"):
        return _bam(stream)
    if start.startswith(b"BCF\2"):
        stream.seek(9)
        return _vcf(stream)
    if start.startswith(b"##fileformat=VCF"):
        return _vcf(stream)
    if _SAM_HEADER.match(start):
        return _sam(stream)
    return _fasta(stream) if start.startswith(b">") else iter(())


def _bam(stream: BufferedIOBase) -> _Found:
    def number() -> int:
        return int(struct.unpack("<I", stream.read(4))[0])

    stream.seek(4)
    stream.seek(number() + 8)  # the text may be absent; the binary list is what records refer to
    for _ in range(number()):
        if (name_size := number()) > _CHUNK:
            return
        yield stream.read(name_size).rstrip(b"\0"), number()


def _header_lines(stream: BufferedIOBase, mark: bytes) -> Iterator[bytes]:
    """The leading lines that start with `mark`, each cut short if it is huge."""
    while (line := stream.readline(_CHUNK)).startswith(mark):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(_CHUNK)


def _entry(line: bytes, name: re.Pattern[bytes], length: re.Pattern[bytes]) -> _Found:
    if named := name.search(line):
        measured = length.search(line)
        yield named[1].strip(), (int(measured[1]) or None) if measured else None


def _sam(stream: BufferedIOBase) -> _Found:
    for line in _header_lines(stream, b"@"):
        if line.startswith(b"@SQ\t"):
            yield from _entry(line, _SAM_NAME, _SAM_LENGTH)


def _vcf(stream: BufferedIOBase) -> _Found:
    for line in _header_lines(stream, b"##"):
        if line.startswith(b"##contig="):
            yield from _entry(_VCF_QUOTED.sub(b"", line[: 8 * _LONGEST_NAME]), _VCF_NAME, _VCF_LENGTH)


def _fasta(stream: BufferedIOBase) -> _Found:
    name, length = None, 0
    while chunk := stream.read(_CHUNK):
        at = 0
        while True:
            mark = chunk.find(b">", at)
            length += len(chunk[at : mark if mark >= 0 else None].translate(None, b"\n\r \t"))
            if mark < 0:
                break
            if name:
                yield name, length
            at = chunk.find(b"\n", mark) + 1 or len(chunk)
            title = line = chunk[mark + 1 : at]
            while not line.endswith(b"\n") and (line := stream.readline(_CHUNK)):
                title = (title + line)[:_CHUNK]
            name, length = b"".join(title.split(maxsplit=1)[:1]), 0
    if name:
        yield name, length


def clash(name_a: str, a: Contigs, name_b: str, b: Contigs) -> str | None:
    """Why two files are on different references, or None. Either may have contigs that the other lacks."""
    if not (a.is_header or b.is_header):
        return None  # two FASTA files meet in order to be compared
    shared = [contig for contig in a.lengths if contig in b.lengths]
    for contig in shared:
        if _differ(a.lengths[contig], b.lengths[contig]):
            return (
                f"{contig} has {a.lengths[contig]:,} bases in {name_a} but {b.lengths[contig]:,} in {name_b}"
            )
    only_b = {_bare(contig): contig for contig in b.lengths if contig not in a.lengths}
    for contig in a.lengths:
        if contig not in b.lengths and (other := only_b.get(_bare(contig))):
            return f"{name_a} calls a contig {contig} that {name_b} calls {other}"
    if shared:
        return None
    by_length = {length: contig for contig, length in b.lengths.items() if length and length > 1000}
    for contig, length in a.lengths.items():
        if length in by_length:
            return (
                f"{name_a} and {name_b} have no contig name in common, and the one of {length:,} bases "
                f"is {contig} in the first but {by_length[length]} in the second"
            )
    return None


def _differ(one: int | None, other: int | None) -> bool:
    return one is not None and other is not None and one != other


def _bare(contig: str) -> str:
    bare = contig.casefold().removeprefix("chr")
    return "mt" if bare == "m" else bare
