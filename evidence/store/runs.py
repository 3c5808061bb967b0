"""The runs of a store: naming, finding and writing them."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from evidence.errors import Refused, UsageError, did_you_mean
from evidence.reading.run import Run, refuse
from evidence.records.attachments import Audit, Replay
from evidence.records.canonical import Digest, digest_of, encode
from evidence.records.names import portable_name
from evidence.records.run import ATTACHMENTS, IMPORTED, MANIFEST, RUN_FILES, node_folder
from evidence.store.executions import Executions
from evidence.store.files import (
    descriptor_of,
    names_in,
    read_if_present,
    remove,
    sync_file_system,
    write_atomically,
    write_new,
)
from evidence.store.folder_reader import LITTER, FolderReader
from evidence.wording import listing

_LINKED = Executions("../../../executions")
"""As a run's `nodes` folder sees them."""


class Runs:
    def __init__(self, store_root: str) -> None:
        self.store_root = store_root
        self.root = f"{store_root}/runs"

    def path(self, run_id: str) -> str:
        return f"{self.root}/{run_id}"

    def ids(self) -> list[str]:
        """Oldest first, unfinished ones included."""
        return [name for name in names_in(self.root) if not name.startswith(".")]

    def resolve(self, reference: str | None) -> str:
        """The id of the latest run, or of the one whose id or digest starts with `reference`."""
        ids = self.ids()
        if not ids and reference is None:
            raise refuse("missing", self.store_root, "holds no run; make one with `evidence run`")
        if reference is None or reference in ids:
            return reference or ids[-1]
        matches = [run_id for run_id in ids if run_id.startswith(reference)]
        matches = matches or [run_id for run_id in ids if self._digest(run_id).startswith(reference)]
        if len(matches) > 1:
            raise UsageError(f"{reference!r} could be {listing(matches)}", "type more of the id")
        if not matches:
            advice = did_you_mean(reference, ids[-5:]) if ids else "check the path; this store has no runs"
            raise UsageError(f"there is no run or bundle {reference!r}", advice)
        return matches[0]

    def _digest(self, run_id: str) -> str:
        manifest = read_if_present(f"{self.path(run_id)}/{MANIFEST}")
        return digest_of(manifest) if manifest else ""

    def open(self, reference: str | None = None) -> Run:
        return Run(FolderReader(self.path(self.resolve(reference)), self.store_root))

    def finished(self, but: Container[str] = ()) -> Iterator[Run]:
        """Those with a readable manifest, newest first."""
        for run_id in reversed(self.ids()):
            if run_id in but:
                continue
            if self.latest and self.latest.id == run_id:
                yield self.latest
                continue
            with suppress(Refused):
                yield Run(FolderReader(self.path(run_id), self.store_root))

    @cached_property
    def latest(self) -> Run | None:
        """As it was when first asked for. None also if it is unfinished or unreadable."""
        with suppress(Refused):
            return self.open()
        return None

    def is_imported(self, run_id: str) -> bool:
        return os.path.exists(f"{self.path(run_id)}/{IMPORTED}")

    def begin(self, run_id: str) -> None:
        """From here until `finish`, the run shows as unfinished."""
        os.makedirs(f"{self.path(run_id)}/nodes", exist_ok=True)

    def link_nodes(self, run_id: str, traces: Mapping[str, Digest], *, may_copy: bool = True) -> None:
        """Make each `nodes/<id>` that is not there yet stand for a stored execution."""
        nodes = f"{self.path(run_id)}/nodes"
        present = set(os.listdir(nodes))
        for node_id, trace in traces.items():
            if (name := portable_name(node_id)) in present:
                continue
            try:
                os.symlink(_LINKED.path(trace), f"{nodes}/{name}")
            except (PermissionError, NotImplementedError):  # a file system without links
                if may_copy:
                    from shutil import copytree

                    copytree(Executions(f"{self.store_root}/executions").path(trace), f"{nodes}/{name}")

    def unlink_node(self, run_id: str, node_id: str) -> None:
        remove(f"{self.path(run_id)}/{node_folder(node_id)}")

    def is_linked(self, run_id: str, traces: Mapping[str, Digest]) -> bool:
        """Whether each of these nodes' folders stands for this execution."""
        return self._lead_to(run_id, map(portable_name, traces), traces.values())

    def _lead_to(self, run_id: str, names: Iterable[str], traces: Iterable[Digest]) -> bool:
        try:
            with descriptor_of(f"{self.path(run_id)}/nodes/") as nodes:
                return [os.readlink(name, dir_fd=nodes) for name in names] == list(map(_LINKED.path, traces))
        except OSError:
            return False

    def holds_only(self, run_id: str, traces: Mapping[str, Digest]) -> bool:
        """Whether these nodes are linked, and the run's folders hold nothing else but its own files."""
        folder, node_names = self.path(run_id), list(map(portable_name, traces))
        expected = {"nodes": set(node_names), "": {"nodes", ATTACHMENTS.rstrip("/")}}
        for member in (MANIFEST, *RUN_FILES):
            parent, _, name = member.rpartition("/")
            expected.setdefault(parent, set()).add(name)
            expected[""].add(parent)
        try:
            strays = [set(os.listdir(f"{folder}/{parent}")) - names for parent, names in expected.items()]
        except OSError:
            return False
        is_tidy = all(name.startswith(LITTER) for names in strays for name in names)
        return is_tidy and self._lead_to(run_id, node_names, traces.values())

    def put_files(self, run_id: str, files: Mapping[str, bytes]) -> None:
        """Of an unfinished run. If this fails, it may be tried again."""
        for name, data in files.items():
            os.makedirs(os.path.dirname(path := f"{self.path(run_id)}/{name}"), exist_ok=True)
            remove(path)
            write_new(path, data)

    def finish(self, run_id: str, manifest: bytes) -> None:
        """Write the manifest last, once all that it points at is on the disk."""
        folder = self.path(run_id)
        sync_file_system(folder)
        write_atomically(f"{folder}/{MANIFEST}", manifest, durably=True)


def attach(folder: str, record: Audit | Replay) -> None:
    """Keep what an audit or a replay found beside the run in `folder`. The run's digest stays as it is."""
    os.makedirs(f"{folder}/{ATTACHMENTS}", exist_ok=True)
    name = f"{type(record).__name__.lower()}-{record.id}.json"
    write_atomically(f"{folder}/{ATTACHMENTS}{name}", encode(record), durably=True)
