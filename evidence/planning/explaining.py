"""Why a node has no usable cache entry, followed upstream to the root cause."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from evidence.errors import Refused
from evidence.planning.differences import Ingredients, differences
from evidence.planning.history import History, Precedent
from evidence.reading.run import Run
from evidence.records.cache import DEPENDS_ON_UPSTREAM, Cause, Decision, Reason
from evidence.records.plan import Part
from evidence.records.values import references
from evidence.wording import short

MOST_REASONS = 25


class Explainer:
    def __init__(
        self, history: History, code: Mapping[str, bytes], ingredients_now: Callable[[str], Ingredients]
    ) -> None:
        self._history = history
        self._code = code
        self._ingredients_now = ingredients_now
        self._roots: dict[str, list[Reason]] = {}
        self._excerpt = cache(self._source_diff)

    def explain(self, node_id: str, now: Ingredients, pending: Collection[str] = ()) -> Decision:
        """Compare with the node's last success. `pending` nodes have yet to make some of its inputs."""
        precedent = self._history.precedent(node_id)
        if precedent is None:
            return self.note(Decision(node_id, "miss", "never-run", []))
        if not isinstance(precedent, Precedent):
            damage = f"its records in run {precedent.id} cannot be read, so what changed is unknown"
            reason = Reason("cache entry", None, None, damage)
            return self.note(Decision(node_id, "miss", "entry-removed", [reason]))
        own = self._differences(precedent, now, pending)
        cause: Cause = "changed" if own else "upstream" if pending else "entry-removed"
        if cause == "entry-removed":
            key = precedent.run.manifest.nodes[node_id].key
            own = [
                Reason("cache entry", short(key), None, "nothing changed, but its entry is not in the cache")
            ]
        own += [Reason(f"input from {name}", None, None, DEPENDS_ON_UPSTREAM, name) for name in pending]
        roots = self._root_causes([reason.node for reason in own if reason.node])
        self._roots[node_id] = ([replace(r, node=node_id) for r in own if not r.node] + roots)[:MOST_REASONS]
        return Decision(node_id, "miss", cause, _few(own) + _few(roots), compared_with=precedent.run.id)

    def note(self, decision: Decision) -> Decision:
        """Take in a decision that needs no comparison, since it may be the root cause of others."""
        reasons = decision.reasons or [Reason("node", None, "new")]
        self._roots[decision.node] = [replace(reason, node=decision.node) for reason in reasons]
        return decision

    def _differences(
        self, precedent: Precedent, now: Ingredients, pending: Collection[str] = ()
    ) -> list[Reason]:
        was = precedent.ingredients
        if pending:
            known = {entry.path for entry in now.inputs}
            wired = {name for name, value in was.parameters if any(references(value))}
            inputs = [e for e in was.inputs if e.node_id is None or e.path in known]
            was = was._replace(inputs=inputs, parameters=[p for p in was.parameters if p[0] not in wired])
            now = now._replace(parameters=[p for p in now.parameters if p[0] not in wired])
        return differences(was, now, lambda part: self._excerpt(precedent.run, part))

    def _root_causes(self, producers: list[str]) -> list[Reason]:
        """A producer that was itself reused may still differ from last time, as when a seed is set back."""
        found: dict[Reason, None] = {}
        stack, seen = producers[::-1], set()
        while stack and len(found) <= MOST_REASONS:
            if (node_id := stack.pop()) in seen:
                continue
            seen.add(node_id)
            if node_id in self._roots:
                found.update(dict.fromkeys(self._roots[node_id]))
            elif isinstance(precedent := self._history.precedent(node_id), Precedent):
                with suppress(KeyError):  # a producer that the pipeline no longer has
                    own = self._differences(precedent, self._ingredients_now(node_id))
                    found.update({replace(reason, node=node_id): None for reason in own if not reason.node})
                    stack += [reason.node for reason in own if reason.node]
        return list(found)

    def _source_diff(self, run: Run, part: Part) -> str:
        from evidence.definition.excerpt import source_diff  # parses code, which a run seldom needs

        path = part.name.rpartition(":")[0] if part.kind == "code" else part.name
        with suppress(Refused):
            old = next((run.payload(entry) for entry in run.code if entry.path == path), None)
            return source_diff(part, old, self._code[path]) if old and path in self._code else ""
        return ""


def _few(reasons: list[Reason]) -> list[Reason]:
    if len(reasons) <= MOST_REASONS:
        return reasons
    return [*reasons[:MOST_REASONS], Reason("more", None, None, "further differences are not listed")]
