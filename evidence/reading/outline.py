"""A run's steps and notes without its nodes, which are nearly all of a large plan."""

from typing import Literal, NamedTuple

from evidence.reading.run import Run, parse, refuse
from evidence.records.canonical import Record
from evidence.records.plan import PipelineNotes, Step
from evidence.records.run import PLAN
from evidence.records.values import is_well_formed


class _Steps(Record, frozen=True):
    steps: list[Step]


class _PlanFile(Record, frozen=True):
    schema: Literal["evidence-plan/1"]
    plan: _Steps
    notes: PipelineNotes


class Outline(NamedTuple):
    steps: dict[str, Step]
    notes: PipelineNotes


def outline_of(run: Run) -> Outline:
    file = parse(run.read(PLAN, run.manifest.files.get(PLAN)), _PlanFile, PLAN)
    steps = {step.definition.name: step for step in file.plan.steps}
    is_complete = all(node.step in steps for node in run.manifest.nodes.values())
    if not (is_complete and all(is_well_formed(value) for _, value in file.notes.parameters)):
        raise refuse("inconsistent", PLAN, "does not describe this run")
    return Outline(steps, file.notes)
