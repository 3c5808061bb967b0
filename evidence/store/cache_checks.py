"""The six cache checks: one implementation, for reuse and for `cache verify`. It touches no file itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from evidence.records.cache import ENTRY_MANIFEST, META, CacheManifest
from evidence.records.canonical import Digest, Record, decode, fingerprint_stored
from evidence.records.node import ADAPTER_VERSIONS, OUTPUT_SCHEMA, OUTPUTS, Entry, Index, Proof
from evidence.store.executions import NodeFolder
from evidence.store.objects import Found

META_SCHEMA = "evidence-cache-meta/1"
MANIFEST_SCHEMA = "evidence-cache-manifest/1"


class EntryFiles(NamedTuple):
    meta: bytes | None
    manifest: bytes | None
    outputs: bytes | None


class Failure(NamedTuple):
    check: int
    message: str


class Reusable(NamedTuple):
    """An entry that passed all six."""

    outputs: list[Entry]
    folder: NodeFolder
    dropped: bool
    remembered: bool = False
    """Check 5 relied on a remembered digest."""


class _Loose(Record, frozen=True):
    """What checks 1 to 3 need from a file that may be of any version."""

    schema: Any = None
    key: Any = None
    proof: dict[str, Any] = {}


def check_entry(
    key: Digest,
    files: EntryFiles,
    found: Callable[[Digest], Found | None],
    execution: Callable[[Digest], NodeFolder | None],
) -> Reusable | list[Failure]:
    """`found` gives the digest of a stored payload's bytes, and `execution` a stored node folder."""
    meta, manifest = _loosely(files.meta), _loosely(files.manifest)
    failures = [
        Failure(1, f"{name} is missing or unreadable" if file is None else f"{name} names another key")
        for name, file in ((META, meta), (ENTRY_MANIFEST, manifest))
        if file is None or file.key != key
    ]
    if meta is None or manifest is None:
        return failures
    if fingerprint_stored(Proof, meta.proof) != key:
        failures.append(Failure(2, "the stored proof does not hash to the key"))
    if unsupported := _unsupported_version(meta, manifest):
        return [*failures, Failure(3, unsupported)]

    try:
        proof = msgspec.convert(meta.proof, Proof)
        listing = decode(files.manifest or b"", CacheManifest)
        outputs = decode(files.outputs or b"", Index).files
    except (ValueError, msgspec.ValidationError) as error:
        problem = f"{OUTPUTS} is missing" if files.outputs is None else f"a record is incomplete: {error}"
        return [*failures, Failure(4, problem)]
    if listing.outputs != [entry.path for entry in outputs] or {e.port for e in outputs} != set(proof.ports):
        failures.append(Failure(4, "the entry's files disagree on the declared outputs"))

    remembered = False
    for entry in outputs:
        if listing.dropped or not entry.sha256:
            continue
        stored = found(entry.sha256)
        if stored is None or stored.digest != entry.sha256:
            state = "is corrupt: its bytes do not match its digest" if stored else "is missing"
            failures.append(Failure(5, f"stored output {entry.path} {state}"))
        else:
            remembered |= stored.remembered

    for entry in outputs:
        if entry.node_fingerprint != proof.node_fingerprint or entry.node_id != proof.node_id:
            failures.append(Failure(6, f"{entry.path} names another producer than the proof does"))
    folder = execution(listing.trace)
    if folder is None:
        return [*failures, Failure(6, "the evidence of the execution that made it is missing or altered")]
    if not failures and (folder.trace.key != key or folder.files.get(OUTPUTS) != files.outputs):
        failures.append(Failure(6, "its outputs are not those that the producer's trace records"))
    return failures or Reusable(outputs, folder, listing.dropped, remembered)


def _loosely(data: bytes | None) -> _Loose | None:
    try:
        return decode(data or b"", _Loose)
    except ValueError:
        return None


def _unsupported_version(meta: _Loose, manifest: _Loose) -> str | None:
    """A field that is absent is left for check 4 to report."""
    known = ADAPTER_VERSIONS.get(str(meta.proof.get("adapter", "shell")))
    for what, version, supported in (
        ("metadata version", meta.schema, META_SCHEMA),
        ("manifest version", manifest.schema, MANIFEST_SCHEMA),
        ("adapter version", meta.proof.get("adapter_version", known), known),
        ("output schema", meta.proof.get("output_schema", OUTPUT_SCHEMA), OUTPUT_SCHEMA),
    ):
        if version != supported or version is None:
            return f"{what} {version!r} is not supported"
    return None
