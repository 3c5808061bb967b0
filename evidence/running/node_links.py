"""The folders `nodes/<id>` of a run that is being made."""

from collections.abc import Mapping
from functools import partial

from evidence.records.canonical import Digest
from evidence.store.idlers import Idlers
from evidence.store.runs import Runs

_FEWEST_WORTH_A_PROCESS = 2000


class NodeLinks:
    """Most can be made while the last steps run."""

    def __init__(self, runs: Runs, run_id: str) -> None:
        self._runs, self._run_id = runs, run_id
        self._expected: dict[str, Digest] = {}
        self._begun: dict[str, Digest] = {}
        self._idlers = Idlers()

    def expect(self, node_id: str, trace: Digest) -> None:
        if node_id not in self._begun:
            self._expected[node_id] = trace

    def begin(self) -> None:
        """Have another process start on those that are expected, if they are many."""
        if len(self._expected) >= _FEWEST_WORTH_A_PROCESS:
            self._idlers.start(partial(self._runs.link_nodes, self._run_id, self._expected, may_copy=False))
            self._begun |= self._expected
            self._expected = {}

    def finish(self, traces: Mapping[str, Digest]) -> None:
        """Leave exactly these. A node that was decided anew may have ended otherwise than was expected."""
        self.close()
        for node_id, trace in self._begun.items():
            if traces.get(node_id) != trace:
                self._runs.unlink_node(self._run_id, node_id)
        self._runs.link_nodes(self._run_id, traces)

    def close(self) -> None:
        self._idlers.close()
