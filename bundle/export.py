"""`evidence export-bundle`: pack a run for an archive, checking all that is packed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, get_args

from bundle.bagging import Cargo, bag_members
from bundle.citation import Citation
from bundle.contents import LOST_PAYLOAD, AsExported, record_digests
from bundle.credit import project_citation
from bundle.leaks import Leak, LeakSearch, search_for
from bundle.loading import Loader
from bundle.members import Member
from bundle.packing import check_destination, pack
from bundle.selection import Selection, select
from evidence.errors import Refused, UsageError
from evidence.progress import Progress, silent
from evidence.reading.checks import check_records
from evidence.reading.payloads import Payload, check_payloads
from evidence.reading.reader import Mode
from evidence.reading.run import Run
from evidence.records.canonical import Digest, Record
from evidence.records.names import portable_name
from evidence.store.folder_reader import FolderReader
from evidence.version import VERSION
from verify.bundles import layout, sshsig
from verify.opening import open_run, place_of
from verify.remembering import RememberingRun
from verify.verification import examine

if TYPE_CHECKING:
    from bundle.signing import Signer

PRODUCER = f"evidence-replay {VERSION}"


class Export(Record, frozen=True, kw_only=True):
    path: str
    size: int
    run: str
    digest: Digest
    status: str
    mode: Mode
    records: int
    payloads: int
    payload_bytes: int
    """What was checked and packed."""
    not_carried: int
    """The payloads that the bundle lacks, by its mode or as `left_out` says. None of them is vouched for."""
    left_out: list[layout.LeftOut]
    derived: list[str]
    """Carried, though made from something that is left out by reference."""
    secrets: list[Leak]
    """Empty unless they were allowed."""
    unsought_secrets: list[str]
    suspicions: list[Leak]
    unsearched_bytes: int
    """These four are those of `LeakSearch`."""
    signed_by: str | None
    citation: Citation


def export_bundle(
    ref: str | None,
    output: str,
    *,
    mode: Mode = "with-files",
    omit: Sequence[str] = (),
    by_reference: Sequence[str] = (),
    citation: Citation | None = None,
    signer: "Signer | None" = None,
    allow_secrets: bool = False,
    force: bool = False,
    store: str | None = None,
    from_dirs: Sequence[str] = (),
    progress: Progress = silent,
) -> Export:
    """Write the run to `output`: a .tar.zst, a .zip or a folder. `citation` overrides the project's file."""
    check_destination(output, force=force)
    if omit and mode != "with-files":
        raise UsageError(f"--omit has no meaning with --{mode}, which carries no outputs", "leave it out")
    with open_run(ref, store, from_dirs) as opened, ExitStack() as stack:
        _check_mode(opened.reader.mode, mode, bool(from_dirs))
        loader = Loader(run := RememberingRun(opened.reader, opened))
        if mode == "with-files" and not by_reference:  # what is private is not to be read at all
            loader.get_ahead(stack)
        _require_whole(run, progress)
        if from_dirs and mode != "manifest-only":
            _find_stand_ins(run)
        selection = select(run, mode, omit, by_reference)
        citation = (citation or Citation()).over(project_citation(run))
        contents = layout.Contents(
            bundle_version="export-bundle/v0.1",
            export_mode=mode,
            producer=PRODUCER,
            run=run.id,
            run_digest=run.digest,
            left_out=list(selection.left_out.values()),
            signed_by=sshsig.key_text(signer.public_key) if signer else None,
        )
        records = record_digests(run, mode)
        search = search_for(run)
        run.reader = AsExported(run.reader, contents, records, selection.carried)
        cargo = Cargo(contents, records, selection.carried, loader, citation)
        members = bag_members(run, cargo, signer.sign if signer else None, search, progress)
        if not allow_secrets:
            members = _unless_secret(members, search)
        try:
            size = pack(output, f"evidence-{portable_name(run.id)[:80]}", members, force=force)
        except Refused as refusal:
            raise _all_damage(run, selection) or refusal from None
    return Export(
        path=output,
        size=size,
        run=run.id,
        digest=run.digest,
        status=run.manifest.status,
        mode=mode,
        records=len(records),
        payloads=len(selection.carried),
        payload_bytes=sum(entry.size for entry in selection.carried.values()),
        not_carried=len(selection.payloads) - len(selection.carried),
        left_out=contents.left_out,
        derived=selection.derived,
        secrets=search.secrets,
        unsought_secrets=search.unsought,
        suspicions=search.suspicions,
        unsearched_bytes=search.unsearched,
        signed_by=sshsig.fingerprint(signer.public_key) if signer else None,
        citation=citation,
    )


def _check_mode(held: Mode, wanted: Mode, is_supplied: bool) -> None:
    richest_first = get_args(Mode)
    if richest_first.index(wanted) < richest_first.index(held) and not (
        is_supplied and held == "manifest-only"
    ):
        raise UsageError(
            f"this run came as {held}, so it lacks what {wanted} carries", f"export it with --{held}"
        )


def _require_whole(run: Run, progress: Progress) -> None:
    """A store's payloads are checked as they are packed; a bundle must be intact before it is repacked."""
    is_stored = isinstance(place_of(run), FolderReader)
    if findings := list(check_records(run)) if is_stored else examine(run, progress).findings:
        raise Refused(
            findings, "export another run; `evidence export-diagnostics` packs a damaged one for support"
        )


def _find_stand_ins(run: Run) -> None:
    """Let a supplied copy stand in for a store's large source that has since been edited."""
    if isinstance(place_of(run), FolderReader):
        run.reader.payload_digests([entry.sha256 for entry in run.sources if entry.sha256])


def _unless_secret(members: Iterable[Member], search: LeakSearch) -> Iterator[Member]:
    """Raises only after the last member, so that the user is told of every file."""
    yield from members
    if search.secrets:
        raise UsageError(
            "\n".join(f"{leak.subject} holds {leak.holds}" for leak in search.secrets),
            "nothing was written; remove the secret and run again, leave the file out with --by-reference, "
            "or add --allow-secrets if it may be published",
        )


def _all_damage(run: Run, selection: Selection) -> Refused | None:
    """Packing stops at the first bad payload; the user is told of them all."""
    expected = {digest: Payload(entry, None) for digest, entry in selection.carried.items()}
    findings = list(check_payloads(expected, run.reader.payload_digests(expected)))
    return Refused(findings, LOST_PAYLOAD) if findings else None
