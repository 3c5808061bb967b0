"""Joins the walk to the judge: which node comes next, and what the cache says of it."""

from collections.abc import Callable, Iterator

from evidence.errors import EvidenceError, UsageError, did_you_mean
from evidence.planning.differences import Ingredients
from evidence.planning.explaining import Explainer
from evidence.planning.history import History
from evidence.planning.judge import Judge, Miss
from evidence.planning.preparation import Prepared
from evidence.planning.walk import Settled, Walk, named_nodes
from evidence.records.cache import Decision
from evidence.records.canonical import Digest, Record, digest_of
from evidence.records.identities import Identity
from evidence.records.inputs import Inputs, lay_out
from evidence.records.node import Entry
from evidence.records.plan import VALUE_KIND, Node
from evidence.store.cache_checks import Reusable
from evidence.store.files import read_if_present


class Visit(Record, frozen=True):
    """A node that is to be reused or executed. Whoever does so settles it in the walk."""

    node: Node
    inputs: Inputs
    identity: Identity
    ruling: Reusable | Miss


class Traversal:
    def __init__(
        self,
        prepared: Prepared,
        until: list[str],
        *,
        use_cache: bool,
        earlier: Callable[[Digest], Reusable | None] = lambda key: None,
    ) -> None:
        """`earlier` gives what this very run has already made under a key."""
        plan = prepared.loaded.plan
        self.walk = Walk(plan, prepared.sources.entries, self._read_value)
        self.decisions: dict[str, Decision] = {}
        """For each node that is not reused."""
        self.dropped: set[str] = set()
        """The nodes whose outputs are known only by their digests."""
        self._prepared = prepared
        self._earlier = earlier
        explainer = Explainer(History(prepared.store.runs), prepared.loaded.code, self._ingredients_now)
        self._judge = Judge(
            prepared.store, prepared.project.root, prepared.steps, explainer, use_cache=use_cache
        )
        self._needed_again: set[str] = set()
        self._values: dict[str, object] = {}
        self._targets = [node_id for name in until for node_id in self._nodes_named(name)]
        self._kept = {*self._targets, *named_nodes(value for _, value in plan.results)}
        if until:
            self.walk.want(self._targets)
        else:
            self.walk.want_everything()

    def _nodes_named(self, name: str) -> list[str]:
        """A node's id, or the start of several; a node of a fan-out stands for the whole of it."""
        nodes = self.walk.nodes
        found = [name] if name in nodes else [node_id for node_id in nodes if node_id.startswith(f"{name}.")]
        found = found or [n.id for n in nodes.values() if n.fan_out and name.startswith(f"{n.id}.")]
        if not found:
            raise UsageError(f"the pipeline has no node {name!r}", did_you_mean(name, nodes))
        return found

    def is_kept(self, node: Node) -> bool:
        """`keep=False` does not apply to what is asked for, nor to values, which steer the walk."""
        step = self._prepared.steps[node.step]
        return (
            step.notes.keep
            or self.walk.planned(node.id) in self._kept
            or not self.walk.consumers(node.id)
            or any(port.kind == VALUE_KIND for port in step.step.definition.outputs)
        )

    def visits(self) -> Iterator[Visit]:
        """Goes as far as it can; call it again whenever a node has been settled."""
        for node, pending in self.walk.ready():
            inputs = lay_out(node, self.walk.resolve)
            if pending:
                if node.id not in self.decisions:
                    self.decisions[node.id] = self._judge.foresee(node, inputs, pending)
                self.walk.settle(node.id, Settled("pending"))
                continue
            identity = self._judge.identify(node, inputs)
            is_needed = node.id in self._needed_again
            ruling = (None if is_needed else self._earlier(identity.key)) or self._judge.decide(
                node, inputs, identity, needs_bytes=is_needed or self.is_kept(node)
            )
            if isinstance(ruling, Miss):
                self.decisions[node.id] = ruling.decision
                if gone := {entry.node_id for entry in inputs.entries if entry.node_id} & self.dropped:
                    self._needed_again |= gone
                    self.walk.reopen(sorted(gone), node.id)
                    continue
            self._needed_again.discard(node.id)
            self.dropped.discard(node.id)
            if isinstance(ruling, Reusable) and ruling.dropped:
                self.dropped.add(node.id)
            yield Visit(node, inputs, identity, ruling)

    def _ingredients_now(self, node_id: str) -> Ingredients:
        node = self.walk.nodes[node_id]
        return self._judge.ingredients(node, lay_out(node, self.walk.resolve))

    def _read_value(self, entry: Entry) -> object:
        import json  # most pipelines have no value that steers them

        store, digest = self._prepared.store, entry.sha256 or ""
        if digest not in self._values:
            for objects in (store.objects, store.cache.objects):
                data = read_if_present(objects.path(digest))
                if data is not None and digest_of(data) == digest:
                    return self._values.setdefault(digest, json.loads(data))
                store.memo.forget(objects.path(digest))
            raise EvidenceError(f"the stored value of {entry.node_id} is corrupt or gone", "run again")
        return self._values[digest]
