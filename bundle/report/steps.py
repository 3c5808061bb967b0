"""The pipeline at a glance: a row and a box for each step."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bundle.methods.english import noun_for
from bundle.methods.work import work_of
from bundle.outline import Stage
from bundle.report.picture import Box
from evidence import wording
from evidence.reading.run import Run
from verify.facts import versioned


class StepRow(NamedTuple):
    step: str
    nodes: int
    outcome: str
    style: str
    software: str
    tool: str
    seeds: str


def step_rows(run: Run, stages: Sequence[Stage]) -> list[StepRow]:
    return [_row(run, stage) for stage in stages]


def _row(run: Run, stage: Stage) -> StepRow:
    nodes = run.manifest.nodes
    statuses = Counter(nodes[node_id].status for node_id in stage.nodes)
    traced = [node_id for node_id in stage.nodes if nodes[node_id].trace]
    outcome = ", ".join(f"{number:,} {status}" for status, number in sorted(statuses.items()))
    style = "failed" if statuses["failed"] else "step" if traced else "skipped"
    if not traced or not run.has_nodes:
        return StepRow(stage.step, len(stage.nodes), outcome, style, "", "" if traced else "skipped", "")
    work = work_of(run, stage.step, traced)
    python = [("Python", work.python)] if work.python else []
    software = wording.listing([versioned(*each) for each in (*work.tools, *python, *work.packages)], 8)
    tool = ", ".join(name for name, _ in (*work.tools, *python)[:2]) or "shell"
    seeds = wording.listing(work.seeds, 10)
    return StepRow(stage.step, len(stage.nodes), outcome, style, software, tool, seeds)


def boxes_of(run: Run, stages: Sequence[Stage], rows: Sequence[StepRow]) -> list[Box]:
    """Sources come first. Those of one kind that feed the same steps share a box."""
    feeds = defaultdict(list)
    for stage in stages:
        for source_id in stage.sources:
            feeds[source_id].append(stage.step)
    groups = defaultdict(list)
    for source in run.plan.sources:
        if source.id in feeds:
            groups[source.kind, tuple(feeds[source.id])].append(source.id)
    boxes: list[Box] = []
    fed_by = defaultdict(list)
    for (kind, steps), ids in groups.items():
        title = wording.count(len(ids), noun_for(kind)) if len(ids) > 1 else ids[0].rpartition("/")[2]
        for step in steps:
            fed_by[step].append(len(boxes))
        boxes.append(Box(title, "sources" if len(ids) > 1 else "source", "source", None, len(ids) > 1, []))
    position = {stage.step: len(boxes) + at for at, stage in enumerate(stages)}
    for stage, row in zip(stages, rows, strict=True):
        title = stage.step + f" \N{MULTIPLICATION SIGN}{row.nodes:,}" * (row.nodes > 1)
        caption = "failed" if row.style == "failed" else row.tool + " · seeded" * bool(row.seeds)
        after = fed_by[stage.step] + [position[step] for step in stage.after]
        boxes.append(Box(title, caption, row.style, stage.step, row.nodes > 1, after))
    return boxes
