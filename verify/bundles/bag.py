"""Whether a bag holds exactly what its manifests list, and they list exactly what the run accounts for."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from evidence import wording
from evidence.progress import Progress
from evidence.reading.payloads import DROPPED, Payload
from evidence.reading.reader import LARGEST_RECORD
from evidence.records.canonical import Digest
from evidence.records.findings import Finding
from evidence.records.node import Entry
from verify.bundles import layout, sshsig
from verify.bundles.parallel import tally
from verify.bundles.reader import BundleReader


class BagCheck(NamedTuple):
    findings: list[Finding]
    damaged: dict[Digest, Finding]
    """The payloads that are listed but missing or altered."""
    found: dict[Digest, Digest]
    """As `Reader.payload_digests` gives them."""


def check_bag(
    bag: BundleReader,
    run_id: str,
    project_files: Iterable[Entry],
    expected: Mapping[Digest, Payload],
    blamed: Collection[str],
    progress: Progress,
) -> BagCheck:
    """Hash every member once. `blamed` are the members that the check of the records has found fault with.

    A member that nothing accounts for, or whose size is not the recorded one, is not hashed.
    """
    listing = bag.read_listing()
    findings = [*_check_names(bag, listing, project_files, expected, blamed), *_check_signature(bag)]
    if not blamed:
        findings += _check_contents(bag.contents, run_id, expected)
    sizes, passed_over = bag.container.sizes, {*blamed, *(finding.subject for finding in findings)}
    holders = {name: expected[digest] for digest, name in bag.places.items() if digest in expected}
    passed_over.update(name for name in bag.places.values() if name not in holders)
    wanted = [n for n, size in sizes.items() if n not in passed_over and _fits(size, holders.get(n))]
    measured = bag.container.digests(wanted, tally(progress, "verifying", sum(sizes[n] for n in wanted)))

    damaged = {}
    for manifest, listed in ((layout.TAG_MANIFEST, bag.tags), (layout.MANIFEST, listing)):
        for name, digest in listed.items():
            if measured.get(name) != digest and name not in passed_over:
                finding = _fault(name, manifest, sizes.get(name), holders.get(name))
                if name in holders:
                    damaged[digest] = finding
                else:
                    findings.append(finding)
    found = {digest: measured[name] for digest, name in bag.places.items() if name in measured}
    return BagCheck(findings, damaged, found)


def _fits(size: int, payload: Payload | None) -> bool:
    return size == payload.entry.size if payload else size <= LARGEST_RECORD


def _fault(name: str, manifest: str, size: int | None, payload: Payload | None) -> Finding:
    if size is None:
        code, message = "missing", "is missing"
    elif _fits(size, payload):
        code, message = "altered", f"does not match its digest in {manifest}"
    elif payload:
        code = "oversized" if size > payload.entry.size else "altered"
        message = f"has {wording.count(size, 'byte')}, where the run records {payload.entry.size:,}"
    else:
        code, message = "too-large", f"is larger than the limit of {wording.size(LARGEST_RECORD)}"
    if payload and name != layout.PROJECT + payload.subject:
        message += f"; it stands for {payload.subject}"
    return Finding(code, name, message)


def _check_names(
    bag: BundleReader,
    listing: Mapping[str, Digest],
    project_files: Iterable[Entry],
    expected: Mapping[Digest, Payload],
    blamed: Collection[str],
) -> Iterator[Finding]:
    unlistable = {layout.TAG_MANIFEST, layout.SIGNATURE} if bag.contents.signed_by else {layout.TAG_MANIFEST}
    for name in sorted(bag.container.sizes.keys() - listing.keys() - bag.tags.keys() - unlistable):
        if name not in blamed:
            yield Finding("unlisted", name, "is in the bundle, but in neither of its manifests")
    for name in sorted(bag.tags.keys() - {*layout.REQUIRED_TAGS, layout.REPORT}):
        yield Finding("unlisted", name, f"is in {layout.TAG_MANIFEST}, but has no place in a bundle")
    for name in sorted({*layout.REQUIRED_TAGS} - bag.tags.keys() | {layout.CRATE} - listing.keys()):
        if name not in bag.container.sizes:
            yield Finding("missing", name, "is missing")

    # A reader takes data/project/results/x for the result x, so the run must say that it is.
    recorded = {(layout.PROJECT + entry.path, entry.sha256) for entry in project_files}
    for name, digest in listing.items():
        if layout.holds_payload(name):
            is_named = name == layout.OBJECTS + digest or (name, digest) in recorded
            is_carried = digest in expected and expected[digest].absence is None
            if bag.places[digest] != name or not (blamed or (is_named and is_carried)):
                yield Finding(
                    "unlisted", name, "is not a file that the run records under this name and digest"
                )
        elif not _has_place(name):
            yield Finding("unlisted", name, f"is in {layout.MANIFEST}, but has no place in a bundle")


def _has_place(name: str) -> bool:
    if name.startswith(layout.ATTACHED):
        return layout.is_attachment(name.removeprefix(layout.RUN))
    return name == layout.CRATE or name.startswith(layout.RUN)


def _check_contents(
    contents: layout.Contents, run_id: str, expected: Mapping[Digest, Payload]
) -> Iterator[Finding]:
    """Omission and loss must not pass for one another."""
    if contents.run != run_id:
        yield Finding("inconsistent", layout.CONTENTS, f"names run {contents.run}, but holds run {run_id}")
    for item in contents.left_out:
        payload = expected.get(item.sha256)
        if (
            payload is None
            or item.size != payload.entry.size
            or (item.reason == "dropped" and payload.absence != DROPPED)
            or (item.reason == "omitted" and payload.entry.node_id is None)
        ):
            message = f"says that {item.path} was left out as {item.reason}, which the run does not bear out"
            yield Finding("inconsistent", layout.CONTENTS, message)


def _check_signature(bag: BundleReader) -> Iterator[Finding]:
    if bag.contents.signed_by is None:
        return
    signature = bag.container.read(layout.SIGNATURE, sshsig.LARGEST_SIGNATURE)
    if signature is None:
        yield Finding("missing", layout.SIGNATURE, f"is missing, though {layout.CONTENTS} names a signer")
    elif not sshsig.is_signed_by(sshsig.parse_key(bag.contents.signed_by), bag.tag_manifest, signature):
        message = f"is not a signature of {layout.TAG_MANIFEST} by the key in {layout.CONTENTS}"
        yield Finding("bad-signature", layout.SIGNATURE, message)
