"""Where things lie in a bundle, and `bundle.json`, which says what it claims to carry."""

import io
import re
from contextlib import suppress
from typing import Literal

import msgspec

from evidence.errors import Refused
from evidence.reading.reader import Mode
from evidence.reading.run import refuse
from evidence.records.canonical import Digest, Record, decode
from evidence.records.findings import Finding
from evidence.records.run import ATTACHMENTS
from verify.bundles import sshsig

VERSION = "export-bundle/v0.1"
DIAGNOSTICS_VERSION = "dag-diagnostics-bundle/v0.1"

DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
SIGNATURE = "tagmanifest-sha256.txt.sig"
CONTENTS = "bundle.json"
README = "README.md"
REPORT = "report.html"
REQUIRED_TAGS = (DECLARATION, INFO, MANIFEST, CONTENTS, README)

DATA = "data/"
CRATE = "data/ro-crate-metadata.json"
RUN = "data/run/"
ATTACHED = RUN + ATTACHMENTS
PROJECT = "data/project/"
OBJECTS = "data/objects/"

_LINE = re.compile(rb"([0-9a-f]{64})  ([^\n]+)\n")
_ATTACHMENT = re.compile(rf"{ATTACHMENTS}(?:audit|replay)-[0-9a-z-]{{1,64}}\.json")

Reason = Literal["omitted", "by-reference", "dropped"]


class LeftOut(Record, frozen=True, omit_defaults=True):
    sha256: Digest
    reason: Reason
    path: str
    """One of the names that the run knows it by."""
    size: int
    url: str | None = None


class Contents(Record, frozen=True, kw_only=True):
    bundle_version: Literal["export-bundle/v0.1"]
    export_mode: Mode
    producer: str
    run: str
    run_digest: Digest
    left_out: list[LeftOut]
    """The payloads that the mode would carry, but which are absent on purpose."""
    signed_by: str | None
    """The public key, so that a signature cannot go missing unnoticed."""

    def __post_init__(self) -> None:
        if self.signed_by is not None:
            sshsig.parse_key(self.signed_by)


def holds_payload(name: str) -> bool:
    return name.startswith((PROJECT, OBJECTS))


def is_attachment(member: str) -> bool:
    return bool(_ATTACHMENT.fullmatch(member))


def explain(item: LeftOut) -> str:
    """As `Reader.left_out` gives it: `omitted`, `dropped`, `by-reference` or `by-reference: URL`."""
    return f"{item.reason}: {item.url}" if item.url else item.reason


class _Labelled(Record, frozen=True):
    bundle_version: object = None


def require_known_version(version: object, subject: str) -> None:
    if version == DIAGNOSTICS_VERSION:
        message = f"this is a diagnostics bundle ({version}), made for support: it is not evidence of a run"
        raise Refused(
            [Finding("unsupported", subject, message)], "ask for one made by `evidence export-bundle`"
        )
    if version != VERSION:
        message = f"has bundle version {str(version)[:80]!r}; this version of evidence reads {VERSION!r}"
        raise refuse("unsupported", subject, message)


def format_contents(contents: Record) -> bytes:
    return msgspec.json.format(msgspec.json.encode(contents)) + b"\n"


def parse_contents(data: bytes) -> Contents:
    try:
        if isinstance(version := decode(data, _Labelled).bundle_version, str):
            require_known_version(version, CONTENTS)
        return decode(data, Contents)
    except ValueError as error:
        raise refuse("malformed", CONTENTS, f"is not a valid record: {error}") from None


def format_manifest(digests: dict[str, Digest]) -> bytes:
    """The form that both BagIt and `sha256sum -c` read."""
    text = io.BytesIO()  # `join` would hold every line three times
    text.writelines(f"{digests[name]}  {name}\n".encode() for name in sorted(digests))
    return text.getvalue()


def parse_manifest(data: bytes, subject: str) -> dict[str, Digest]:
    """Only what `format_manifest` writes is accepted: a line that we passed over might count elsewhere."""
    digests, position, last = {}, 0, b""
    with suppress(UnicodeDecodeError):
        while (line := _LINE.match(data, position)) and line[2] > last:
            last = line[2]
            digests[last.decode()] = line[1].decode()
            position = line.end()
    if position != len(data):
        raise refuse("malformed", subject, "is not a sorted list of digests and names, with each name once")
    return digests
