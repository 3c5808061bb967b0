"""A run as the members of a BagIt bag (RFC 8493), in the order in which they are packed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from bundle.citation import Citation
from bundle.contents import AsExported, in_packing_order, payload_chunks
from bundle.crate import crate_of
from bundle.leaks import LeakSearch
from bundle.members import LARGEST_CHUNK, SMALLEST_BATCH, Member, member_of
from bundle.placement import place_payloads
from bundle.readme import readme_of
from bundle.report.page import Occasion, page_of
from evidence.progress import Progress
from evidence.reading.payloads import Payload, payloads
from evidence.reading.run import Run
from evidence.records.canonical import Digest, digest_of
from evidence.records.node import LOGS, Entry
from evidence.records.run import PLAN, PROVENANCE
from evidence.store.hashing import hash_stream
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
    citation: Citation


def bag_members(
    run: RememberingRun,
    cargo: Cargo,
    sign: Callable[[bytes], bytes] | None,
    search: LeakSearch,
    progress: Progress,
) -> Iterator[Member]:
    """From now on, `run` shows only what is carried.

    The documents come first, so that a large run's records are let go before the archive's index grows.
    """
    run.reader = AsExported(run.reader, cargo.contents, cargo.records, cargo.payloads)
    results = run.results if run.has_nodes else []
    places = place_payloads((*results, *run.code, *run.sources), cargo.payloads)
    tags: dict[str, Digest] = {}
    listing: dict[str, Digest] = {}

    yield _listed(layout.README, readme_of(run, cargo.contents, places, cargo.citation), tags)
    if run.has_nodes:
        yield _listed(layout.REPORT, _report(run, places, cargo.citation), tags)
    crate = _spooled(layout.CRATE, crate_of(run, places, cargo.citation), listing)
    size = 0
    for member in chain(crate, _data(run, cargo, places, listing, search, progress)):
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


def _spooled(name: str, pieces: Iterable[bytes], manifest: dict[str, Digest]) -> Iterator[Member]:
    """The same, for one that may be too large to hold. It must be read before the next is asked for."""
    with SpooledTemporaryFile(LARGEST_CHUNK) as file:
        for piece in pieces:
            file.write(piece)
        size = file.tell()
        file.seek(0)
        manifest[name] = hash_stream(file)
        file.seek(0)
        yield Member(name, size, iter(partial(file.read, SMALLEST_BATCH), b""))


def _report(run: Run, places: Mapping[Digest, str], citation: Citation) -> bytes:
    """It says that the payloads were hashed: the bundle comes to be only if they all are, and match."""
    answers = with_payloads(answers_for(run, is_bundle=True), payloads(run), places, ())
    packed = Verification([], answers=answers, present=frozenset(places))
    return page_of(run, packed, Occasion(citation, is_bundled=True))


def _data(
    run: RememberingRun,
    cargo: Cargo,
    places: Mapping[Digest, str],
    listing: dict[str, Digest],
    search: LeakSearch,
    progress: Progress,
) -> Iterator[Member]:
    """The records and the payloads, which need nothing parsed. Each is added to `listing`."""
    advance = tally(progress, "packing", sum(entry.size for entry in cargo.payloads.values()))
    run.forget()
    for name, digest in cargo.records.items():
        member = member_of(layout.RUN + name, run.read(name, digest))
        listing[member.name] = digest
        is_free_text = name.endswith((*LOGS, PLAN, PROVENANCE)) or layout.is_attachment(name)
        yield member._replace(chunks=search.watch(member.name, member.chunks)) if is_free_text else member
    for digest, entry in in_packing_order(cargo.payloads):
        listing[places[digest]] = digest
        chunks = search.watch(Payload(entry, None).subject, payload_chunks(run.reader, entry))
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
