"""Decisions in words: one line for a run's progress, and the whole story for `why-cache-missed`."""

from collections.abc import Iterator
from textwrap import indent

from evidence.records.cache import DEPENDS_ON_UPSTREAM, Decision, Reason
from evidence.wording import listing

_LONGEST_LINE = 160
_HEADLINES = {
    "unchanged": "hit: nothing changed, and its entry passed all six checks",
    "never-run": "miss: never run (no stored run holds a success of this node)",
    "changed": "miss: changed",
    "caching-off": "miss: caching is off",
    "entry-removed": "miss: entry removed",
    "skipped": "skipped: the cache is not asked",
    "upstream": "undecided: it depends on the bytes that upstream nodes make",
}


def reason_text(reason: Reason) -> str:
    if reason.was is None and reason.now is None:
        return f"{reason.field}: {reason.detail}"
    if reason.was is None or reason.now is None:
        return f"{reason.field}: {'added' if reason.was is None else 'removed'} ({reason.was or reason.now})"
    return f"{reason.field}: {reason.was} → {reason.now}"


def one_line(decision: Decision) -> str:
    if decision.cause == "refused":
        return f"entry refused by check {decision.check}: {decision.reasons[0].detail}"
    if decision.cause == "upstream":
        waited = [reason.node or "" for reason in decision.reasons if reason.detail == DEPENDS_ON_UPSTREAM]
        return f"depends on the bytes of {listing(waited, 3)}"
    if decision.cause == "changed":
        own = [reason for reason in decision.reasons if not reason.node] or decision.reasons
        more = ", and more" if len(own) > 1 and not own[0].node else ""
        return reason_text(own[0]).partition("\n")[0][:_LONGEST_LINE] + more
    if decision.cause == "entry-removed" and decision.reasons[0].field == "outputs":
        return "its dropped outputs are needed"
    return decision.cause.replace("-", " ")


def full_account(decision: Decision) -> Iterator[str]:
    headline = _HEADLINES.get(decision.cause) or f"refused: entry refused by check {decision.check}"
    since = (
        f" since run {decision.compared_with}"
        if decision.compared_with and decision.cause == "changed"
        else ""
    )
    yield f"{decision.node}: {headline}{since}"
    for reason in decision.reasons:
        is_plain = reason.node is None or reason.detail == DEPENDS_ON_UPSTREAM
        yield f"  {reason_text(reason)}" + ("" if is_plain else f"  [{reason.node}]")
        if reason.detail and (reason.was or reason.now):
            yield indent(reason.detail, "      ")
