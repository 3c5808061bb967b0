"""Hit or miss. A run, a dry run and `why-cache-missed` all ask here, so they cannot disagree."""

from collections.abc import Mapping
from typing import NamedTuple

from evidence.execution.observed import observe_again
from evidence.planning.differences import Ingredients, environment_differences
from evidence.planning.environments import StepContext
from evidence.planning.explaining import Explainer
from evidence.records.cache import Decision, Reason
from evidence.records.identities import Identity, identify
from evidence.records.inputs import Inputs
from evidence.records.plan import Node
from evidence.store.cache_checks import Reusable
from evidence.store.store import Store


class Miss(NamedTuple):
    decision: Decision
    replaces: bool
    """There may be an entry under its key that is no good, and is to make way."""


class Judge:
    def __init__(
        self,
        store: Store,
        project: str,
        steps: Mapping[str, StepContext],
        explainer: Explainer,
        *,
        use_cache: bool,
    ) -> None:
        self._store = store
        self._project = project
        self._steps = steps
        self._explainer = explainer
        self._use_cache = use_cache

    def identify(self, node: Node, inputs: Inputs) -> Identity:
        step = self._steps[node.step]
        fingerprints = step.definition_fingerprint, step.environment_fingerprint
        return identify(node.id, step.step, inputs.parameters, inputs.entries, *fingerprints)

    def decide(self, node: Node, inputs: Inputs, identity: Identity, *, needs_bytes: bool) -> Reusable | Miss:
        if off := self._caching_off(node):
            return Miss(off, replaces=True)
        found = self._store.cache.look_up(identity.key)
        if found is None:
            now = self.ingredients(node, inputs)._replace(proof=identity.proof)
            return Miss(self._explainer.explain(node.id, now), replaces=False)
        if not isinstance(found, Reusable):
            reasons = [Reason(f"check {failure.check}", None, None, failure.message) for failure in found]
            decision = Decision(node.id, "refused", "refused", reasons, check=found[0].check)
        elif drift := self._observed_changes(node, found):
            decision = Decision(node.id, "miss", "changed", drift, compared_with=found.run)
        elif found.dropped and needs_bytes:
            decision = Decision(node.id, "miss", "entry-removed", [Reason("outputs", "dropped", "needed")])
        else:
            return found
        return Miss(self._explainer.note(decision), replaces=True)

    def foresee(self, node: Node, inputs: Inputs, pending: list[str]) -> Decision:
        """For a node some of whose inputs are yet to be made."""
        return self._caching_off(node) or self._explainer.explain(
            node.id, self.ingredients(node, inputs), pending
        )

    def ingredients(self, node: Node, inputs: Inputs) -> Ingredients:
        step = self._steps[node.step]
        return Ingredients(step.step, inputs.parameters, inputs.entries, step.environment, None)

    def _caching_off(self, node: Node) -> Decision | None:
        if self._use_cache and self._steps[node.step].step.behaviour.cache:
            return None
        why = "the step declares cache=False" if self._use_cache else "--no-cache was given"
        return self._explainer.note(
            Decision(node.id, "miss", "caching-off", [Reason("cache", None, None, why)])
        )

    def _observed_changes(self, node: Node, entry: Reusable) -> list[Reason]:
        observed, step = entry.observed, self._steps[node.step]
        if observed is None:
            return []
        programs = [tool.name for tool in step.environment.tools]
        now = observe_again(observed, programs, self._project, step.toolchain, self._store.memo)
        return list(environment_differences(observed, now))
