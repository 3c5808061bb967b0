"""How `trace` and `check-manuscript` put a file's standing into words."""

from collections.abc import Iterator

from evidence import wording
from verify.diff.report import Change
from verify.tracing.standing import Standing

MOST_CHANGES = 5


def origin(standing: Standing) -> str:
    if standing.run is None:
        return "not from any run" if standing.status == "unknown" else "from no finished run"
    if standing.node is None:
        return f"the source {standing.path} of run {standing.run}"
    return f"{standing.path}, made by {standing.node} in run {standing.made_in}"


def explanations(standing: Standing) -> Iterator[str]:
    yield from map(_change, standing.changes[:MOST_CHANGES])
    if len(standing.changes) > MOST_CHANGES:
        yield f"and {wording.count(len(standing.changes) - MOST_CHANGES, 'more change')}; --json lists all"
    yield from standing.remarks
    if standing.replacement:
        yield f"the current one is {standing.replacement}"
    if standing.status == "unconfirmed" and standing.run:
        yield "`evidence run` will tell whether it is still current"


def _change(change: Change) -> str:
    if change.was is None or change.now is None:
        what = f"{change.field} was {'added' if change.was is None else 'removed'}"
    elif change.field.startswith(("code ", "module ", "data ", "input ", "command")):
        what = f"{change.field} changed"
    else:
        what = f"{change.field} changed from {change.was} to {change.now}"
    return f"{what} (in {wording.listing(change.nodes, 3)})"


def scope(run: str, project_checked: bool) -> str:
    return f"run {run}" + (" and the project's files" if project_checked else "")
