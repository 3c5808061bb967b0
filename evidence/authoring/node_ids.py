"""Node ids: `step` or `step.label`, whatever the order of the calls and the values of their parameters."""

import os
from collections import Counter
from collections.abc import Sequence

from evidence.authoring.builder import Call
from evidence.authoring.context import Located
from evidence.authoring.steps import StepFunction


def node_ids(calls: Sequence[Call]) -> list[str]:
    _check_step_names(calls)
    unlabelled = Counter(call.step for call in calls if not call.labels)
    taken: dict[str, tuple[str, Call]] = {}
    ids = []
    for call in calls:
        stem = (call.stem,) if call.stem and not call.labels and unlabelled[call.step] > 1 else ()
        node_id = ".".join((call.step.name, *(call.labels or stem)))
        other_id, other = taken.setdefault(node_id.casefold(), (node_id, call))
        if other is not call:
            clash = "would have the same id as" if other_id == node_id else "differs only by letter case from"
            raise Located(
                f"{_place(call)}: node {node_id} {clash} {other_id}, called at {_place(other)}",
                'put each call under its own `with ev.label("…"):`',
            )
        ids.append(node_id)
    fanned = {node_id.casefold(): call for node_id, call in zip(ids, calls, strict=True) if call.fan_out}
    for node_id, call in taken.values() if fanned else ():
        parts = node_id.casefold().split(".")
        for length in range(1, len(parts)):
            if owner := fanned.get(".".join(parts[:length])):
                raise Located(
                    f"{_place(call)}: node {node_id} could clash with one of the ev.map at {_place(owner)}",
                    'put the ev.map under its own `with ev.label("…"):`',
                )
    return ids


def _check_step_names(calls: Sequence[Call]) -> None:
    named: dict[str, StepFunction] = {}
    for call in calls:
        if named.setdefault(call.step.name.casefold(), call.step) is not call.step:
            raise Located(
                f"{_place(call)}: two different steps are named {call.step.name}",
                'rename one, or give it @ev.step(name="…")',
            )


def _place(call: Call) -> str:
    return f"{os.path.relpath(call.site[0])}:{call.site[1]}"
