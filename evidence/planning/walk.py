"""Walks a plan on demand: a node is visited only if something wants it, and only once its inputs are settled.

That one rule gives branches (the other side is never wanted), `--until`, and making dropped outputs again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, cast

from evidence.planning.fan_out import expand, gathered
from evidence.records.canonical import Record
from evidence.records.inputs import Artifact, Resolution
from evidence.records.node import Entry
from evidence.records.plan import Node, Plan, Trigger, node_values
from evidence.records.run import Status
from evidence.records.values import REFERENCES, Value, leaves, references, show, tag, untag


class Settled(Record, frozen=True):
    status: Status | Literal["pending", "expanded"]
    """`pending`: a preview found that it would run. `expanded`: a fan-out, now replaced by its nodes."""
    outputs: Sequence[Entry] = ()
    reason: str | None = None
    is_broken: bool = False
    """It failed, or was skipped because something before it did."""


class Walk:
    def __init__(
        self, plan: Plan, sources: Mapping[str, list[Entry]], read_value: Callable[[Entry], object]
    ) -> None:
        self.nodes = {node.id: node for node in plan.nodes}
        self.settled: dict[str, Settled] = {}
        self.children: dict[str, dict[object, str]] = {}
        """For each fan-out that has been expanded, its nodes by item."""
        self.problems: list[str] = []
        """Values that could not steer the run: a condition that is no boolean, a fan-out over no list."""
        self.on_settled: Callable[[str], None] = lambda node_id: None
        self._plan = plan
        self._steps = {step.definition.name: step for step in plan.steps}
        self._sources = sources
        self._builds = {source.id: source.build for source in plan.sources if source.build}
        self._read_value = read_value
        self._parents: dict[str, str] = {}
        self._undecidable: set[str] = set()
        self._wanted: set[str] = set()
        self._goals: list[Value] = []
        self._stack: list[str] = []
        self._waiters: dict[str, list[str]] = defaultdict(list)
        self._awaited: dict[str, int] = {}

    @cached_property
    def _consumers(self) -> dict[str, list[str]]:
        consumers = defaultdict(list)
        for node in self._plan.nodes:
            for producer in named_nodes(node_values(node)):
                consumers[producer].append(node.id)
        return consumers

    def consumers(self, node_id: str) -> list[str]:
        """The nodes that may take its outputs, on either side of any branch."""
        names = dict.fromkeys((node_id, self.planned(node_id)))
        return [consumer for name in names for consumer in self._consumers.get(name, ())]

    def planned(self, node_id: str) -> str:
        """The node of the plan that this is, or that it was expanded from."""
        return self._parents.get(node_id, node_id)

    def want_everything(self) -> None:
        """The results, and each node whose outputs nothing takes."""
        self._goals = [value for _, value in self._plan.results] + self._plan.branches
        values = [value for node in self._plan.nodes for value in node_values(node)]
        taken = set(named_nodes(values + self._goals))
        self.want([node_id for node_id in self.nodes if node_id not in taken])

    def want(self, node_ids: Sequence[str]) -> None:
        fresh = [node_id for node_id in node_ids if node_id not in self._wanted]
        self._wanted.update(fresh)
        self._stack += reversed(fresh)

    def settle(self, node_id: str, state: Settled) -> None:
        self.settled[node_id] = state
        for waiter in self._waiters.pop(node_id, ()):
            self._awaited[waiter] -= 1
            if not self._awaited[waiter]:
                self._stack.append(waiter)
        self.on_settled(node_id)

    def reopen(self, producers: Iterable[str], consumer: str) -> None:
        """Visit these nodes again, and then this one."""
        self._stack.append(consumer)
        for producer in producers:
            if self.settled.pop(producer, None):
                self._stack.append(producer)

    def ready(self) -> Iterator[tuple[Node, list[str]]]:
        """The nodes that can be decided now. The caller settles each, at once or when it has run.

        In a preview, each comes with the nodes whose outputs it would have to wait for.
        """
        while self._stack or self._want_goals():
            node = self.nodes[self._stack.pop()]
            needed = self._needs([node.fan_out.over] if node.fan_out else node_values(node))
            if not (needed or node.fan_out):
                yield node, []
                continue
            if unsettled := [node_id for node_id in needed if node_id not in self.settled]:
                self._awaited[node.id] = len(unsettled)
                for node_id in unsettled:
                    self._waiters[node_id].append(node.id)
                self.want(unsettled)
                continue
            upstream = {name: state for name in needed if (state := self.settled[name]).status != "expanded"}
            pending = [name for name, state in upstream.items() if state.status == "pending"]
            trigger = "all_success" if node.fan_out else self._steps[node.step].behaviour.trigger
            if skipped := _held_back(trigger, upstream):
                self.settle(node.id, skipped)
            elif pending:
                yield node, pending
            elif node.fan_out:
                self._expand(node, node.fan_out.over)
            elif not self._undecidable.isdisjoint(needed):
                self.settle(node.id, Settled("skipped", reason="its branch was not decided", is_broken=True))
            else:
                yield node, []

    def _want_goals(self) -> bool:
        """Only a goal with a choice in it can come to need more."""
        self.want(list(self._needs(self._goals)))
        self._goals = [goal for goal in self._goals if goal[0] == "choice"]
        return bool(self._stack)

    def _needs(self, values: Iterable[Value]) -> dict[str, None]:
        """The nodes that these values come from, in order and as far as that is known by now."""
        needed: dict[str, None] = {}
        for value in values:
            for leaf in leaves(value):
                if leaf[0] == "output":
                    needed[leaf[1]] = None
                elif leaf[0] == "gather":
                    needed |= dict.fromkeys([leaf[1], *self.children.get(leaf[1], {}).values()])
                elif leaf[0] == "choice":
                    needed |= (deciders := self._needs([leaf[1]]))
                    if all(decider in self.settled for decider in deciders):
                        is_open = any(self.settled[decider].status == "pending" for decider in deciders)
                        needed |= self._needs(leaf[2:] if is_open else filter(None, [self._side(leaf)]))
        return needed

    def _side(self, choice: Value) -> Value | None:
        """The side that is taken; None if the condition is absent or unusable."""
        _, condition, then, otherwise = choice
        resolved = self.resolve(condition) if condition[0] in REFERENCES else condition
        if resolved is None:
            return None
        taken = self._data(resolved)
        if isinstance(taken, bool):
            return cast(Value, then if taken else otherwise)
        if (deciders := set(named_nodes([condition]))) - self._undecidable:
            self._undecidable |= deciders
            self.problems.append(f"ev.branch needs true or false, but {show(condition)} gave {taken!r:.80}")
        return None

    def _data(self, resolved: Artifact | Value) -> object:
        return (
            self._read_value(resolved.entries[0]) if isinstance(resolved, Artifact) else untag(resolved, show)
        )

    def resolve(self, reference: Value) -> Resolution:
        form, name = reference[0], reference[1]
        if form == "source":
            return Artifact(self._sources[name], self._builds.get(name, ""))
        if form == "choice":
            side = self._side(reference)
            if side is None or side[0] == "none":
                return None
            return self.resolve(side) if side[0] in REFERENCES else side
        if form == "gather":
            return gathered(self.children[name], reference[2]) if name in self.children else None
        state = self.settled.get(name)
        entries = [entry for entry in state.outputs if entry.port == reference[2]] if state else []
        return Artifact(entries, self.nodes[name].build) if entries else None

    def _expand(self, node: Node, over: Value) -> None:
        resolved = self.resolve(over)
        try:
            items = tag(self._data(resolved)) if isinstance(resolved, Artifact) else resolved
            children = expand(node, self._steps[node.step].definition.seed, items or ["none"])
        except ValueError as error:
            self.problems.append(f"ev.map cannot run {node.id}: {error}")
            self.settle(node.id, Settled("skipped", reason=str(error), is_broken=True))
            return
        self.children[node.id] = {key: child.id for key, child in children.items()}
        for child in children.values():
            self.nodes[child.id], self._parents[child.id] = child, node.id
            for producer in named_nodes(node_values(child)):
                self._consumers[producer].append(child.id)
        self.want([child.id for child in children.values()])
        self.settle(node.id, Settled("expanded"))


def named_nodes(values: Iterable[Value]) -> list[str]:
    """The nodes that these values name, on both sides of any branch."""
    found = references(["list", [value for value in values if value[0] != "source"]])
    return list(dict.fromkeys([reference[1] for reference in found if reference[0] != "source"]))


def _held_back(trigger: Trigger, upstream: Mapping[str, Settled]) -> Settled | None:
    """How a node is settled if its trigger does not let it run."""
    absent = {name: state for name, state in upstream.items() if state.status in ("failed", "skipped")}
    broken = [name for name, state in absent.items() if state.is_broken]
    may_run = {
        "all_success": not absent,
        "any_success": len(absent) < len(upstream) or not upstream,
        "all_done": True,
        "none_failed": not broken,
    }[trigger]
    if may_run:
        return None
    culprit = next(iter(broken or absent))
    verb = "failed" if absent[culprit].status == "failed" else "was skipped"
    return Settled("skipped", reason=f"{culprit} {verb}", is_broken=bool(broken))
