"""Where each record of an indexed file lies: on the genome, and among the file's unpacked bytes."""

import re
import struct
from collections.abc import Iterator

from verify.compare.formats.binary import BAM, BAM_CORE, BCF, BCF_CORE, BinaryFormat
from verify.compare.streams import Stream, read_line, starts_with

Span = tuple[int, int, int, int, int, bool]
"""Sequence (-1 for none); begin and end on it; the offsets of the record's start and stop; whether mapped."""

_UNMAPPED = 4
_STEPS_ON_REFERENCE = 0b110001101  # M, D, N, = and X
_SAM_PRESET, _VCF_PRESET, _ZERO_BASED = 1, 2, 0x10000
_INFO_END = re.compile(rb"(?:^|;)END=(\d+)")
_CIGAR_ON_REFERENCE = re.compile(rb"(?<!\d)(\d+)[MDN=X]")


def spans(stream: Stream, columns: bytes) -> Iterator[Span]:
    """`columns` is how an index of text says that its lines are to be read."""
    if starts_with(stream, BAM.magic):
        return _bam_spans(stream)
    if starts_with(stream, BCF.magic):
        return _bcf_spans(stream)
    return _text_spans(stream, columns)


def _records(stream: Stream, form: BinaryFormat) -> Iterator[tuple[bytes, int, int]]:
    """A batch, where a record starts in it, and where that is in the file."""
    for _ in form.header(stream):
        pass
    passed = stream.tell()
    for data, starts in form.batches(stream):
        for start in starts:
            yield data, start, passed + start
        passed += len(data)


def _bam_spans(stream: Stream) -> Iterator[Span]:
    for data, start, offset in _records(stream, BAM):
        size, sequence, begin, name_size, _, _, count, flag, _, _, _, _ = BAM_CORE.unpack_from(data, start)
        length = 0
        if not flag & _UNMAPPED:
            for step in struct.unpack_from(f"<{count}I", data, start + BAM_CORE.size + name_size):
                if _STEPS_ON_REFERENCE >> (step & 15) & 1:
                    length += step >> 4
        yield sequence, begin, begin + (length or 1), offset, offset + 4 + size, not flag & _UNMAPPED


def _bcf_spans(stream: Stream) -> Iterator[Span]:
    for data, start, offset in _records(stream, BCF):
        shared, individual, sequence, begin, length, *_ = BCF_CORE.unpack_from(data, start)
        yield sequence, begin, begin + length, offset, offset + 8 + shared + individual, True


def _text_spans(stream: Stream, columns: bytes) -> Iterator[Span]:
    preset, name_column, begin_column, end_column, comment, skip, _ = struct.unpack_from("<7I", columns)
    numbers = {name: number for number, name in enumerate(columns[28:].split(b"\0"))}
    needed = max(name_column, begin_column, end_column, 8)
    start = passed = 0
    while line := read_line(stream):
        passed += len(line)
        if skip or line[0] == comment:
            skip, start = max(0, skip - 1), passed
            continue
        fields = line.rstrip(b"\r\n").split(b"\t", needed)
        if fields[name_column - 1] not in numbers:
            raise ValueError("the index lacks a sequence that its data has")
        begin = int(fields[begin_column - 1]) - (0 if preset & _ZERO_BASED else 1)
        if preset == _VCF_PRESET:
            stated = _INFO_END.search(fields[7])
            end = int(stated[1]) if stated and int(stated[1]) > begin else begin + len(fields[3])
        elif preset == _SAM_PRESET:
            end = begin + sum(map(int, _CIGAR_ON_REFERENCE.findall(fields[5])))
        else:
            end = int(fields[end_column - 1]) if end_column else begin + 1
        yield numbers[fields[name_column - 1]], begin, end, start, passed, True
        start = passed
