"""The six cache checks: one implementation, for reuse and for `cache verify`. It touches no file itself.

An entry goes through `check_entry` and then `check_outputs`, which reports all failures in order.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from evidence.records.cache import ENTRY_MANIFEST, META, CacheManifest
from evidence.records.canonical import Digest, Fingerprint, Record, decode, fingerprint_stored
from evidence.records.environment import Environment
from evidence.records.node import ADAPTER_VERSIONS, INPUTS, OUTPUT_SCHEMA, OUTPUTS, Entry, Index, Proof
from evidence.store.executions import NodeFolder
from evidence.store.memo import Found

META_SCHEMA = "evidence-cache-meta/1"
MANIFEST_SCHEMA = "evidence-cache-manifest/1"


class EntryFiles(Record, frozen=True):
    meta: bytes | None
    manifest: bytes | None
    outputs: bytes | None


class Failure(NamedTuple):
    check: int
    message: str


class Reusable(Record, frozen=True, array_like=True):
    """What a run needs of an entry that passed its checks."""

    outputs: list[Entry]
    trace: Fingerprint
    inputs: Fingerprint | None
    """The digests of the execution's trace, and of its input index."""
    run: str
    observed: Environment | None
    dropped: bool
    remembered: bool = False
    """Check 5 relied on a remembered digest."""


def reusable(folder: NodeFolder, outputs: list[Entry], dropped: bool) -> Reusable:
    trace = folder.trace
    return Reusable(outputs, folder.digest, trace.files.get(INPUTS), trace.run, trace.observed, dropped)


class Unsound(NamedTuple):
    """An entry whose records failed a check."""

    failures: list[Failure]
    outputs: Sequence[Entry] = ()
    """As far as they can be read, so that check 5 can still report on them."""
    dropped: bool = False


class _Loose(Record, frozen=True):
    """What checks 1 to 3 need from a file that may be of any version."""

    schema: Any = None
    key: Any = None
    proof: dict[str, Any] = {}


def check_entry(
    key: Digest, files: EntryFiles, execution: Callable[[Digest], NodeFolder | None]
) -> Reusable | Unsound:
    """Every check but the fifth. `execution` gives a stored node folder, if it is intact."""
    meta, manifest = _loosely(files.meta), _loosely(files.manifest)
    failures = []
    for name, file in ((META, meta), (ENTRY_MANIFEST, manifest)):
        if file is None or file.key != key:
            problem = "is missing or unreadable" if file is None else "names another key"
            failures.append(Failure(1, f"{name} {problem}"))
    if meta is None or manifest is None:
        return Unsound(failures)
    if fingerprint_stored(Proof, meta.proof) != key:
        failures.append(Failure(2, "the stored proof does not hash to the key"))
    if unsupported := _unsupported_version(meta, manifest):
        return Unsound([*failures, Failure(3, unsupported)])

    try:
        proof = msgspec.convert(meta.proof, Proof)
        listing = decode(files.manifest or b"", CacheManifest)
        outputs = decode(files.outputs or b"", Index).files
    except (ValueError, msgspec.ValidationError) as error:
        problem = f"{OUTPUTS} is missing" if files.outputs is None else f"a record is incomplete: {error}"
        return Unsound([*failures, Failure(4, problem)])
    if listing.outputs != [entry.path for entry in outputs] or {e.port for e in outputs} != set(proof.ports):
        failures.append(Failure(4, "the entry's files disagree on the declared outputs"))

    for entry in outputs:
        if entry.node_fingerprint != proof.node_fingerprint or entry.node_id != proof.node_id:
            failures.append(Failure(6, f"{entry.path} names another producer than the proof does"))
    folder = execution(listing.trace)
    if folder is None:
        failures.append(Failure(6, "the evidence of the execution that made it is missing or altered"))
    elif not failures:
        if folder.trace.key == key and folder.files.get(OUTPUTS) == files.outputs:
            return reusable(folder, outputs, listing.dropped)
        failures.append(Failure(6, "its outputs are not those that the producer's trace records"))
    return Unsound(failures, outputs, listing.dropped)


def check_outputs(
    checked: Reusable | Unsound, found: Callable[[Digest], Found | None]
) -> Reusable | list[Failure]:
    """Check 5, and the verdict of all six. `found` gives the digest of a stored payload's bytes."""
    failures, remembered = [], False
    for entry in () if checked.dropped else checked.outputs:
        if not entry.sha256:
            continue
        stored = found(entry.sha256)
        if stored is None or stored.digest != entry.sha256:
            state = "is corrupt: its bytes do not match its digest" if stored else "is missing"
            failures.append(Failure(5, f"stored output {entry.path} {state}"))
        else:
            remembered |= stored.remembered
    if isinstance(checked, Unsound):
        return sorted([*checked.failures, *failures])
    return failures or replace(checked, remembered=remembered)


def _loosely(data: bytes | None) -> _Loose | None:
    try:
        return decode(data or b"", _Loose)
    except ValueError:
        return None


def _unsupported_version(meta: _Loose, manifest: _Loose) -> str | None:
    """A field that is absent is left for check 4 to report."""
    stated = meta.proof.get
    if meta.schema != META_SCHEMA:
        return f"metadata version {meta.schema!r} is not supported"
    if manifest.schema != MANIFEST_SCHEMA:
        return f"manifest version {manifest.schema!r} is not supported"
    adapter_versions = ADAPTER_VERSIONS.get(str(stated("adapter", "shell")), ())
    if (version := stated("adapter_version", 1)) not in adapter_versions:
        return f"adapter version {version!r} is not supported"
    if (version := stated("output_schema", OUTPUT_SCHEMA)) != OUTPUT_SCHEMA:
        return f"output schema {version!r} is not supported"
    return None
