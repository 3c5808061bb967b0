"""`evidence export-diagnostics`: a run's records as they are, damaged or not, and none of its data."""

import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from bundle.export import PRODUCER
from bundle.leaks import Leak, LeakSearch
from bundle.members import Member, member_of
from bundle.packing import check_destination, pack
from bundle.placement import is_portable
from evidence.errors import Refused
from evidence.privacy import full_masker
from evidence.reading.reader import Reader
from evidence.reading.run import Run
from evidence.records import run as records
from evidence.records.canonical import Record
from evidence.records.findings import Finding
from evidence.records.node import INPUTS, OUTPUTS, TRACE
from evidence.store.store import Store
from verify.bundles import layout
from verify.opening import open_reader
from verify.verification import examine

LOG_TAIL = 1 << 16
"""Bytes kept from the end of each log."""


class _Summary(Record, frozen=True):
    bundle_version: str
    producer: str
    python: str
    platform: str
    findings: list[Finding]


class Diagnostics(Record, frozen=True):
    path: str
    size: int
    files: list[str]
    findings: list[Finding]
    """What `verify` says of the run."""
    suspicions: list[Leak]
    withheld: list[Leak]
    """Left out, since they hold a private key."""


def export_diagnostics(
    ref: str | None, output: str, *, store: str | None = None, force: bool = False
) -> Diagnostics:
    """Pack a run's records and logs, even damaged ones, and none of its data."""
    check_destination(output, force=force)
    with ExitStack() as cleanup:
        reader = open_reader(ref, store, cleanup)
        findings, failed = _diagnose(reader, store)
        summary = _Summary(
            layout.DIAGNOSTICS_VERSION, PRODUCER, platform.python_version(), platform.platform(), findings
        )
        search, packed = LeakSearch(), []

        def members() -> Iterator[Member]:
            yield member_of(layout.CONTENTS, layout.format_contents(summary))
            for name, data in _records(reader, failed):
                member, leaks_before = member_of(f"run/{name}", data), len(search.secrets)
                chunks = list(search.watch(name, member.chunks))
                if len(search.secrets) == leaks_before:
                    packed.append(name)
                    yield member._replace(chunks=chunks)

        size = pack(output, "evidence-diagnostics", members(), force=force)
    withheld = {leak.subject for leak in search.secrets}
    suspicions = [leak for leak in search.suspicions if leak.subject not in withheld]
    return Diagnostics(output, size, packed, findings, suspicions, search.secrets)


def _diagnose(reader: Reader, store: str | None) -> tuple[list[Finding], set[str]]:
    """The findings, without private paths, and the folders of the nodes that failed."""
    try:
        run = Run(reader)
        findings = examine(run).findings
        failed = {records.node_folder(n) for n, node in run.manifest.nodes.items() if node.status == "failed"}
    except Refused as refusal:
        findings, failed = refusal.findings, set()
    except OSError as error:
        findings, failed = [Finding("unreadable", str(error.filename), str(error.strerror))], set()
    mask = full_masker(os.getcwd(), [(Store.find(store).root, "<store>")]).text
    return [Finding(found.code, mask(found.subject), mask(found.message)) for found in findings], failed


def _records(reader: Reader, failed: set[str]) -> Iterator[tuple[str, bytes]]:
    """Only files known to be records. Standard output is often data, so it goes only for a failure."""
    for name in filter(is_portable, sorted((*reader.members(), *reader.attachments()))):
        folder = "/".join(name.split("/")[:2])
        within = name.removeprefix(f"{folder}/") if name.startswith("nodes/") else None
        is_log = within == "stderr.log" or (within == "stdout.log" and folder in failed)
        is_record = name in (records.MANIFEST, *records.RUN_FILES) or within in (TRACE, INPUTS, OUTPUTS)
        if is_log or is_record or layout.is_attachment(name):
            with suppress(Refused, OSError):
                if (data := reader.read(name)) is not None:
                    yield name, data[-LOG_TAIL:] if is_log else data
