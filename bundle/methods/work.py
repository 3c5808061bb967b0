"""What all the nodes of one step did, gathered for one sentence."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bundle.methods.english import naturally
from evidence.reading.run import Run
from evidence.records.environment import Environment
from evidence.records.node import Trace
from evidence.records.values import show
from verify.facts import environments_of, settings_of

PLUMBING = frozenset(
    "basename bash cat chmod cp cut date dirname echo env find gunzip gzip head ln ls mkdir mktemp mv paste "  # noqa: SIM905
    "printf rm rmdir seq sh sleep tail tar tee test touch tr uniq wc xargs zcat".split()
)
"""Programs that a methods section leaves out, unless the step declares them or has no other."""

Software = tuple[str, str]
"""A name and a version."""


class Feed(NamedTuple):
    """Inputs of one sort: the outputs of one step, or the sources of one kind."""

    step: str | None
    kind: str
    items: list[str]
    """Node or source ids."""
    one_each: bool
    """Every node took a different one."""


class Work(NamedTuple):
    step: str
    labels: list[str]
    """One for each node."""
    tools: list[Software]
    python: str | None
    packages: list[Software]
    """Those that it imports itself, where that is known; else all that it loads."""
    every_version: dict[str, str]
    feeds: list[Feed]
    parameters: dict[str, list[str]]
    """The different values of each."""
    seeds: list[str]
    threads: int


def work_of(run: Run, step: str, node_ids: Iterable[str]) -> Work:
    traces = [run.trace(node_id) for node_id in sorted(node_ids, key=naturally)]
    distinct = {id(each): each for trace in traces for each in environments_of(run, trace)}
    environments = list(distinct.values())
    values: dict[str, dict[str, None]] = defaultdict(dict)
    seeds = set()
    for trace in traces:
        seed, others = settings_of(run, trace)
        seeds.add(seed)
        for name, value in others:
            values[name][value[1] if value[0] == "str" and value[1].strip() else show(value)] = None
    tools = list(dict.fromkeys((t.name, t.version) for each in environments for t in each.tools))
    packages = list(dict.fromkeys((p.name, p.version) for each in environments for p in each.packages))
    return Work(
        step=step,
        labels=[trace.node_id.removeprefix(f"{step}.") for trace in traces],
        tools=_notable(tools, run.steps[step].definition.tools, traces[0].command or "", environments),
        python=next((each.python for each in environments if each.python), None),
        packages=_imported(packages, run.notes.steps[step].imports),
        every_version=dict(packages + tools),
        feeds=_feeds(run, traces),
        parameters={name: list(each) for name, each in values.items()},
        seeds=sorted(filter(None, seeds), key=naturally),
        threads=run.steps[step].behaviour.threads,
    )


def _notable(
    tools: list[Software], declared: Sequence[str], command: str, environments: Sequence[Environment]
) -> list[Software]:
    """In the order in which the command uses them."""
    notable = [tool for tool in tools if tool[0] in declared or tool[0] not in PLUMBING]
    if not notable and not any(each.python for each in environments):
        notable = tools
    return sorted(notable, key=lambda tool: command.find(tool[0]) % (len(command) + 1))


def _imported(packages: list[Software], imports: Sequence[str]) -> list[Software]:
    def key(name: str) -> str:
        return re.sub(r"[-_.]", "", name).lower()

    modules = {key(module.partition(".")[0]) for module in imports}
    named = [package for package in packages if key(package[0]) in modules]
    return named if modules and len(named) >= len(modules) else packages


def _feeds(run: Run, traces: Sequence[Trace]) -> list[Feed]:
    takers: dict[tuple[str | None, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for trace in traces:
        for entry in run.inputs(trace):
            sort = (run.manifest.nodes[entry.node_id].step, "") if entry.node_id else (None, entry.kind)
            takers[sort][entry.node_id or entry.port].add(trace.node_id)
    feeds = []
    for (step, kind), items in takers.items():
        own = [item for item, nodes in items.items() if len(nodes) == 1]
        if 1 < len(traces) == len(own) == len({node for item in own for node in items[item]}):
            feeds.append(Feed(step, kind, own, one_each=True))
            shared = sorted(items.keys() - set(own))
            feeds += [Feed(step, kind, shared, one_each=False)] if shared else []
        else:
            feeds.append(Feed(step, kind, list(items), one_each=False))
    return feeds
