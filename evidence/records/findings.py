"""What a check reports: a code for programs, the damaged thing, and a sentence for people."""

from evidence.records.canonical import Record


class Finding(Record, frozen=True):
    code: str
    """`missing`, `altered`, `malformed`, `unlisted`, `inconsistent`, `unsupported`, `check-N`…"""
    subject: str
    message: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}"
