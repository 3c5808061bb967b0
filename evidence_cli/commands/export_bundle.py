import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from bundle.citation import CITATION_FILE, stated
from bundle.export import Export, export_bundle
from evidence import wording
from evidence.errors import UsageError
from evidence.reading.reader import Mode
from evidence_cli import options
from evidence_cli.terminal import Reply, progress_bar, replies

if TYPE_CHECKING:
    from bundle.signing import Signer

MOST_SHOWN = 20


@click.command("export-bundle")
@options.run_argument
@click.option("-o", "--output", required=True, metavar="OUT", help="NAME.tar.zst, NAME.zip, or a folder.")
@click.option("--with-files", is_flag=True, help="Records, logs, code, inputs and outputs. [default]")
@click.option("--manifest-only", is_flag=True, help="Records, logs and digests, but no files.")
@click.option("--without-artifacts", is_flag=True, help="Only the plan, the provenance and the code.")
@click.option(
    "--omit", multiple=True, metavar="GLOB", help="Leave out these nodes' outputs; replay remakes them."
)
@click.option(
    "--by-reference",
    multiple=True,
    metavar="GLOB[=URL]",
    help="Leave out large or private files, keeping their digests.",
)
@click.option("--sign", metavar="KEY", help="Sign with this Ed25519 SSH private key.")
@click.option("--title", default="", help=f"This and the next three override {CITATION_FILE}.")
@click.option(
    "--author", "authors", multiple=True, metavar="'NAME <ORCID>'", help="Once each; the ORCID is optional."
)
@click.option(
    "--licence", "--license", "licence", default="", metavar="ID", help="An SPDX id, such as CC-BY-4.0."
)
@click.option("--doi", default="", metavar="DOI", help="Such as the one that the archive reserved.")
@click.option("--allow-secrets", is_flag=True, help="Pack even private keys and declared secrets.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@options.from_dirs
@options.store
@replies
def command(
    run: str | None,
    output: str,
    with_files: bool,
    manifest_only: bool,
    without_artifacts: bool,
    omit: tuple[str, ...],
    by_reference: tuple[str, ...],
    sign: str | None,
    title: str,
    authors: tuple[str, ...],
    licence: str,
    doi: str,
    allow_secrets: bool,
    force: bool,
    from_dirs: tuple[str, ...],
    store: str | None,
) -> Reply:
    """Pack RUN into a bundle to archive. Everything that is packed is checked on the way."""
    if with_files + manifest_only + without_artifacts > 1:
        raise UsageError(
            "a bundle has one mode", "give one of --with-files, --manifest-only and --without-artifacts"
        )
    mode: Mode = (
        "manifest-only" if manifest_only else "without-artifacts" if without_artifacts else "with-files"
    )
    citation = stated(title, authors, licence, doi)
    signer = _signer(sign) if sign is not None else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half-written archive is removed
    with progress_bar() as progress:
        export = export_bundle(
            run,
            output,
            mode=mode,
            omit=omit,
            by_reference=by_reference,
            citation=citation,
            signer=signer,
            allow_secrets=allow_secrets,
            force=force,
            store=store,
            from_dirs=from_dirs,
            progress=progress,
        )
    return Reply({"ok": True, **msgspec.structs.asdict(export)}, _summary(export))


def _signer(key: str) -> "Signer":
    from bundle.signing import Signer  # cryptography is slow to load

    def passphrase() -> str:
        given = os.environ.get("EVIDENCE_KEY_PASSPHRASE", "")
        if given or not sys.stdin.isatty():
            return given
        return str(click.prompt(f"Passphrase for {key}", hide_input=True, err=True))

    return Signer(key, passphrase)


def _summary(export: Export) -> Iterator[str]:
    yield f"Wrote {export.path} ({wording.size(export.size)}, {export.mode})."
    for heading, text in _rows(export):
        yield f"  {heading:<11} {text}"
    if export.derived:
        yield "Inside, though made from what was left out by reference:"
        yield from _first(export.derived)
    if export.secrets:
        yield "Inside, as --allow-secrets permits:"
        yield from _first([f"{found.subject} holds {found.holds}" for found in export.secrets])
    if export.suspicions:
        yield "Look at these before you publish; --by-reference leaves a file out:"
        yield from _first([f"{found.subject} seems to hold {found.holds}" for found in export.suspicions])


def _rows(export: Export) -> Iterator[tuple[str, str]]:
    yield "Run", export.run + ("" if export.status == "succeeded" else f" ({export.status})")
    yield "Run digest", export.digest
    files = f"{wording.count(export.payloads, 'file')} ({wording.size(export.payload_bytes)}) and "
    yield (
        "Inside",
        f"{files if export.payloads else ''}{wording.count(export.records, 'record')}, all checked",
    )
    absent = Counter(str(item.reason) for item in export.left_out)
    absent[f"not carried in {export.mode}"] = export.not_carried - len(export.left_out)
    reasons = [f"{wording.count(number, 'file')} {reason}" for reason, number in absent.items() if number]
    reasons += ["the nodes' records"] if export.mode == "without-artifacts" else []
    yield "Not inside", f"{', '.join(reasons)} (not checked)" if reasons else "no file of the run"
    yield "Signature", export.signed_by or "none (add one with --sign KEY)"
    credit = export.citation
    lacking = [
        name
        for name, given in (
            ("title", credit.title),
            ("authors", credit.authors),
            ("licence", credit.licences),
        )
        if not given
    ]
    if lacking:
        yield "Not stated", f"{wording.listing(lacking)} (add a {CITATION_FILE}, or see --help)"
    yield "Privacy", "searched for private keys and declared secrets, but not inside compressed files"
    if export.unsought_secrets:
        yield "", f"not searched for {wording.listing(export.unsought_secrets)}: unset here, or too short"
    if export.unsearched_bytes:
        size = wording.size(export.unsearched_bytes)
        yield "", f"{size} of large or binary files was not searched for other credentials"


def _first(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:MOST_SHOWN])
    if len(lines) > MOST_SHOWN:
        yield f"  and {len(lines) - MOST_SHOWN:,} more; --json lists them all"
