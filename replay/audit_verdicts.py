"""What repeated executions of one node show."""

from typing import NamedTuple

from evidence.records.attachments import NodeAudit, NodeVerdict
from evidence.wording import count, listing
from replay.classes import is_undecided

_LARGEST_SAFE_SEED = 2**31 - 1


class Seed(NamedTuple):
    name: str
    value: int

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


class Trials(NamedTuple):
    seed: Seed | None
    threads: int
    failure: str | None
    twice: NodeVerdict
    """The second execution against the first."""
    retained: NodeVerdict | None
    """The first against the run's own. None if it could not be given the same inputs."""
    has_drift: bool = False


def audit_verdict(trials: Trials) -> NodeAudit:
    twice, retained = trials.twice, trials.retained
    if trials.failure:
        return NodeAudit("not reproducible", f"it succeeded in the run, but now it failed: {trials.failure}")
    if twice.verdict == "different":
        return NodeAudit("not reproducible", f"two runs differ; {_cause(trials)}\n{twice.message}")
    if twice.verdict == "not-compared" and all(file.verdict == "not-compared" for file in twice.files):
        return NodeAudit("not reproducible", f"two runs differ, and nothing is compared; {_cause(trials)}")
    is_unsettled = retained is not None and retained.verdict != "different" and is_undecided(retained)
    if is_unsettled and twice.verdict != "identical":
        retained = None  # its digest moves with every run, so that of the run's own output says nothing
    if retained and (retained.verdict == "different" or is_unsettled):
        cause = "the declared environment has changed since" if trials.has_drift else _cause(trials)
        message = f"two new runs agree, but not with the retained output; {cause}\n{retained.message}"
        return NodeAudit("not reproducible", message)

    runs = (
        "in two new runs and the retained one"
        if retained
        else "in two new runs (the run's own cannot be compared)"
    )
    files = twice.files + (retained.files if retained else [])
    rules = sorted(
        {rule for file in files if file.verdict == "equal" for rule in (file.rule or "").split(", ")}
    )
    passed_over = sorted({file.path for file in files if file.verdict == "not-compared"})
    if not (rules or passed_over or trials.seed):
        return NodeAudit("deterministic", f"the same bytes {runs}")
    sameness = (
        f"equal under the {'rules' if len(rules) > 1 else 'rule'} {listing(rules)}"
        if rules
        else "the same bytes"
    )
    seeded = f", at {trials.seed} on {count(trials.threads, 'thread')}" if trials.seed else ""
    exception = f"; declared not compared: {listing(passed_over)}" if passed_over else ""
    return NodeAudit("reproducible", f"{sameness} {runs}{seeded}{exception}")


def _cause(trials: Trials) -> str:
    threads = count(trials.threads, "thread")
    if trials.seed:
        return f"the seed parameter `{trials.seed.name}` ({trials.seed.value}) does not hold it on {threads}"
    return f"it declares no randomness, and runs on {threads}"


def other_seed(seed: Seed) -> int:
    """The next one, unless that would leave the range that most tools take."""
    return seed.value + 1 if -1 < seed.value < _LARGEST_SAFE_SEED else 1


def seed_remark(seed: Seed, failure: str | None, against_first: NodeVerdict) -> str:
    other = Seed(seed.name, other_seed(seed))
    if failure:
        return f"at {other} it failed: {failure}"
    if against_first.verdict == "different":
        return f"the seed changes the output ({other} gives another)"
    return f"no effect seen on this input ({other} gives the same)"
