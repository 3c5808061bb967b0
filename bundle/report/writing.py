"""`evidence report`: verify a run, and write its page."""

import os
from collections.abc import Sequence

from bundle.credit import citation_of
from bundle.report.page import Occasion, page_of
from bundle.report.replayed import Replaying
from evidence.errors import UsageError
from evidence.reading.run import refuse
from evidence.records.canonical import Digest, Record
from evidence.store.files import write_atomically
from verify.bundles import layout
from verify.intact import open_intact

_MARK = b'<meta name="generator" content="evidence">'


class Report(Record, frozen=True):
    path: str
    size: int
    run: str
    digest: Digest
    verdict: str


def write_report(
    ref: str | None,
    output: str,
    *,
    store: str | None = None,
    from_dirs: Sequence[str] = (),
    replay: Replaying | None = None,
) -> Report:
    """Write the page of the latest run, or of the run or bundle `ref`."""
    check_destination(output)
    with open_intact(ref, store, from_dirs, recompute=True) as (run, verification):
        if replay and replay.record.run_digest != run.digest:
            raise refuse("inconsistent", f"run {run.id}", "is not the run that was replayed")
        page = page_of(run, verification, Occasion(citation_of(run), replay=replay))
    os.makedirs(os.path.dirname(output) or ".", exist_ok=True)
    write_atomically(output, page)
    return Report(output, len(page), run.id, run.digest, verification.verdict)


def check_destination(output: str) -> None:
    """Only an earlier report is replaced, and nothing is added to an unpacked bundle."""
    if not output.lower().endswith((".html", ".htm")) or os.path.isdir(output):
        raise UsageError(f"{output} cannot name the report", "give a file name that ends in .html")
    folder = os.path.realpath(output)
    while folder != (folder := os.path.dirname(folder)):
        if all(os.path.exists(os.path.join(folder, name)) for name in (layout.CONTENTS, layout.TAG_MANIFEST)):
            raise UsageError(f"{output} is in a bundle, which would no longer verify", "write it elsewhere")
    if os.path.exists(output):
        with open(output, "rb") as file:
            if _MARK not in file.read(1024):
                raise UsageError(f"{output} exists, and is not a report", "remove it, or give another name")
