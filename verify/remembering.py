"""For work that goes over all of a run's nodes several times."""

from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import astuple, replace

from evidence.reading.reader import Reader
from evidence.reading.run import Run
from evidence.records.canonical import Record
from evidence.records.node import INPUTS, OUTPUTS, Entry, Trace

R = TypeVar("R", bound=Record)


class RememberingRun(Run):
    """Reads, checks and parses each node's records only once.

    Records repeat each other's ids, digests and kinds. To save memory, it keeps one copy of each.
    """

    def __init__(self, reader: Reader, opened: Run | None = None) -> None:
        super().__init__(reader, opened)
        self._remembers = True
        self._traces: dict[str, Trace] = {}
        self._indexes: dict[str, dict[str, list[Entry]]] = {INPUTS: {}, OUTPUTS: {}}
        nodes = self.manifest.nodes.items()
        texts = (text for name, node in nodes for text in (name, node.key, node.node_fingerprint) if text)
        self._texts: dict[Any, Any] = {text: text for text in texts}

    def have_read_all(self) -> None:
        """No more records will come, so the table of texts can go."""
        self._texts.clear()

    def forget(self) -> None:
        """Make room for another run: from now on, records are read again when they are asked for."""
        self._remembers = False
        self._traces, self._indexes, self._texts = {}, {}, {}
        for name in ("plan_file", "sources"):
            vars(self).pop(name, None)

    @cached_property
    def sources(self) -> list[Entry]:
        return list(map(self._compact_entry, super().sources))

    def trace(self, node_id: str) -> Trace:
        if node_id not in self._traces and not self._remembers:
            self._traces = {node_id: super().trace(node_id)}  # questions about a node come together
        elif node_id not in self._traces:
            trace, one_copy = super().trace(node_id), self._texts.setdefault
            self._traces[node_id] = replace(
                trace,
                node_id=one_copy(trace.node_id, trace.node_id),
                step=one_copy(trace.step, trace.step),
                run=one_copy(trace.run, trace.run),
                key=one_copy(trace.key, trace.key),
                proof=self._compact(trace.proof),
                execution=self._compact(trace.execution),
            )
        return self._traces[node_id]

    def _index(self, trace: Trace, name: str) -> list[Entry]:
        if not self._remembers:
            return super()._index(trace, name)
        known = self._indexes[name]
        if trace.node_id not in known:
            known[trace.node_id] = list(map(self._compact_entry, super()._index(trace, name)))
        return known[trace.node_id]

    def _compact_entry(self, entry: Entry) -> Entry:
        """There may be millions, so the fields are spelled out, not tested one by one as in `_compact`."""
        one_copy = self._texts.setdefault
        path, role, sha256, size, kind, media, port, node, fingerprint, origin, executable = astuple(entry)
        return Entry(
            one_copy(path, path),
            role,
            one_copy(sha256, sha256),
            size,
            one_copy(kind, kind),
            one_copy(media, media),
            one_copy(port, port),
            node and one_copy(node, node),
            fingerprint and one_copy(fingerprint, fingerprint),
            origin and one_copy(origin, origin),
            executable,
        )

    def _compact(self, record: R) -> R:
        one_copy = self._texts.setdefault
        fields: list[Any] = [one_copy(each, each) if type(each) is str else each for each in astuple(record)]
        return type(record)(*fields)
