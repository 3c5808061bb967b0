"""What flows between steps. Calling a kind on a path names a source; inside a step, an input is path-like."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from evidence.errors import StepDefinitionError

if TYPE_CHECKING:
    from evidence.records.plan import Comparison

PathText = str | os.PathLike[str]


class File:
    """Any file. Subclass it, or another kind, to add a kind of your own."""

    media_type: ClassVar[str] = "application/octet-stream"
    extension: ClassVar[str] = ".txt"
    compare: ClassVar[Comparison | None] = None
    """How replay compares outputs of this kind when their step does not say."""

    def __init__(self, path: PathText, *, companions: Sequence[str] = (), build: str = "") -> None:
        self.paths: tuple[str, ...] = (os.fspath(path),)
        self.companions = (companions,) if isinstance(companions, str) else tuple(companions)
        self.build = build

    @property
    def path(self) -> Path:
        return Path(self)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem

    def __fspath__(self) -> str:
        return self.paths[0]

    def __str__(self) -> str:
        return os.fspath(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.paths))})"


class Directory(File):
    """A folder, with its empty folders and executable bits."""

    media_type = "inode/directory"
    extension = ""

    def __truediv__(self, member: PathText) -> Path:
        return self.path / member


class Table(File):
    media_type = "text/tab-separated-values"
    extension = ".tsv"


class Figure(File):
    media_type = "image/png"
    extension = ".png"


class Reads(File):
    """Sequencing reads: one FASTQ file, or a pair."""

    media_type = "text/x-fastq"
    extension = ".fastq"

    def __init__(
        self, r1: PathText, r2: PathText | None = None, *, companions: Sequence[str] = (), build: str = ""
    ) -> None:
        super().__init__(r1, companions=companions, build=build)
        if r2:  # a sheet's empty cell means single-end reads
            self.paths += (os.fspath(r2),)

    @property
    def paired(self) -> bool:
        return len(self.paths) == 2

    @property
    def r1(self) -> Path:
        return Path(self.paths[0])

    @property
    def r2(self) -> Path | None:
        return Path(self.paths[1]) if self.paired else None

    def __fspath__(self) -> str:
        if self.paired:
            raise StepDefinitionError(f"{self!r} is a pair of files, not one path", "use its .r1 and .r2")
        return self.paths[0]


class Reference(File):
    media_type = "text/x-fasta"
    extension = ".fasta"


class Alignment(File):
    """Reads aligned to a reference (BAM)."""

    media_type = "application/x-bam"
    extension = ".bam"


class SequenceAlignment(File):
    """A multiple sequence alignment."""

    media_type = "text/x-fasta"
    extension = ".fasta"


class Variants(File):
    media_type = "text/x-vcf"
    extension = ".vcf"


class Tree(File):
    media_type = "text/x-nh"
    extension = ".nwk"
