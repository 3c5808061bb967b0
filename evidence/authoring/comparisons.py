"""What a step may declare about how its outputs are compared."""

import re

from evidence.errors import StepDefinitionError
from evidence.records.plan import IgnoreLines, NotCompared, Tolerance


def ignore_lines(regex: str | re.Pattern[str]) -> IgnoreLines:
    """Compare as text, leaving out each line in which `regex` is found."""
    try:
        compiled = re.compile(regex)
    except (re.error, TypeError) as error:
        raise StepDefinitionError(
            f"ignore_lines({regex!r}): {error}", "give one regular expression"
        ) from None
    flags = "".join(letter for letter in "AIMSX" if compiled.flags & re.RegexFlag[letter])
    inline = f"(?{flags.lower()})" if flags and not isinstance(regex, str) else ""
    return IgnoreLines(inline + compiled.pattern)


def tolerance(rel: float = 0.0, abs: float = 0.0) -> Tolerance:
    """Compare as text, letting each number differ by `rel` of its size, or by `abs`."""
    if not all(type(bound) in (int, float) and 0 <= bound < float("inf") for bound in (rel, abs)):
        raise StepDefinitionError(f"tolerance(rel={rel!r}, abs={abs!r})", "give numbers of zero or more")
    return Tolerance(float(rel), float(abs))


def not_compared(reason: str) -> NotCompared:
    """Leave this output out of the comparison. Every report repeats the reason."""
    if not isinstance(reason, str) or not reason.strip():
        raise StepDefinitionError("not_compared needs a reason", 'say why: ev.not_compared("holds timings")')
    return NotCompared(reason)
