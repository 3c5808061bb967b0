"""A replay's verdicts on the page, with each figure that differs beside the recorded one."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bundle.report.previews import Preview, Previews, is_figure
from evidence.reading.run import Run
from evidence.records.attachments import MEANINGS, Replay

MOST_DIFFERENCES = 100

_WORST_FIRST = ("different", "not-compared", "equal", "not-run")


class Replaying(NamedTuple):
    record: Replay
    remade: Mapping[tuple[str, str], str]
    """Where the replay's own copy of each differing output is, by node and path."""


class Pair(NamedTuple):
    path: str
    recorded: Preview
    replayed: Preview


class Remark(NamedTuple):
    node: str
    verdict: str
    rule: str | None
    message: str
    pairs: list[Pair]


class Replayed(NamedTuple):
    record: Replay
    meaning: str
    counts: dict[str, int]
    remarks: list[Remark]
    """On the nodes that were not identical, the worst first."""
    unlisted: int


def replayed(run: Run, replay: Replaying, previews: Previews) -> Replayed:
    record = replay.record
    passed_over = ("identical", "not-run") if record.scope == "partial" else ("identical",)
    notable = [item for item in record.nodes.items() if item[1].verdict not in passed_over]
    notable.sort(key=lambda item: _WORST_FIRST.index(item[1].verdict))
    remarks = []
    for node_id, node in notable[:MOST_DIFFERENCES]:
        differing = {file.path for file in node.files if file.verdict == "different"}
        outputs = run.outputs(run.trace(node_id)) if differing else []
        pairs = [
            Pair(entry.path, previews.of(entry), _remade(replay.remade.get((node_id, entry.path)), previews))
            for entry in outputs
            if entry.path in differing and is_figure(entry)
        ]
        remarks.append(Remark(node_id, node.verdict, node.rule, node.message, pairs))
    counts = Counter(node.verdict for node in record.nodes.values())
    meaning = MEANINGS[record.replay_class]
    return Replayed(record, meaning, dict(sorted(counts.items())), remarks, len(notable) - len(remarks))


def _remade(path: str | None, previews: Previews) -> Preview:
    if path is None:
        return Preview("none", note="The replay made no such file.")
    return previews.figure(Path(path).read_bytes() if previews.has_room(os.path.getsize(path)) else None)
