"""BAM and BCF, out of their gzip: the header of SAM or VCF, then records that start with their length."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from evidence import wording
from evidence.store.hashing import CHUNK
from verify.compare.contrast import common_prefix, contrast, lines_difference
from verify.compare.formats.headed import Sam, Vcf
from verify.compare.streams import (
    LARGEST_DOCUMENT,
    LONGEST_RECORD,
    Line,
    Stream,
    in_memory,
    read_exactly,
    read_integer,
)

BAM_CORE = struct.Struct("<IiiBBHHHIiii")
BCF_CORE = struct.Struct("<IIiiifHH")


class BinaryFormat(NamedTuple):
    magic: bytes
    lengths: struct.Struct
    """The fields that start a record, and add up to the size of the rest of it."""
    header: Callable[[Stream], Iterator[Line]]
    """Without its stamps. Leaves the stream at the first record."""
    describe: Callable[[bytes, Stream], str]
    """A record as a line of text, given the lines of the header."""

    def difference(self, was: Stream, now: Stream) -> str | None:
        header = bytearray()
        if found := lines_difference(_copied(self.header(was), header), self.header(now)):
            return found
        passed = 0
        for old, starts in self.batches(was):
            new = now.read(len(old))
            if old != new:
                at = common_prefix(old, new)
                number = sum(start <= at for start in starts) - 1
                pair = (
                    self._record_at(data, starts[number], rest) for data, rest in ((old, was), (new, now))
                )
                return self._contrast(passed + number + 1, header, *pair)
            passed += len(starts)
        extra = self._record_at(b"", 0, now)
        return self._contrast(passed + 1, header, b"", extra) if extra else None

    def batches(self, stream: Stream) -> Iterator[tuple[bytes, list[int]]]:
        """Runs of whole records, each with the offsets at which they start."""
        unpack, width = self.lengths.unpack_from, self.lengths.size
        while data := stream.read(CHUNK):
            starts, at, last = [], 0, len(data) - width
            while at <= last:
                starts.append(at)
                at += width + sum(unpack(data, at))
            if at < len(data):
                starts.append(at)
            yield data[: starts[-1]] + self._record_at(data, starts[-1], stream), starts

    def _record_at(self, data: bytes, start: int, rest: Stream) -> bytes:
        """The record that starts in `data`, and may go on in `rest`. Empty at the end of the file."""
        record = data[start:] or rest.read(1)
        if not record:
            return b""
        record += read_exactly(rest, max(0, self.lengths.size - len(record)))
        size = self.lengths.size + sum(self.lengths.unpack_from(record))
        return record[:size] + read_exactly(rest, max(0, size - len(record)), LONGEST_RECORD)

    def _contrast(self, number: int, header: bytearray, was: bytes, now: bytes) -> str:
        old, new = (
            self.describe(record, in_memory(bytes(header))).encode() if record else None
            for record in (was, now)
        )
        unseen = f", at its byte {common_prefix(was, now) + 1:,}" if old == new else ""
        return contrast(f"record {number:,}{unseen}", old, new)


def _copied(lines: Iterator[Line], copy: bytearray) -> Iterator[Line]:
    for line in lines:
        copy += line[1].rstrip() + b"\n"
        if len(copy) > LARGEST_DOCUMENT:
            raise ValueError(f"its header is larger than {wording.size(LARGEST_DOCUMENT)}")
        yield line


def sam_header(text: bytes) -> Iterator[Line]:
    """The header that BAM and CRAM hold as text."""
    return ((f"header line {place}", line) for place, line in Sam.lines(in_memory(text.rstrip(b"\0"))))


def _bam_header(stream: Stream) -> Iterator[Line]:
    if read_exactly(stream, 4) != BAM.magic:
        raise ValueError("it is not BAM")
    yield from sam_header(read_exactly(stream, read_integer(stream)))
    for _ in range(read_integer(stream)):
        name = read_exactly(stream, read_integer(stream))
        yield "reference", b"%b\t%d" % (name.removesuffix(b"\0"), read_integer(stream))


def _bcf_header(stream: Stream) -> Iterator[Line]:
    version = read_exactly(stream, 5)
    if not version.startswith(BCF.magic):
        raise ValueError("it is not BCF")
    yield "version", b"BCF 2.%d" % version[4]
    text = read_exactly(stream, read_integer(stream)).rstrip(b"\0")
    yield from ((f"header line {place}", line) for place, line in Vcf.lines(in_memory(text)))


def _bam_as_text(record: bytes, header: Stream) -> str:
    _, ref, pos, name_size, mapq, _, steps, flag, length, mate_ref, mate_pos, span = BAM_CORE.unpack_from(
        record
    )
    references = enumerate(line.split(b"\t")[0] for line in header if not line.startswith(b"@"))
    names = {
        number: name.decode(errors="replace") for number, name in references if number in (ref, mate_ref)
    }
    rest = in_memory(record[BAM_CORE.size :])
    name = read_exactly(rest, name_size)[:-1].decode(errors="replace")
    steps = struct.unpack(f"<{steps}I", read_exactly(rest, 4 * steps))
    cigar = "".join(f"{step >> 4}{'MIDNSHP=X???????'[step & 15]}" for step in steps)
    bases = read_exactly(rest, (length + 1) // 2).hex().translate(_BASES)[:length]
    quality = "".join(chr(score + 33) for score in read_exactly(rest, length) if score < 94)
    fields = [name, flag, names.get(ref), pos + 1, mapq, cigar, names.get(mate_ref), mate_pos + 1, span]
    fields += [bases, quality, *_bam_tags(rest.read())]
    return "\t".join("*" if field in (None, "") else str(field) for field in fields)


_BASES = str.maketrans("0123456789abcdef", "=ACMGRSVTWYHKDBN")
_TAG_FORMATS = dict(zip("AcCsSiIf", "cbBhHiIf", strict=True))


def _bam_tags(data: bytes) -> Iterator[str]:
    at = 0
    while at < len(data):
        tag, code = data[at : at + 2].decode(errors="replace"), chr(data[at + 2])
        at += 3
        if code in "ZH":
            end = data.index(0, at)
            yield f"{tag}:{code}:{data[at:end].decode(errors='replace')}"
            at = end + 1
            continue
        count, letter = 1, "i" if code in "cCsSI" else code
        if code == "B":
            code, count, at = chr(data[at]), int.from_bytes(data[at + 1 : at + 5], "little"), at + 5
        layout = struct.Struct(f"<{count}{_TAG_FORMATS[code]}")
        values = layout.unpack_from(data, at)
        at += layout.size
        shown = ",".join(value.decode(errors="replace") if code == "A" else str(value) for value in values)
        yield f"{tag}:{letter}:{shown}"


def _bcf_as_text(record: bytes, header: Stream) -> str:
    """CHROM to QUAL. A difference further on is given by its offset."""
    contigs = [line for line in header if line.startswith(b"##contig=<ID=")]
    _, _, ref, pos, _, quality, _, alleles = BCF_CORE.unpack_from(record)
    named = [line for line in contigs if line.rstrip().endswith(b",IDX=%d>" % ref)] or contigs[ref : ref + 1]
    chrom = named[0][13:].split(b",")[0].rstrip(b">\r\n").decode(errors="replace") if named else str(ref)
    rest = in_memory(record[BCF_CORE.size + 4 :])
    identifier, *bases = (_bcf_string(rest) for _ in range(1 + alleles))
    fields = [chrom, str(pos + 1), identifier, "".join(bases[:1]), ",".join(bases[1:]), f"{quality:g}"]
    return "\t".join("." if field in ("", "nan") else field for field in fields)


def _bcf_string(stream: Stream) -> str:
    length = read_integer(stream, 1) >> 4
    if length == 15:
        length = read_integer(stream, 1 << (read_integer(stream, 1) & 3) >> 1)
    return read_exactly(stream, length).decode(errors="replace")


BAM = BinaryFormat(b"BAM\1", struct.Struct("<I"), _bam_header, _bam_as_text)
BCF = BinaryFormat(b"BCF\2", struct.Struct("<II"), _bcf_header, _bcf_as_text)
