"""`evidence import-bundle`: bring a bundle's run into a store. A stranger's results never enter the cache."""

import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from bundle.checkout import Checkout, check_out, claim
from bundle.contents import in_packing_order, record_digests
from evidence.errors import Refused, UsageError
from evidence.progress import Progress, silent
from evidence.reading.payloads import payloads
from evidence.reading.reader import Mode
from evidence.reading.run import Run, refuse
from evidence.records.canonical import Digest, Record, digest_of, encode
from evidence.records.node import TRACE
from evidence.records.run import IMPORTED, MANIFEST, Imported, node_folder
from evidence.store import files
from evidence.store.executions import NodeFolder
from evidence.store.folder_reader import FolderReader
from evidence.store.objects import TINY, Objects
from evidence.store.store import STORE_NAME, Store
from verify.bundles.parallel import tally
from verify.opening import open_run
from verify.remembering import RememberingRun
from verify.verification import Signature, examine

_RUN_ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{1,32}")


class Import(Record, frozen=True, kw_only=True):
    run: str
    digest: Digest
    path: str
    """The run's folder."""
    mode: Mode
    payloads: int
    was_there: bool
    """The store had this run already; it gained only what it lacked."""
    signature: Signature | None
    checkout: Checkout | None


def import_bundle(
    bundle: str, *, store: str | None = None, checkout: str | None = None, progress: Progress = silent
) -> Import:
    """Verify the bundle, then add its run to the store. A checkout gets the run in a store of its own too."""
    if not os.path.exists(bundle):
        raise UsageError(f"there is no bundle {bundle}", "check the path")
    stores = _stores(bundle, store, checkout)
    with open_run(bundle) as opened:
        verification = examine(opened, progress)
        if not verification.is_bundle:
            raise UsageError(
                f"{bundle} is a run, not a bundle", "pack it with `evidence export-bundle` first"
            )
        if not _RUN_ID.fullmatch(opened.id):
            raise refuse("malformed", MANIFEST, f"has {opened.id[:80]!r} for a run id")
        if not verification.ok:
            raise Refused(verification.findings, "nothing was imported; get the bundle again")
        run = RememberingRun(opened.reader, opened)  # only now, so that what the checks parsed is let go
        records = record_digests(run, run.reader.mode)
        was_there = _holds(stores[0], run)
        if checkout:
            claim(run, checkout)
        present = {d: p.entry for d, p in payloads(run).items() if d in verification.present}
        sizes = {digest: entry.size for digest, entry in in_packing_order(present)}
        advance = tally(progress, "importing", sum(sizes.values()))

        def unpack(target: Store) -> None:
            for digest, size in sizes.items():
                if target is stores[0] or not target.objects.adopt(stores[0].objects, digest):
                    _copy_payload(run, digest, size, target.objects)
                    advance(size)

        for target in stores:
            _add_run(run, records, target, unpack)
    stored = stores[0].runs.open(run.id)
    return Import(
        run=run.id,
        digest=run.digest,
        path=stores[0].runs.path(run.id),
        mode=run.reader.mode,
        payloads=len(sizes),
        was_there=was_there,
        signature=verification.signature,
        checkout=check_out(stored, checkout) if checkout else None,
    )


def _stores(bundle: str, store: str | None, checkout: str | None) -> list[Store]:
    """Never one inside an unpacked bundle, which would then no longer verify."""
    inside = os.path.join(os.path.realpath(bundle), "")
    found = [Store.find(store)]
    if checkout:
        found = [] if os.path.realpath(found[0].root).startswith(inside) else found
        found.append(Store(os.path.join(checkout, STORE_NAME)))
    if os.path.realpath(found[-1].root).startswith(inside):
        raise UsageError("this would write into the bundle itself", "work in a folder outside the bundle")
    return found


def _holds(store: Store, run: Run) -> bool:
    manifest = files.read_if_present(f"{store.runs.path(run.id)}/{MANIFEST}")
    if manifest is not None and digest_of(manifest) != run.digest:
        problem = refuse("inconsistent", f"run {run.id}", "is in this store already, with another digest")
        raise Refused(problem.findings, "import into another store, with --store")
    return manifest is not None


def _copy_payload(run: Run, digest: Digest, size: int, objects: Objects) -> None:
    if file := run.reader.open_payload(digest):
        with file:
            if (objects.put(file.read(size + 1)) if size <= TINY else objects.write(file)) == digest:
                return
    raise refuse("altered", digest, "changed while it was being imported")


def _add_run(run: Run, records: Mapping[str, Digest], store: Store, unpack: Callable[[Store], None]) -> None:
    """The manifest comes last: an interrupted import is an unfinished run, which importing again mends."""
    folder = store.runs.path(run.id)
    with store.lease() as scratch:
        earlier = FolderReader(folder, store.root) if _holds(store, run) else None
        store.runs.begin(run.id)
        with ThreadPoolExecutor(1) as pool:  # both are mostly the kernel making files, which needs no GIL
            nodes = pool.submit(_add_nodes, run, store, scratch.store)
            unpack(store)
        nodes.result()
        for name, digest in records.items():
            if name != MANIFEST and not name.startswith("nodes/"):
                _put_record(f"{folder}/{name}", run.read(name, digest), durably=earlier is not None)
        if earlier is None:
            _put_record(f"{folder}/{IMPORTED}", encode(_account(run, None, store)), durably=False)
        elif earlier.read(IMPORTED) is not None:
            files.sync_file_system(folder)  # the run is finished already, and is about to claim more
            _put_record(f"{folder}/{IMPORTED}", encode(_account(run, earlier, store)), durably=True)
        store.runs.finish(run.id, run.read(MANIFEST, run.digest))


def _add_nodes(run: Run, store: Store, scratch: str) -> None:
    traces = {}
    for node_id in run.recorded():
        node = _node_folder(run, node_id)
        store.executions.put(node, scratch)
        traces[node_id] = node.digest
        if not store.runs.is_linked(run.id, {node_id: node.digest}):
            store.runs.unlink_node(run.id, node_id)
    store.runs.link_nodes(run.id, traces)


def _put_record(path: str, data: bytes, *, durably: bool) -> None:
    if files.read_if_present(path) != data:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.write_atomically(path, data, durably=durably)


def _node_folder(run: Run, node_id: str) -> NodeFolder:
    trace, digest = run.trace(node_id), run.manifest.nodes[node_id].trace or ""
    contents = {name: run.node_file(trace, name) for name in trace.files}
    return NodeFolder(digest, trace, contents | {TRACE: run.read(f"{node_folder(node_id)}/{TRACE}", digest)})


def _account(run: Run, earlier: FolderReader | None, store: Store) -> Imported:
    """What is still absent on purpose, given every bundle of this run that has come in."""
    readers = [earlier, run.reader] if earlier else [run.reader]
    left_out = {digest: reason for reader in readers for digest, reason in reader.left_out.items()}
    return Imported(
        schema="evidence-imported/1",
        mode=min((reader.mode for reader in readers), key=get_args(Mode).index),
        left_out={d: reason for d, reason in left_out.items() if not earlier or not store.objects.holds(d)},
    )
