"""A replay's verdicts on the page, with each figure that differs beside the recorded one."""

from collections import Counter
from collections.abc import Callable
from typing import IO, NamedTuple

from bundle.report.previews import LARGEST_FIGURE, Preview, Previews, is_figure
from evidence.reading.run import Run
from evidence.records.attachments import FileVerdict, Replay
from evidence.records.canonical import Digest, digest_of
from evidence.records.node import Entry

MOST_DIFFERENCES = 100

MEANINGS = {
    "equivalent": "The replay gave identical bytes, in the same declared environment.",
    "equivalent-with-drift": "The replay gave identical bytes, though the declared environment differed.",
    "equivalent-under-rules": "Some outputs match only under the rules or declarations listed here.",
    "diverged": "An output differs, or a step failed.",
    "structural-only": "The evidence holds no files to start from, so nothing was run.",
    "incomplete-evidence": "Something is missing or corrupt, so nothing was run.",
    "cannot-run": "A tool or package is absent, or the code is not trusted, so nothing was run.",
    "unsupported": "This version cannot replay the evidence, so nothing was run.",
}
_WORST_FIRST = ("different", "not-compared", "equal", "not-run")

OpenReplayed = Callable[[Digest], IO[bytes] | None]
"""Gives the bytes of an output that the replay made."""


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


def replayed(run: Run, record: Replay, previews: Previews, open_replayed: OpenReplayed | None) -> Replayed:
    passed_over = ("identical", "not-run") if record.scope == "partial" else ("identical",)
    notable = [item for item in record.nodes.items() if item[1].verdict not in passed_over]
    notable.sort(key=lambda item: _WORST_FIRST.index(item[1].verdict))
    remarks = []
    for node_id, node in notable[:MOST_DIFFERENCES]:
        differing = {file.path: file for file in node.files if file.verdict == "different"}
        pairs = []
        if differing and open_replayed:
            figures = [e for e in run.outputs(run.trace(node_id)) if e.path in differing and is_figure(e)]
            pairs = [_pair(entry, differing[entry.path], previews, open_replayed) for entry in figures]
        remarks.append(Remark(node_id, node.verdict, node.rule, node.message, pairs))
    counts = Counter(node.verdict for node in record.nodes.values())
    meaning = MEANINGS[record.replay_class]
    return Replayed(record, meaning, dict(sorted(counts.items())), remarks, len(notable) - len(remarks))


def _pair(entry: Entry, verdict: FileVerdict, previews: Previews, open_replayed: OpenReplayed) -> Pair:
    recorded, again = previews.of(entry), Preview("none", note="The replay left no such file.")
    if verdict.replayed and (file := open_replayed(verdict.replayed)):
        with file:
            data = file.read(LARGEST_FIGURE + 1)
        if not previews.has_room(len(data)):
            again = previews.figure(None)
        elif digest_of(data) == verdict.replayed:
            again = previews.figure(data)
    return Pair(entry.path, recorded, again)
