"""The folders `nodes/<id>` of a run that is being made."""

from collections.abc import Mapping
from functools import partial
from itertools import islice

from evidence.records.canonical import Digest
from evidence.records.run import NodeSummary
from evidence.store.forks import Forks
from evidence.store.runs import Runs

_FEWEST_WORTH_A_PROCESS = 2000


class NodeLinks:
    """Most can be made while the last steps run."""

    def __init__(self, runs: Runs, run_id: str) -> None:
        self._runs, self._run_id = runs, run_id
        self._begun: dict[str, Digest] = {}
        self._forks = Forks()

    def begin(self, settled: Mapping[str, NodeSummary]) -> None:
        """Have another process start on the new ones, if they are many. `settled` only grows, at its end."""
        if len(settled) - len(self._begun) >= _FEWEST_WORTH_A_PROCESS:
            added = {name: node.trace or "" for name, node in islice(settled.items(), len(self._begun), None)}
            self._forks.start(partial(self._runs.link_nodes, self._run_id, added, may_copy=False))
            self._begun |= added

    def finish(self, traces: Mapping[str, Digest]) -> None:
        """Leave exactly these. A node that was decided anew may have ended otherwise than was expected."""
        self.close()
        for node_id, trace in self._begun.items():
            if traces.get(node_id) != trace:
                self._runs.unlink_node(self._run_id, node_id)
        self._runs.link_nodes(self._run_id, traces)

    def close(self) -> None:
        self._forks.close()
