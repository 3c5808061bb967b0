"""`evidence diff`"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import indent

import click

from evidence import wording
from evidence.planning.accounts import reason_text
from evidence.records.cache import Reason
from evidence_cli import options
from evidence_cli.terminal import Reply, replies
from verify.diff import Diff, diff
from verify.diff.report import Change, NodeDiff, ResultDiff, Rows

MOST_SHOWN = 10
MOST_ROWS = 5

_EXIT_CODES = {"same": 0, "different": 1, "incomplete": 1, "unknown": 3}


@click.command("diff")
@click.argument("a", required=False)
@click.argument("b", required=False)
@options.store
@replies
def command(a: str | None, b: str | None, store: str | None) -> Reply:
    """Say what moved from A to B, each a run or a bundle.

    B defaults to the latest run, and A to the one before it. Exits 0 if the results are the same, 1 if they
    differ or a run failed, and 3 if the evidence is damaged or cannot tell.
    """
    found = diff(a, b, store)
    return Reply(found, _lines(found), _EXIT_CODES[found.verdict])


def _lines(found: Diff) -> Iterator[str]:
    yield f"From run {found.a.run} to {found.b.run}: {_headline(found)}."
    sections = {
        "Identity": _identity(found),
        "Changed": _causes(found),
        "Machine": map(reason_text, found.machine),
        "Nodes": _nodes(found.nodes),
        "Results": _results(found.results),
    }
    for heading, items in sections.items():
        if text := "\n".join(items):
            yield f"{heading:<10}{indent(text, ' ' * 10).lstrip()}"


def _headline(found: Diff) -> str:
    unfinished = [f"{side.run} {side.status}" for side in (found.a, found.b) if side.status != "succeeded"]
    remark = f" ({wording.listing(unfinished)})" if unfinished else ""
    what = "results" if found.results else "outputs"
    verdicts = Counter(each.verdict for each in (found.results or found.nodes).values())
    if found.verdict == "unknown":
        return "whether the results differ is not known, as a bundle without artifacts lacks their digests"
    if found.verdict == "incomplete":
        return f"not all outputs were made{remark}"
    if found.verdict == "different" and found.results:
        total = wording.count(len(found.results), "result")
        return f"{verdicts['different']:,} of {total} changed{remark}"
    if found.verdict == "different":
        return f"the outputs differ{remark}"
    if verdicts["not-compared"]:
        return f"no {what} changed among those compared"
    return f"the {what} are {'equal under rules' if verdicts['equal'] else 'identical'}"


def _identity(found: Diff) -> Iterator[str]:
    layers = _grouped((state, layer) for layer, state in found.layers.items())
    parts = [f"first differs in {found.first_layer}"] if found.first_layer else []
    parts += [f"{state}: {', '.join(layers[state])}" for state in ("same", "unknown") if state in layers]
    yield "; ".join(parts)


def _causes(found: Diff) -> Iterator[str]:
    """A parameter that reaches steps under its own name is said once, as is an edited command."""
    reached = {(change.field, change.was, change.now) for change in found.changes}
    settings = [
        reason for reason in found.parameters if (reason.field, reason.was, reason.now) not in reached
    ]
    by_field: dict[str, list[Change]] = defaultdict(list)
    with_lines = {node_id for change in found.changes if change.detail for node_id in change.nodes}
    for change in found.changes:
        if change.field != "command" or not with_lines.issuperset(change.nodes):
            by_field[change.field].append(change)
    items = [f"{reason_text(setting)} (a parameter of the pipeline)" for setting in settings]
    for first, *others in by_field.values():
        where = f" in {_folded(first.nodes, found.nodes)}" if first.nodes else ""
        more = f", and in {wording.count(len(others), 'other way')} elsewhere" if others else ""
        lines = f"\n{indent(first.detail, '  ')}" if first.detail else ""
        items.append(f"{reason_text(Reason(first.field, first.was, first.now))}{where}{more}{lines}")
    return _capped(items)


def _nodes(nodes: Mapping[str, NodeDiff]) -> Iterator[str]:
    groups = _grouped((_node_state(node), node_id) for node_id, node in nodes.items())
    for state in sorted(groups, key=lambda state: (state == "identical", not state.startswith("different"))):
        ids = groups[state]
        rules = _rules(nodes[node_id] for node_id in ids) if state == "equal" else ""
        yield f"{len(ids):,} {state}{rules}: {_folded(ids, nodes)}"


def _node_state(node: NodeDiff) -> str:
    if node.statuses:
        return f"{node.verdict} ({' then '.join(dict.fromkeys(node.statuses))})"
    if node.verdict == "different" and node.same_key:
        return "different although the cache key is the same"
    return node.verdict


def _rules(equal: Iterable[NodeDiff | ResultDiff]) -> str:
    names = dict.fromkeys(name for each in equal if each.rule for name in each.rule.split(", "))
    return f" ({', '.join(names)})" if names else ""


def _folded(ids: Sequence[str], nodes: Mapping[str, NodeDiff]) -> str:
    """Many nodes of one step become `step.* (count)`."""
    steps = _grouped((nodes[node_id].step if node_id in nodes else node_id, node_id) for node_id in ids)
    names = [[f"{step}.* ({len(ids):,})"] if len(ids) > 2 else ids for step, ids in steps.items()]
    return wording.listing([name for each in names for name in each], MOST_SHOWN)


def _results(results: Mapping[str, ResultDiff]) -> Iterator[str]:
    """Results of which the same is to be said share a line."""
    by_verdict = _grouped((result.verdict, path) for path, result in results.items())
    for verdict in ("different", "not-compared"):
        accounts = _grouped((_account(results[path]), path) for path in by_verdict[verdict])
        yield from _capped(
            [f"{verdict}: {wording.listing(paths)}: {said}" for said, paths in accounts.items()]
        )
    for verdict in ("equal", "identical"):
        if paths := by_verdict[verdict]:
            yield f"{verdict}{_rules(results[path] for path in paths)}: {wording.listing(paths)}"


def _account(result: ResultDiff) -> str:
    return "\n  ".join(_rows(result.rows) if result.rows else result.detail.split("\n"))


def _rows(rows: Rows) -> Iterator[str]:
    counts = {"changed": rows.changed, "removed": rows.removed, "added": rows.added}
    said = [f"{wording.count(count, 'row')} {how}" for how, count in counts.items() if count]
    yield ", ".join(said) or "the same rows in another order"
    if said and rows.heading:
        yield f"  {rows.heading}"
    for row in rows.first[:MOST_ROWS]:
        yield from (f"{sign} {text}" for sign, text in (("-", row.was), ("+", row.now)) if text is not None)
    if (more := sum(counts.values()) - MOST_ROWS) > 0:
        yield f"and {more:,} more"


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return groups


def _capped(items: Sequence[str]) -> Iterator[str]:
    yield from items[:MOST_SHOWN]
    if len(items) > MOST_SHOWN:
        yield f"and {len(items) - MOST_SHOWN:,} more; --json lists them all"
