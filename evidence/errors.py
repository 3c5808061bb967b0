"""The few errors a user can meet. Each says what is wrong, how to mend it, and which exit code it earns."""

from __future__ import annotations

TYPE_CHECKING = False  # see `evidence/__init__.py`
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import ClassVar

    from evidence.records.findings import Finding


class EvidenceError(Exception):
    """Something could not be done, for a reason that the user can act on."""

    exit_code: ClassVar[int] = 1

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}\nFix: {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


class UsageError(EvidenceError):
    """An argument, or a file that the user wrote, cannot be used as it is."""

    exit_code = 2


class StepDefinitionError(UsageError):
    """The pipeline is refused before anything runs. The problem starts with `file:line` where one applies."""


class Refused(EvidenceError):
    """The evidence is missing, corrupt or of an unknown version."""

    exit_code = 3

    def __init__(self, findings: Sequence[Finding], fix: str = "") -> None:
        super().__init__("\n".join(map(str, findings)), fix)
        self.findings = list(findings)


def did_you_mean(name: str, known: Iterable[str], most_listed: int = 12) -> str:
    """Advice for a mistyped name: the closest known ones or, failing that, the choices."""
    from difflib import get_close_matches

    choices = sorted(known)
    close = [choice for choice in choices if choice.casefold().startswith(f"{name.casefold()}.")]
    close = close[:3] or get_close_matches(name, choices)
    if close:
        return f"did you mean {' or '.join(close)}?"
    if not choices:
        return "there are none to choose from"
    more = f" and {len(choices) - most_listed} more" if len(choices) > most_listed else ""
    return f"choose from {', '.join(choices[:most_listed])}{more}"
