"""Decides which jobs are for deputies: those of steps that have shown themselves to be slight."""

from evidence.execution.job import Job, Outcome
from evidence.execution.staging import LARGE_INPUT

FEWEST_PER_DEPUTY = 20
"""Slight attempts. Fewer say little of what is to come, and a deputy takes as long to start as fifty do."""
_LONGEST_SLIGHT_MS = 20


class Delegation:
    """A deputy remembers no digest, so it gets no job that has large inputs or looks outside its folder."""

    def __init__(self) -> None:
        self.slight_attempts = 0
        self._slight_steps: set[str] = set()

    def note(self, job: Job, outcome: Outcome) -> None:
        step, is_quick = job.step, outcome.attempts[-1].duration_ms <= _LONGEST_SLIGHT_MS
        is_modest = step.behaviour.threads == 1 and not job.notes.resources.memory_mb
        if is_quick and is_modest and step.definition.template and not (outcome.failure or outcome.observed):
            self._slight_steps.add(step.definition.name)
            self.slight_attempts += 1
        elif outcome.observed:
            self._slight_steps.discard(step.definition.name)

    def is_slight(self, job: Job) -> bool:
        is_known = job.step.definition.name in self._slight_steps
        return is_known and sum([feed.entry.size for feed in job.feeds]) < LARGE_INPUT
