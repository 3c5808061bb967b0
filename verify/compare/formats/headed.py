"""SAM and VCF: a header in which writers stamp some lines, then records, which must match to the byte."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from verify.compare.contrast import bytes_difference, lines_difference
from verify.compare.streams import Line, Stream, read_line, starts_with, text_lines

_VCF_STAMP = re.compile(
    rb"""\#\#(?: fileDate | startTime
               | [\w./+-]{0,80} (?:command|cmd) (?:_?line)? (?:\.[\w.]{1,80})?
               | (?:bcftools|samtools) [\w/+-]{0,80} Version )=""",
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCE_LOCATION = re.compile(rb"\tUR:[^\t\r\n]*")
_SAM_HEADER_LINE = re.compile(rb"@[A-Za-z]{2}\t")


class HeadedText(ABC):
    """One such file, read once from its start."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._line = 0

    @abstractmethod
    def header(self) -> Iterator[Line]:
        """Without its stamps. Leaves the stream at the first record."""

    def _next_line(self) -> bytes:
        self._line += 1
        return read_line(self._stream)

    @classmethod
    def difference(cls, was: Stream, now: Stream) -> str | None:
        old, new = cls(was), cls(now)
        return lines_difference(old.header(), new.header()) or bytes_difference(was, now, old._line + 1)

    @classmethod
    def lines(cls, stream: Stream) -> Iterator[Line]:
        file = cls(stream)
        yield from file.header()
        yield from text_lines(stream, file._line + 1)


class Sam(HeadedText):
    def header(self) -> Iterator[Line]:
        while starts_with(self._stream, b"@"):
            line = self._next_line()
            if not _SAM_HEADER_LINE.match(line) or b"\r" in line.rstrip():
                raise ValueError(f"line {self._line} is not a SAM header line")
            if line.startswith(b"@SQ") and b"\tM5:" in line:
                # The checksum pins the sequence; UR is only where the writer found it.
                line = _REFERENCE_LOCATION.sub(b"", line)
            if not line.startswith(b"@PG"):
                yield self._line, line
        first, is_whole, _ = self._stream.peek(1).partition(b"\n")
        if is_whole and first.count(b"\t") < 10:
            raise ValueError(f"line {self._line + 1} is not a SAM record")


class Vcf(HeadedText):
    def header(self) -> Iterator[Line]:
        line = self._next_line()
        if not line.startswith(b"##fileformat=VCF"):
            raise ValueError("it does not start with ##fileformat=VCF")
        while line.startswith(b"##"):
            if not _VCF_STAMP.match(line) or b"\r" in line.rstrip():
                yield self._line, line
            line = self._next_line()
        if not line.startswith(b"#CHROM"):
            raise ValueError("its header does not end in a #CHROM line")
        yield self._line, line
