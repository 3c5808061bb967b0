"""For work that goes over all of a run's nodes several times."""

from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import astuple, replace

from evidence.reading.reader import Reader
from evidence.reading.run import Run
from evidence.records.canonical import Record
from evidence.records.node import Entry, Trace

R = TypeVar("R", bound=Record)


class RememberingRun(Run):
    """Reads, checks and parses each node's records only once.

    Records repeat each other's ids, digests and kinds, so it keeps one copy of each, to save memory.
    """

    def __init__(self, reader: Reader, opened: Run | None = None) -> None:
        super().__init__(reader, opened)
        self._traces: dict[str, Trace] = {}
        self._inputs: dict[str, list[Entry]] = {}
        self._outputs: dict[str, list[Entry]] = {}
        nodes = self.manifest.nodes.items()
        texts = {
            text: text for name, node in nodes for text in (name, node.key, node.node_fingerprint) if text
        }
        self._one_copy = texts.setdefault

    @cached_property
    def sources(self) -> list[Entry]:
        return self._entries(super().sources)

    def trace(self, node_id: str) -> Trace:
        if node_id not in self._traces:
            trace, one = super().trace(node_id), self._one_copy
            self._traces[node_id] = replace(
                trace,
                node_id=one(trace.node_id, trace.node_id),
                step=one(trace.step, trace.step),
                run=one(trace.run, trace.run),
                key=one(trace.key, trace.key),
                proof=self._shared(trace.proof),
                execution=self._shared(trace.execution),
            )
        return self._traces[node_id]

    def inputs(self, trace: Trace) -> list[Entry]:
        if (key := trace.node_id) not in self._inputs:
            self._inputs[key] = self._entries(super().inputs(trace))
        return self._inputs[key]

    def outputs(self, trace: Trace) -> list[Entry]:
        if (key := trace.node_id) not in self._outputs:
            self._outputs[key] = self._entries(super().outputs(trace))
        return self._outputs[key]

    def _entries(self, entries: list[Entry]) -> list[Entry]:
        return [self._shared(entry) for entry in entries]

    def _shared(self, record: R) -> R:
        one = self._one_copy
        fields: list[Any] = [one(field, field) if type(field) is str else field for field in astuple(record)]
        return type(record)(*fields)
