"""Bijux DAG's bundles: one JSON document, under the same version label as ours."""

import base64
import json
import os
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from evidence import wording
from evidence.reading.run import refuse
from evidence.records.canonical import Digest, Record, digest_of
from evidence.records.findings import Finding
from evidence.records.names import RelativePath
from verify.answers import Answers
from verify.bundles import layout

LARGEST_DOCUMENT = 1 << 28
"""Bytes. The format cannot be streamed."""


class Manifest(Record, frozen=True):
    manifest_version: str
    run_id: str
    status: str
    graph_fingerprint: str


class GraphSnapshot(Record, frozen=True):
    graph_fingerprint: str | None = None


class Trace(Record, frozen=True):
    node_id: str
    status: str


class Output(Record, frozen=True):
    path: RelativePath
    sha256: Digest
    node_id: str
    size_bytes: int | None = None


class Outputs(Record, frozen=True):
    files: list[Output]


class Bundle(Record, frozen=True):
    export_mode: Literal["with-files", "manifest-only", "without-artifacts", "provenance-only"]
    manifest: Manifest
    graph_snapshot: GraphSnapshot
    node_traces: dict[str, Trace]
    outputs: dict[str, Outputs]
    files: dict[str, dict[str, str]] | None = None


def is_bijux(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")


def load(path: str) -> Bundle:
    if os.path.getsize(path) > LARGEST_DOCUMENT:
        raise refuse("too-large", path, f"is larger than the limit of {wording.size(LARGEST_DOCUMENT)}")
    try:
        with open(path, encoding="utf-8-sig") as file:
            document = json.load(file, object_pairs_hook=_object)
        version = document.get("bundle_version", document.get("export_bundle_version"))
        if version is None:
            raise ValueError("it names no bundle version")
        layout.require_known_version(version, path)
        bundle = msgspec.convert(document, Bundle)
        msgspec.json.encode(bundle)  # `json` lets lone surrogates through, which no finding could then name
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        message = f"is not a valid Bijux DAG bundle ({ascii(str(error))[1:-1]})"
        raise refuse(
            "malformed", path, f"{message}; for a run or an unpacked bundle, give its folder"
        ) from None
    if (version := bundle.manifest.manifest_version) != "run-manifest/v0.1":
        raise refuse("unsupported", path, f"has manifest version {version[:80]!r}, not 'run-manifest/v0.1'")
    return bundle


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) != len(pairs):
        raise ValueError("an object names a key twice")
    return members


def check(bundle: Bundle) -> Iterator[Finding]:
    if bundle.graph_snapshot.graph_fingerprint not in (None, bundle.manifest.graph_fingerprint):
        yield Finding("inconsistent", "graph_snapshot", "has another graph fingerprint than the manifest")
    for node_id, trace in bundle.node_traces.items():
        if trace.node_id != node_id:
            yield Finding("inconsistent", f"node_traces/{node_id}", f"is the trace of {trace.node_id}")
    carries = bundle.export_mode == "with-files"
    if carries and bundle.files is None:
        yield Finding("missing", "files", "is missing, though the bundle's mode is with-files")
    files = {(node, path): text for node, held in (bundle.files or {}).items() for path, text in held.items()}
    for node_id, index in bundle.outputs.items():
        if node_id not in bundle.node_traces or any(output.node_id != node_id for output in index.files):
            yield Finding("inconsistent", f"outputs/{node_id}", "names a producer that the traces do not")
        for output in index.files if carries else ():
            subject, text = f"{output.path} (output of {node_id})", files.pop((node_id, output.path), None)
            if text is None:
                yield Finding("missing", subject, "is missing")
            elif not _matches(text, output):
                yield Finding("altered", subject, f"does not match its recorded digest {output.sha256}")
    for node_id, path in files:
        yield Finding("unlisted", f"files/{node_id}/{path}", "is not an output that this bundle should carry")


def _matches(text: str, output: Output) -> bool:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        return False
    return digest_of(data) == output.sha256 and output.size_bytes in (None, len(data))


def answers_for(bundle: Bundle) -> Answers:
    """For a bundle without findings."""
    named = sum(len(index.files) for index in bundle.outputs.values())
    carried = [text for held in (bundle.files or {}).values() for text in held.values()]
    return Answers(
        identities=["output digests"] if carried else [],
        files=["Bijux DAG's manifest", "graph snapshot"],
        nodes=len(bundle.node_traces),
        payloads=named,
        recomputed=len(carried),
        recomputed_bytes=sum(len(text.rstrip("=")) * 3 // 4 for text in carried),
        tools=[],
        backends=[],
        machine="",
        outside=[
            "its fingerprints, which only Bijux DAG can recompute",
            "its sources and code, so it cannot be replayed",
            "deliberate changes, as nothing signs or chains its records",
        ],
        mode=bundle.export_mode,
        absent={f"not carried ({bundle.export_mode})": named} if named > len(carried) else {},
    )
