"""A run as the members of a BagIt bag (RFC 8493), in the order in which they are packed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

import zstandard

from bundle.citation import Citation
from bundle.contents import in_packing_order
from bundle.crate import crate_of
from bundle.leaks import LeakSearch
from bundle.loading import Loader
from bundle.members import Member, batched, member_of
from bundle.placement import place_payloads
from bundle.readme import readme_of
from bundle.report.page import Occasion, page_of
from evidence.progress import Progress
from evidence.reading.payloads import Payload, payloads
from evidence.reading.run import Run
from evidence.records.canonical import Digest, digest_of
from evidence.records.node import LOGS, Entry
from evidence.records.run import PLAN, PROVENANCE
from verify.answers import answers_for, with_payloads
from verify.bundles import layout
from verify.bundles.parallel import tally
from verify.remembering import RememberingRun
from verify.verification import Verification

DECLARATION = b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"


class Cargo(NamedTuple):
    """What a bundle carries of a run."""

    contents: layout.Contents
    records: Mapping[str, Digest]
    payloads: Mapping[Digest, Entry]
    loader: Loader
    citation: Citation


def bag_members(
    run: RememberingRun,
    cargo: Cargo,
    sign: Callable[[bytes], bytes] | None,
    search: LeakSearch,
    progress: Progress,
) -> Iterator[Member]:
    """The documents come first, so that a large run's records are let go before the archive's index grows."""
    results = run.results if run.has_nodes else []
    places = place_payloads((*results, *run.code, *run.sources), cargo.payloads)
    tags: dict[str, Digest] = {}
    listing: dict[str, Digest] = {}

    yield _listed(layout.README, readme_of(run, cargo.contents, places, cargo.citation), tags)
    if run.has_nodes:
        yield _listed(layout.REPORT, _report(run, places, cargo.citation), tags)
    yield (crate := _listed_piecemeal(layout.CRATE, crate_of(run, places, cargo.citation), listing))
    run.forget()
    size = crate.size
    for member in _data(run, cargo, places, listing, search, progress):
        size += member.size
        yield member
    yield _listed(layout.DECLARATION, DECLARATION, tags)
    yield _listed(layout.CONTENTS, layout.format_contents(cargo.contents), tags)
    yield _listed(layout.INFO, _info(cargo.contents, size, len(listing)), tags)
    yield _listed(layout.MANIFEST, layout.format_manifest(listing), tags)
    yield member_of(layout.TAG_MANIFEST, tag_manifest := layout.format_manifest(tags))
    if sign:
        yield member_of(layout.SIGNATURE, sign(tag_manifest))


def _listed(name: str, data: bytes, manifest: dict[str, Digest]) -> Member:
    manifest[name] = digest_of(data)
    return member_of(name, data)


def _listed_piecemeal(name: str, pieces: Iterable[bytes], manifest: dict[str, Digest]) -> Member:
    """The same, for a document that is held compressed, since it may take a tenth of the memory."""
    digest, size, held = sha256(), 0, []
    for chunk in map(b"".join, batched(pieces, len)):
        digest.update(chunk)
        size += len(chunk)
        held.append(zstandard.compress(chunk, level=1))
    manifest[name] = digest.hexdigest()
    return Member(name, size, map(zstandard.decompress, held))


def _report(run: Run, places: Mapping[Digest, str], citation: Citation) -> bytes:
    """It says that the payloads were hashed: the bundle comes to be only if they all are, and match."""
    answers = with_payloads(answers_for(run, is_bundle=True), payloads(run), places, ())
    packed = Verification([], answers=answers, present=frozenset(places))
    return page_of(run, packed, Occasion(citation, is_bundled=True))


def _data(
    run: Run,
    cargo: Cargo,
    places: Mapping[Digest, str],
    listing: dict[str, Digest],
    search: LeakSearch,
    progress: Progress,
) -> Iterator[Member]:
    """The records and the payloads, which need nothing parsed. Each is added to `listing`."""
    advance = tally(progress, "packing", sum(entry.size for entry in cargo.payloads.values()))
    for name, digest in cargo.records.items():
        member = member_of(layout.RUN + name, run.read(name, digest))
        listing[member.name] = digest
        is_free_text = name.endswith((*LOGS, PLAN, PROVENANCE)) or layout.is_attachment(name)
        yield member._replace(chunks=search.watch(member.name, member.chunks)) if is_free_text else member
    for digest, entry in in_packing_order(cargo.payloads):
        listing[places[digest]] = digest
        chunks = search.watch(Payload(entry, None).subject, cargo.loader.chunks(entry))
        yield Member(places[digest], entry.size, _counted(chunks, advance), entry.executable)


def _counted(chunks: Iterable[bytes], advance: Callable[[int], None]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        advance(len(chunk))


def _info(contents: layout.Contents, size: int, count: int) -> bytes:
    return (
        f"Bag-Software-Agent: {contents.producer}\n"
        f"External-Identifier: sha256:{contents.run_digest}\n"
        f"Payload-Oxum: {size}.{count}\n"
    ).encode()
