import shlex
from collections.abc import Iterator

import click
import msgspec

from bundle.checkout import Checkout
from bundle.importing import Import, import_bundle
from evidence import wording
from evidence_cli import options
from evidence_cli.terminal import Reply, progress_bar, replies


@click.command("import-bundle")
@click.argument("bundle")
@click.option("--checkout", metavar="DIR", help="Also write out the project, to edit and run.")
@options.store
@replies
def command(bundle: str, checkout: str | None, store: str | None) -> Reply:
    """Verify BUNDLE and add its run to the store, for show, diff and replay. The cache is left alone."""
    with progress_bar() as progress:
        done = import_bundle(bundle, store=store, checkout=checkout, progress=progress)
    return Reply({"ok": True, **msgspec.structs.asdict(done)}, _summary(done))


def _summary(done: Import) -> Iterator[str]:
    what = f"{done.mode}, {wording.count(done.payloads, 'file')}"
    if done.was_there:
        yield f"Run {done.run} was here already; it now has all that the bundle holds ({what})."
    else:
        yield f"Imported run {done.run} ({what}): verified, not re-run."
    yield f"  Run digest  {done.digest}"
    yield f"  Signature   {f'unpinned: {done.signature.key}' if done.signature else 'none'}"
    if done.checkout:
        yield from _checked_out(done.checkout)
    else:
        yield f"Look at it with `evidence show {done.run}`."


def _checked_out(checkout: Checkout) -> Iterator[str]:
    yield f"Wrote {wording.count(checkout.files, 'file')} to {checkout.path}."
    remarks = {
        "Not in the bundle": checkout.absent,
        "From outside the author's project, so point the pipeline at them": checkout.outside,
        "Not written, as their paths are unsafe or taken": checkout.withheld,
    }
    yield from (f"  {remark}: {wording.listing(paths)}" for remark, paths in remarks.items() if paths)
    if checkout.pipeline not in checkout.absent:
        run = f"cd {shlex.quote(checkout.path)} && evidence run {shlex.quote(checkout.pipeline)}"
        yield f"Read the code first, since `run` has no sandbox. Then: {run}"
