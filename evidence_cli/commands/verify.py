"""`evidence verify`"""

from collections.abc import Iterator

import click

from evidence import wording
from evidence.errors import Refused
from evidence_cli import options
from evidence_cli.terminal import Reply, progress_bar, replies
from verify.answers import in_words
from verify.verification import Verification, verify

MOST_SHOWN = 50


@click.command("verify")
@options.run_argument
@click.option("--signer", metavar="KEY.pub", help="Require a signature by this Ed25519 SSH key.")
@click.option("--expect", metavar="RUN_DIGEST", help="Require this run digest, such as a paper quotes.")
@options.from_dirs
@options.store
@replies
def command(
    run: str | None, signer: str | None, expect: str | None, from_dirs: tuple[str, ...], store: str | None
) -> Reply:
    """Check that RUN, a run or a bundle, is intact. Nothing is run, and every digest is recomputed."""
    with progress_bar() as progress:
        result = verify(
            run, store=store, signer=signer, expect=expect, from_dirs=from_dirs, progress=progress
        )
    document = {
        "ok": result.ok,
        "verdict": result.verdict,
        "findings": result.findings,
        "run": result.run,
        "digest": result.digest,
        "status": result.status,
        "signature": result.signature,
        "answers": result.answers,
        "supplied": result.supplied,
    }
    if not result.ok:
        return Reply(document, _refused(result), Refused.exit_code)
    return Reply(document, _intact(result, expect is not None))


def _refused(result: Verification) -> Iterator[str]:
    yield f"Refused: {wording.count(len(result.findings), 'finding')}."
    for finding in result.findings[:MOST_SHOWN]:
        yield f"  {finding.code:<13} {finding}"
    if len(result.findings) > MOST_SHOWN:
        yield f"  and {len(result.findings) - MOST_SHOWN:,} more; --json lists them all"


def _intact(result: Verification, is_expected: bool) -> Iterator[str]:
    assert result.answers
    yield f"Run {result.run}: {result.verdict}."
    rows = {}
    if result.status not in ("succeeded", "success"):
        rows["Status"] = f"{result.status}: the run is not recorded as a success"
    if result.digest:
        rows["Run digest"] = result.digest + (" (as expected)" if is_expected else "")
    if result.is_bundle:
        rows["Signature"] = _signature(result)
    for heading, text in (rows | in_words(result.answers)).items():
        yield f"  {heading:<13} {text}"


def _signature(result: Verification) -> str:
    if result.signature is None:
        return "none"
    if result.signature.state == "pinned":
        return f"valid, by the key that you gave ({result.signature.key})"
    return f"unpinned: made by {result.signature.key}, which could be anybody's key; check it with --signer"
