"""For work that goes over all of a run's nodes several times."""

from evidence.reading.reader import Reader
from evidence.reading.run import Run
from evidence.records.node import Entry, Trace


class RememberingRun(Run):
    """Reads, checks and parses each node's records only once."""

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._traces: dict[str, Trace] = {}
        self._inputs: dict[str, list[Entry]] = {}
        self._outputs: dict[str, list[Entry]] = {}

    def trace(self, node_id: str) -> Trace:
        if node_id not in self._traces:
            self._traces[node_id] = super().trace(node_id)
        return self._traces[node_id]

    def inputs(self, trace: Trace) -> list[Entry]:
        if (key := trace.node_id) not in self._inputs:
            self._inputs[key] = super().inputs(trace)
        return self._inputs[key]

    def outputs(self, trace: Trace) -> list[Entry]:
        if (key := trace.node_id) not in self._outputs:
            self._outputs[key] = super().outputs(trace)
        return self._outputs[key]
