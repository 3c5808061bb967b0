"""Gives each replayed node its verdict, and keeps what shows it."""

from collections import defaultdict

from msgspec.structs import replace

from evidence.records.attachments import NodeVerdict
from evidence.records.findings import Finding
from evidence.wording import listing
from replay.keeping import Keeper
from replay.repeating import Repeated
from replay.verdicts import Grounds, judge
from replay.workshop import Workshop


class Judging:
    def __init__(self, workshop: Workshop, keeper: Keeper) -> None:
        self.lacking: dict[Finding, None] = {}
        """What steps turned out not to do without."""
        self._keeper = keeper
        self._workshop = workshop
        self._passed_on = _passed_on(workshop)

    def verdict(self, repeated: Repeated) -> NodeVerdict:
        verdict, mask = self._unmasked(repeated), self._workshop.masker.text
        message = verdict.message
        if verdict.verdict == "different" and repeated.unlike:
            message += f"\nit was fed {listing(repeated.unlike)}, made again and not as recorded"
        files = [replace(file, detail=mask(file.detail)) if file.detail else file for file in verdict.files]
        return replace(verdict, message=mask(message), files=files)

    def _unmasked(self, repeated: Repeated) -> NodeVerdict:
        workshop, node_id, outcome = self._workshop, repeated.node_id, repeated.outcome
        if outcome is None:
            return NodeVerdict("not-run", None, f"{listing(repeated.unlike)} could not be made again")
        recorded = workshop.scope.nodes[node_id]
        self._keeper.keep_logs(node_id, outcome.logs)
        if outcome.failure and recorded.outputs and (lacking := workshop.lacking(node_id)):
            self.lacking.update(dict.fromkeys(lacking))
            without = listing([finding.subject for finding in lacking])
            return NodeVerdict("not-run", None, f"it failed without {without}: {outcome.failure}")
        with workshop.shelf.locating(repeated.paths()) as locate:
            grounds = Grounds(locate, workshop.declared(node_id), self._passed_on.get(node_id, ()))
            verdict = judge(recorded, outcome, grounds)
            self._keeper.keep_differing(node_id, verdict, (recorded.outputs, outcome.outputs), locate)
        return verdict


def _passed_on(workshop: Workshop) -> dict[str | None, set[str | None]]:
    """By node, the outputs that are left out, are no results, and feed a node with outputs to judge."""
    results = {(entry.node_id, entry.origin) for entry in workshop.run.results}
    passed_on = defaultdict(set)
    for node in workshop.scope.nodes.values():
        for entry in node.inputs if node.outputs else ():
            if entry.sha256 not in workshop.shelf.present and (entry.node_id, entry.origin) not in results:
                passed_on[entry.node_id].add(entry.origin)
    return passed_on
