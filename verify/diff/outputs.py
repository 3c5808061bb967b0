"""Which nodes' outputs, and which results, changed."""

from msgspec.structs import replace

from evidence.records.attachments import FileVerdict, Verdict
from evidence.records.node import Entry
from evidence.records.plan import Comparison
from verify.compare import compare_outputs
from verify.diff.files import Opened
from verify.diff.report import NodeDiff, ResultDiff
from verify.diff.rows import changed_rows, is_table


class Outputs:
    """The first run is the reference: its steps' declarations are the ones that apply."""

    def __init__(self, a: Opened, b: Opened) -> None:
        self._a, self._b = a, b
        self._judged: dict[tuple[str | None, str | None], FileVerdict] = {}

    def nodes(self) -> dict[str, NodeDiff]:
        ids = self._a.run.manifest.nodes | self._b.run.manifest.nodes
        return {node_id: self._node(node_id, ids[node_id].step) for node_id in sorted(ids)}

    def _node(self, node_id: str, step: str) -> NodeDiff:
        was, now = (side.run.manifest.nodes.get(node_id) for side in (self._a, self._b))
        if was is None or now is None:
            return NodeDiff(step, "added" if was is None else "removed")
        same_key = was.key is not None and was.key == now.key
        if not {was.status, now.status} <= {"ran", "reused"}:
            neither_made_any = {was.status, now.status} <= {"failed", "skipped"}
            verdict: Verdict = "not-run" if neither_made_any else "different"
            return NodeDiff(step, verdict, same_key=same_key, statuses=(was.status, now.status))
        if was.trace == now.trace:  # it holds the digest of the outputs' index
            return NodeDiff(step, "identical", same_key=same_key)
        if not (self._a.run.has_nodes and self._b.run.has_nodes):
            return NodeDiff(step, "unknown", same_key=same_key)
        old, new = (side.run.outputs(side.run.trace(node_id)) for side in (self._a, self._b))
        found = compare_outputs(old, new, self._locate, self._a.run.notes.steps[was.step].compare)
        self._release()
        self._judged.update(((node_id, file.path), file) for file in found.files)
        return NodeDiff(step, found.verdict, found.rule, found.message, same_key)

    def results(self) -> dict[str, ResultDiff]:
        """Call `nodes` first, and a result that is one node's output on both sides is not read again."""
        old, new = ({entry.path: entry for entry in side.run.results} for side in (self._a, self._b))
        verdicts = {
            path: verdict
            for path in old.keys() & new.keys()
            if (made := (old[path].node_id, old[path].origin)) == (new[path].node_id, new[path].origin)
            and (verdict := self._judged.get(made))
        }
        # Producers may share the name of a port, so here each result stands as a port of its own.
        was, now = (
            [replace(e, port=path) for path, e in side.items() if path not in verdicts] for side in (old, new)
        )
        declared = {path: found for path, entry in old.items() if (found := self._declared(entry))}
        verdicts |= {file.path: file for file in compare_outputs(was, now, self._locate, declared).files}
        return {path: self._result(verdicts[path], old.get(path), new.get(path)) for path in sorted(verdicts)}

    def _result(self, file: FileVerdict, was: Entry | None, now: Entry | None) -> ResultDiff:
        rows = None
        if file.verdict == "different" and was and now and is_table(was):
            old, new = self._locate(was), self._locate(now)
            rows = changed_rows(old, new, self._declared(was)) if old and new else None
        self._release()
        return ResultDiff(file.verdict, file.rule, file.detail, file.recorded, file.replayed, rows)

    def _declared(self, result: Entry) -> Comparison | None:
        run = self._a.run
        producer = run.manifest.nodes.get(result.node_id or "")
        return run.notes.steps[producer.step].compare.get(result.port) if producer else None

    def _locate(self, entry: Entry) -> str | None:
        return self._a.locate(entry) or self._b.locate(entry)

    def _release(self) -> None:
        self._a.release()
        self._b.release()
